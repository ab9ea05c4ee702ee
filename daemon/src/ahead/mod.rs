//! Taking changed units up the ladder before a build asks for them.
//!
//! Nothing here decides what a build gets. A job is an ordinary request by a launcher of the
//! daemon's own, and what it stores is found or not like any other result.

mod approval;
pub mod database;
mod dispatch;
mod entries;
mod generated;
mod generator;
mod git;
mod job;
mod learning;
mod recipe;
pub mod records;
mod scan;
mod schedule;
mod status;
pub mod tree;
pub mod units;
mod watch;
mod wishes;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use bstr::BString;
use parking_lot::{Condvar, Mutex, MutexGuard};
use recut_cmdline::Environment;
use recut_protocol::{Activity, Command, Options, Progress, Request};

use crate::bell::Bell;
use crate::daemon::Daemon;
use crate::files::Files;
use generated::Generated;
pub use job::Job;
pub use learning::Lesson;
use records::Records;
use schedule::Schedule;
use tree::Tree;
pub use units::{Keys, MadeAhead};
use units::{State, Units};
use wishes::Wishes;

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_CANCELLATION: Duration = Duration::from_secs(2);

pub struct Ahead {
    wishes: Mutex<Option<Arc<Wishes>>>,
    /// Held across I/O, so no compile request takes it. It comes before `units`.
    schedule: Mutex<Schedule>,
    units: Mutex<Units>,
    work_ended: Condvar,
    bell: Arc<Bell>,
    records: Arc<Records>,
    generated: Generated,
    /// The launcher.
    recut: PathBuf,
}

pub fn start_scheduler(daemon: &'static Daemon) {
    let ahead = &daemon.ahead;
    let schedule = move || loop {
        let again = catch_unwind(AssertUnwindSafe(|| ahead.schedule.lock().step(daemon)));
        ahead.bell.wait(again.unwrap_or(None));
    };
    if let Err(error) = thread::Builder::new().spawn(schedule) {
        tracing::error!("nothing will be compiled ahead: {error}");
    }
}

impl Ahead {
    pub fn new(cache_folder: &Path, files: &Files) -> Self {
        let records = Arc::new(Records::new(cache_folder));
        Self {
            wishes: Mutex::default(),
            schedule: Mutex::default(),
            units: Mutex::new(Units::new(Arc::clone(&records))),
            work_ended: Condvar::new(),
            bell: files.bell(),
            records,
            generated: Generated::default(),
            recut: env::current_exe()
                .unwrap_or_default()
                .with_file_name("recut"),
        }
    }

    /// Takes note of a caller's settings. Returns whether it wants work ahead.
    pub fn hear(
        &self,
        request: &Request,
        settings: recut_settings::Ahead,
        options: Options,
        files: &Files,
    ) -> bool {
        let old = self.wishes();
        if let Some(old) = &old
            && old.settings == settings
            && old.options == options
        {
            return old.objection.is_none();
        }
        let new = Arc::new(Wishes::new(settings, options, files.has_watcher()));
        let asks_for_work = matches!(
            request,
            Request::Compile { .. } | Request::Command(Command::Wait | Command::Watch { .. })
        );
        if old.is_none_or(|old| old.gives_way_to(&new, asks_for_work)) {
            *self.wishes.lock() = Some(Arc::clone(&new));
            self.bell.ring();
        }
        new.objection.is_none()
    }

    fn wishes(&self) -> Option<Arc<Wishes>> {
        self.wishes.lock().clone()
    }

    pub fn memory_limit(&self) -> u64 {
        self.wishes().map_or(0, |wishes| wishes.settings.memory)
    }

    /// Returns when no work is left that could be done, with remarks on any that could not.
    pub fn wait(
        &self,
        daemon: &'static Daemon,
        mut report: impl FnMut(Progress) -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        let Some(wishes) = self.wishes().filter(|it| it.objection.is_none()) else {
            return Ok(Vec::new());
        };
        daemon.watched_files.view().look_at_all_unwatched();
        let mut schedule = self.schedule.lock();
        schedule.trees.values_mut().for_each(Tree::forget_hold);
        schedule.waiters += 1;
        let (mut reported, mut last_report) = (Ok(()), None::<Instant>);
        while reported.is_ok() {
            schedule.step(daemon);
            if !schedule.is_busy {
                break;
            }
            if last_report.is_none_or(|last| last.elapsed() >= PROGRESS_PERIOD) {
                let progress = schedule.progress(&self.units.lock(), &wishes, |_| true);
                reported = MutexGuard::unlocked(&mut schedule, || report(progress));
                last_report = Some(Instant::now());
            } else {
                self.work_ended.wait_for(&mut schedule, PROGRESS_PERIOD);
            }
        }
        schedule.waiters -= 1;
        self.bell.ring();
        reported?;
        let pause = |why| format!("Nothing is compiled ahead because {why}");
        let trees = schedule.describe(daemon, &wishes).trees.into_iter();
        let remarks = trees.flat_map(|tree| tree.remarks);
        Ok(remarks.chain(schedule.paused.map(pause)).collect())
    }

    pub fn describe(&self, daemon: &'static Daemon) -> Activity {
        let mut schedule = self.schedule.lock();
        let Some(wishes) = self.wishes() else {
            return Activity::default();
        };
        schedule.step(daemon);
        if wishes.objection.is_none() {
            // A step leaves units as they were while files are still changing.
            schedule.scan(daemon, &daemon.watched_files.view());
        }
        self.bell.ring();
        schedule.describe(daemon, &wishes)
    }

    pub fn watch(
        &self,
        daemon: &Daemon,
        path: &BString,
        environment: &Environment,
        options: &Options,
    ) -> anyhow::Result<Vec<String>> {
        let mut schedule = self.schedule.lock();
        schedule.load(daemon);
        let mut said = schedule.watch(daemon, path, environment, options)?;
        let off = self
            .wishes()
            .and_then(|wishes| schedule.describe(daemon, &wishes).off);
        said.extend(off.map(|why| format!("Nothing is compiled ahead for now, because {why}.")));
        self.bell.ring();
        Ok(said)
    }

    /// Returns a line for the user.
    pub fn unwatch(&self, daemon: &Daemon, path: &BString) -> String {
        let mut schedule = self.schedule.lock();
        schedule.load(daemon);
        schedule.unwatch(daemon, path)
    }

    /// Does no work while the cache is emptied. Units then wait for their next change or build.
    pub fn rest_during<T>(&self, daemon: &Daemon, empty: impl FnOnce() -> T) -> T {
        let mut schedule = self.schedule.lock();
        schedule.rests += 1;
        self.end_processes(&mut schedule);
        let emptied = empty();
        schedule.load(daemon);
        for unit in self.units.lock().all.values_mut() {
            (unit.state, unit.made_ahead) = (State::Remembered, None);
        }
        schedule.rests -= 1;
        self.bell.ring();
        emptied
    }

    /// Leaves no process.
    pub fn close(&self) {
        let mut schedule = self.schedule.lock();
        schedule.rests += 1;
        self.end_processes(&mut schedule);
    }

    fn end_processes(&self, schedule: &mut MutexGuard<Schedule>) {
        schedule.errands().for_each(|errand| errand.cancel());
        let is_left = |schedule: &mut Schedule| schedule.has_processes();
        self.work_ended
            .wait_while_for(schedule, is_left, LONGEST_CANCELLATION);
    }

    /// Never blocks.
    pub fn is_busy(&self) -> bool {
        self.schedule
            .try_lock()
            .is_none_or(|schedule| schedule.is_busy)
    }
}
