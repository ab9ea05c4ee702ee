//! What the scheduler, its jobs and the daemon's requests share.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use blake3::Hash;
use bstr::BString;
use parking_lot::{Condvar, Mutex};
use recut_compile::Compilers;
use recut_engine::{BackgroundProcess, Engine};
use recut_files::Notifier;
use recut_link::Copies;
use rustc_hash::FxHashSet;

use crate::database::Database;
use crate::generated::Generated;
use crate::policy::Policy;
use crate::records::Records;
use crate::saved_links::SavedLinks;
use crate::tree::Tree;
use crate::units::{Priority, Units};

/// Work ahead: the saved units, and the scheduler that compiles the stale ones.
pub struct Ahead {
    pub(crate) engine: &'static Engine,
    pub(crate) compilers: &'static Compilers,
    pub(crate) copies: &'static Copies,
    pub(crate) links: SavedLinks,
    pub(crate) policy: Mutex<Option<Arc<Policy>>>,
    /// Held across I/O, so no compile request may lock it. Lock it before `units`.
    pub(crate) schedule: Mutex<Schedule>,
    pub(crate) units: Mutex<Units>,
    pub(crate) work_ended: Condvar,
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) records: Arc<Records>,
    pub(crate) generated: Generated,
    /// The path of the `recut` program.
    pub(crate) recut: PathBuf,
}

impl Ahead {
    pub fn new(
        engine: &'static Engine,
        (compilers, copies): (&'static Compilers, &'static Copies),
        cache_folder: &Path,
    ) -> Self {
        let records = Arc::new(Records::new(cache_folder));
        Self {
            engine,
            compilers,
            copies,
            links: SavedLinks::default(),
            policy: Mutex::default(),
            schedule: Mutex::default(),
            units: Mutex::new(Units::new(Arc::clone(&records))),
            work_ended: Condvar::new(),
            notifier: engine.watched_files.notifier(),
            records,
            generated: Generated::default(),
            recut: env::current_exe()
                .unwrap_or_default()
                .with_file_name("recut"),
        }
    }

    pub(crate) fn policy(&self) -> Option<Arc<Policy>> {
        self.policy.lock().clone()
    }
}

/// The scheduler's state.
#[derive(Default)]
pub struct Schedule {
    pub trees: BTreeMap<Arc<[u8]>, Tree>,
    pub databases: Vec<Database>,
    pub jobs: Vec<RunningJob>,
    pub links: LinkSchedule,
    pub batch: Batch,
    /// How many callers are in `recut wait`.
    pub waiters: usize,
    /// A job got too little processor time during `recut wait`, so new ones start at normal
    /// priority.
    pub has_starved: bool,
    pub paused: Option<&'static str>,
    /// Working folders whose units are not started for now.
    pub held_folders: FxHashSet<BString>,
    /// Work is left that will be done without the user's help.
    pub is_busy: bool,
    /// How many operations, such as clearing the cache, have paused all work.
    pub pauses: usize,
    /// Counts scans and generator runs.
    pub round: u64,
    pub debounce: Debounce,
    pub is_loaded: bool,
}

pub struct RunningJob {
    pub id: Hash,
    pub process: Arc<BackgroundProcess>,
    pub began: Instant,
    pub compile_time: Option<Duration>,
    pub priority: Priority,
}

/// When links run ahead. One pass at a time goes through them all.
#[derive(Default)]
pub struct LinkSchedule {
    /// The build folders whose objects have changed since the last pass.
    pub due: FxHashSet<Arc<[u8]>>,
    /// Those that the running pass is for.
    taken: Vec<Arc<[u8]>>,
    pub process: Option<Arc<BackgroundProcess>>,
}

impl LinkSchedule {
    fn compiled_folders(&self, ahead: &Ahead) -> Vec<Arc<[u8]>> {
        let units = ahead.units.lock();
        let unfinished = units
            .all
            .values()
            .filter(|unit| unit.state.snapshot().is_none());
        let busy: FxHashSet<_> = unfinished.map(|unit| &unit.build_folder).collect();
        self.due
            .iter()
            .filter(|it| !busy.contains(it))
            .cloned()
            .collect()
    }

    pub fn is_due(&mut self, ahead: &Ahead) -> bool {
        if ahead.links.is_empty() {
            self.due.clear();
        }
        self.process.is_none() && !self.due.is_empty() && !self.compiled_folders(ahead).is_empty()
    }

    pub fn begin(&mut self, ahead: &Ahead, process: Arc<BackgroundProcess>) {
        (self.taken, self.process) = (self.compiled_folders(ahead), Some(process));
        self.due.retain(|folder| !self.taken.contains(folder));
    }

    pub fn end(&mut self, is_done: bool) {
        self.process = None;
        self.due.extend(self.taken.drain(..).filter(|_| !is_done));
    }

    /// Ends the pass, unless a build waits for its link. It is then due again.
    pub fn interrupt(&self) {
        let unawaited = self.process.iter().filter(|it| !it.is_promoted());
        unawaited.for_each(|process| process.cancel());
    }
}

/// The jobs since there was last nothing to do.
#[derive(Default)]
pub struct Batch {
    pub done: usize,
    /// What they took, and what plain compiles would have.
    pub taken: Duration,
    pub plain: Duration,
}

/// Delays a scan until files stop changing. The numbers are positions in the change log.
#[derive(Default)]
pub struct Debounce {
    /// The end of the log when files last stopped changing.
    pub settled: u64,
    pub seen: u64,
    /// When the scan is due, unless more changes come.
    pub due: Option<Instant>,
}

/// Runs `work` on a new thread, and then `end` with the schedule locked. `end` gets `None` after a
/// panic. Returns whether the thread started.
pub fn in_background<T>(
    ahead: &'static Ahead,
    work: impl FnOnce() -> T + Send + 'static,
    end: impl FnOnce(&mut Schedule, Option<T>) + Send + 'static,
) -> bool {
    let both = move || {
        let result = catch_unwind(AssertUnwindSafe(work)).ok();
        end(&mut ahead.schedule.lock(), result);
        ahead.work_ended.notify_all();
        ahead.notifier.notify();
    };
    thread::Builder::new().spawn(both).is_ok()
}
