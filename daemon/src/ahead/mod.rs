//! Taking changed units up the ladder before a build asks for them.
//!
//! Nothing here decides what a build gets. A job is an ordinary request by a launcher of the
//! daemon's own, and what it stores is found or not like any other result.

mod database;
mod generated;
mod generator;
mod git;
mod job;
mod recipe;
mod records;
mod schedule;
mod status;
mod tree;
mod units;
mod watch;
mod wishes;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{env, io, thread};

use blake3::Hash;
use bstr::{BString, ByteSlice};
use parking_lot::{Condvar, Mutex, MutexGuard};
use recut_cmdline::{Call, Environment};
use recut_protocol::{Activity, Options, Progress};

use crate::bell::Bell;
use crate::daemon::Daemon;
use crate::files::{Files, Vouch};
use generated::Generated;
pub use job::Job;
use recipe::Recipe;
use records::Records;
use schedule::Schedule;
pub use units::MadeAhead;
use units::{Known, State, Units};
use wishes::Wishes;

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_CANCELLATION: Duration = Duration::from_secs(1);
/// Build systems try the compiler on throwaway sources with these in their paths.
const THROWAWAY: [&str; 4] = [
    "/CMakeScratch/",
    "/CMakeTmp/",
    "/meson-private/",
    "/conftest.",
];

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

/// How a request has left its unit.
pub struct Lesson {
    pub key: Hash,
    pub inputs: Arc<Vouch>,
    /// A result for those inputs is in the cache.
    pub is_stored: bool,
    pub compile_time: Option<Duration>,
}

impl Lesson {
    fn state(&self) -> State {
        let state = if self.is_stored {
            State::Ready
        } else {
            State::Left
        };
        state(Arc::clone(&self.inputs))
    }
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

    /// Returns whether this caller wants work ahead.
    pub fn adopt(&self, settings: recut_settings::Ahead, options: Options, files: &Files) -> bool {
        let known = self
            .wishes()
            .filter(|old| old.settings == settings && old.options == options);
        let wishes = known.unwrap_or_else(|| {
            let new = Arc::new(Wishes::new(settings, options, files.has_watcher()));
            *self.wishes.lock() = Some(Arc::clone(&new));
            self.bell.ring();
            new
        });
        wishes.objection.is_none()
    }

    fn wishes(&self) -> Option<Arc<Wishes>> {
        self.wishes.lock().clone()
    }

    pub fn memory_limit(&self) -> u64 {
        self.wishes().map_or(0, |wishes| wishes.settings.memory)
    }

    /// Takes note of a build's request. Without a lesson, the unit cannot be cached. Returns how
    /// its last result was made, if that was ahead and no build has asked since.
    pub fn learn_from_build(
        &self,
        call: &Call,
        options: &Options,
        may_be_stored: bool,
        lesson: Option<Lesson>,
    ) -> Option<Box<MadeAhead>> {
        let recipe = Recipe::of(call, options);
        let (id, source) = (recipe.id(), recipe.source_path());
        let mut units = self.units.lock();
        let Some(lesson) = lesson.filter(|_| !THROWAWAY.iter().any(|it| source.contains_str(it)))
        else {
            units.forget(&id);
            return None;
        };
        let known = Known {
            recipe: recipe.into(),
            key: Some(lesson.key),
            database: units.all.get(&id).and_then(|it| it.known.database.clone()),
            asked_for: SystemTime::now(),
        };
        let unit = units.put(id, known, may_be_stored)?;
        unit.compile_time = lesson.compile_time;
        let made_ahead = unit.made_ahead.take();
        // Its folder may have become a repository.
        if unit.tree.as_deref() == Some(&call.folder) && !matches!(unit.state, State::Ready(_)) {
            units.unplaced.push(id);
        }
        units.set_state(&id, lesson.state());
        if units.needs_scan || !units.unplaced.is_empty() {
            self.bell.ring();
        }
        made_ahead
    }

    pub fn learn_from_job(&self, job: &Job, lesson: Lesson, made: Option<MadeAhead>) {
        let mut units = self.units.lock();
        let is_current = |unit: &&units::Unit| {
            matches!(unit.state, State::Running) && unit.known.recipe == job.known.recipe
        };
        let Some(unit) = units.all.get(&job.id).filter(is_current) else {
            return;
        };
        let known = Known {
            key: Some(lesson.key),
            ..unit.known.clone()
        };
        let may_be_stored = unit.may_be_stored;
        if let Some(unit) = units.put(job.id, known, may_be_stored) {
            (unit.compile_time, unit.made_ahead) = (lesson.compile_time, made.map(Box::new));
        }
        if lesson.is_stored {
            units.set_state(&job.id, lesson.state());
        }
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
        schedule
            .trees
            .values_mut()
            .for_each(tree::Tree::forget_hold);
        schedule.waiters += 1;
        let (mut reported, mut last_report) = (Ok(()), None::<Instant>);
        while reported.is_ok() && (schedule.step(daemon), schedule.is_busy).1 {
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
        let battery = schedule
            .paused
            .map(|why| format!("Nothing is compiled ahead because {why}"));
        let trees = schedule.describe(daemon, &wishes).trees.into_iter();
        reported.map(|()| trees.flat_map(|tree| tree.remarks).chain(battery).collect())
    }

    pub fn describe(&self, daemon: &'static Daemon) -> Activity {
        let mut schedule = self.schedule.lock();
        schedule.step(daemon);
        self.bell.ring();
        let describe = |wishes: Arc<Wishes>| schedule.describe(daemon, &wishes);
        self.wishes().map(describe).unwrap_or_default()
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

    /// Returns how many databases and units were forgotten.
    pub fn unwatch(&self, daemon: &Daemon, path: &[u8]) -> (usize, usize) {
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
