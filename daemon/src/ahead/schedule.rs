//! What is due, and when work has to stand still.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use bstr::BString;
use rustc_hash::FxHashSet;

use super::database::Database;
use super::dispatch::{Batch, Started};
use super::generator;
use super::scan::Quiet;
use super::tree::{HOLD_RECHECK, Hold, Tree};
use super::units::{State, Units};
use super::wishes::Wishes;
use crate::daemon::Daemon;
use crate::files::View;
use crate::traffic::Errand;

const WHILE_BUSY: Duration = Duration::from_millis(100);
const WHILE_ON_BATTERY: Duration = Duration::from_secs(15);
const WHILE_UNFINISHED: Duration = Duration::from_secs(1);

const BUILDING: &str = "a build is running";
pub const ON_BATTERY: &str = "this machine is on battery";

#[derive(Default)]
pub struct Schedule {
    pub trees: BTreeMap<Arc<[u8]>, Tree>,
    pub databases: Vec<Database>,
    pub jobs: Vec<Started>,
    pub batch: Batch,
    /// How many are in `recut wait`.
    pub waiters: usize,
    /// A job has starved while they waited, so new ones start at normal priority.
    pub is_crowded: bool,
    pub paused: Option<&'static str>,
    /// Working folders whose units are not started for now.
    pub held_folders: FxHashSet<BString>,
    /// Work is left that will be done without the user's help.
    pub is_busy: bool,
    /// How many need all work to stand still.
    pub rests: usize,
    /// Counts scans and generator runs.
    pub round: u64,
    pub quiet: Quiet,
    is_loaded: bool,
}

impl Schedule {
    /// Reads what earlier daemons have learned, once.
    pub fn load(&mut self, daemon: &Daemon) {
        if std::mem::replace(&mut self.is_loaded, true) {
            return;
        }
        let ahead = &daemon.ahead;
        for (id, known) in Units::recall(&ahead.records) {
            let recipe = &known.recipe;
            let cost = daemon
                .costs
                .of(&recipe.folder, &recipe.source, &recipe.output);
            let mut units = ahead.units.lock();
            units.add(id, known, State::Remembered);
            if let Some(unit) = units.all.get_mut(&id) {
                unit.compile_time = cost.map(|cost| cost.time);
            }
        }
        let named = ahead.records.all().into_iter();
        self.databases = named.map(|(_, named)| Database::new(named)).collect();
    }

    /// Does what is due. Returns when to come back if nothing happens meanwhile.
    pub fn step(&mut self, daemon: &'static Daemon) -> Option<Duration> {
        (self.paused, self.is_busy) = (None, false);
        let wishes = daemon.ahead.wishes()?;
        let again = match wishes.objection {
            None if self.rests == 0 => self.advance(daemon, &wishes),
            _ => {
                self.cancel_dispensable_jobs();
                None
            }
        };
        self.is_busy |= self.has_processes();
        if !self.is_busy {
            self.batch = Batch::default();
        }
        let tending = self.has_processes().then_some(WHILE_BUSY);
        again.into_iter().chain(tending).min()
    }

    fn advance(&mut self, daemon: &'static Daemon, wishes: &Arc<Wishes>) -> Option<Duration> {
        self.load(daemon);
        let view = daemon.watched_files.view();
        self.tend_processes(daemon, &view);
        self.place_units(daemon, &view);
        if let Some(left) = self.time_until_quiet(&view) {
            self.is_busy = true;
            return Some(left);
        }
        self.scan(daemon, &view);
        self.start_work(daemon, wishes)
    }

    pub fn has_processes(&self) -> bool {
        self.errands().next().is_some()
    }

    pub fn errands(&self) -> impl Iterator<Item = &Arc<Errand>> {
        let jobs = self.jobs.iter().map(|job| &job.errand);
        jobs.chain(self.generators())
    }

    fn generators(&self) -> impl Iterator<Item = &Arc<Errand>> {
        self.trees.values().flat_map(|tree| &tree.generator)
    }

    fn cancel_dispensable_jobs(&self) {
        let dispensable = self.jobs.iter().filter(|job| !job.errand.is_hurried());
        dispensable.for_each(|job| job.errand.cancel());
    }

    /// Cancels stale jobs, and gives the rest their priority.
    fn tend_processes(&mut self, daemon: &Daemon, view: &View) {
        for job in &self.jobs {
            let inputs = job.errand.inputs.lock().clone();
            if inputs.is_some_and(|inputs| !view.has_no_event(&inputs)) {
                job.errand.cancel();
            }
        }
        // Ending a generator could leave half a file under the build.
        if daemon.traffic.builds.has_requests() {
            self.generators().for_each(|errand| errand.hurry());
        }
        if self.waiters == 0 {
            self.errands().for_each(|errand| errand.keep_idle());
            self.is_crowded = false;
        } else {
            let starved = self.errands().filter(|errand| errand.keep_moving());
            self.is_crowded |= starved.count() > 0;
        }
    }

    fn start_work(&mut self, daemon: &'static Daemon, wishes: &Arc<Wishes>) -> Option<Duration> {
        self.held_folders.clear();
        let units = daemon.ahead.units.lock();
        let waiting = units.all.values().filter(|unit| unit.state.is_waiting());
        let folders: FxHashSet<_> = waiting.map(|unit| &unit.known.recipe.folder).collect();
        let folders: FxHashSet<BString> = folders.into_iter().cloned().collect();
        drop(units);
        let is_wanted = |tree: &&mut Tree| {
            tree.folders.iter().any(|it| folders.contains(it)) || generator::is_due(tree, wishes)
        };
        let wanted: Vec<_> = self.trees.values_mut().filter(is_wanted).collect();
        if wanted.is_empty() {
            return None;
        }
        let (builds, is_awaited) = (&daemon.traffic.builds, self.waiters > 0);
        if builds.has_requests() || !is_awaited && builds.is_running() {
            (self.paused, self.is_busy) = (Some(BUILDING), true);
            return Some(WHILE_BUSY);
        }
        if wishes.is_saving_battery() {
            self.paused = Some(ON_BATTERY);
            self.cancel_dispensable_jobs();
            return Some(WHILE_ON_BATTERY);
        }
        let mut again = None;
        for tree in wanted {
            let recheck = match tree.hold() {
                Some(Hold::Unfinished(_)) => WHILE_UNFINISHED,
                Some(Hold::Settling) if !is_awaited => {
                    self.is_busy = true;
                    HOLD_RECHECK / 2
                }
                _ if tree.generator.is_some() => WHILE_BUSY,
                _ if !generator::is_due(tree, wishes) => continue,
                _ if tree.is_being_built() => WHILE_UNFINISHED,
                _ => {
                    generator::start(daemon, wishes, tree, Errand::new(self.is_crowded));
                    WHILE_BUSY
                }
            };
            self.held_folders.extend(tree.folders.iter().cloned());
            again = again.into_iter().chain([recheck]).min();
        }
        while self.start_job(daemon, wishes) {}
        again
    }
}

/// `end` gets `None` after a panic. Returns whether a thread could be had.
pub fn in_background<T>(
    daemon: &'static Daemon,
    work: impl FnOnce() -> T + Send + 'static,
    end: impl FnOnce(&mut Schedule, Option<T>) + Send + 'static,
) -> bool {
    let both = move || {
        let result = catch_unwind(AssertUnwindSafe(work)).ok();
        end(&mut daemon.ahead.schedule.lock(), result);
        daemon.ahead.work_ended.notify_all();
        daemon.ahead.bell.ring();
    };
    thread::Builder::new().spawn(both).is_ok()
}
