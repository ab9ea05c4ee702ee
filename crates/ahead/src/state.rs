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
use rustc_hash::FxHashSet;

use crate::database::Database;
use crate::generated::Generated;
use crate::policy::Policy;
use crate::records::Records;
use crate::tree::Tree;
use crate::units::{Priority, Units};

/// Work ahead: the saved units, and the scheduler that compiles the stale ones.
pub struct Ahead {
    pub(crate) engine: &'static Engine,
    pub(crate) compilers: &'static Compilers,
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
        compilers: &'static Compilers,
        cache_folder: &Path,
    ) -> Self {
        let records = Arc::new(Records::new(cache_folder));
        Self {
            engine,
            compilers,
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
