//! The scheduler's loop: starts the work that is due, and pauses it for builds, git and battery.

use std::sync::Arc;
use std::time::Duration;

use bstr::BString;
use recut_engine::BackgroundProcess;
use recut_files::View;
use rustc_hash::FxHashSet;

use crate::database::Database;
use crate::generator;
use crate::link_pass::LinkPass;
use crate::policy::Policy;
use crate::state::{Ahead, Batch, Schedule, in_background};
use crate::tree::{GIT_RECHECK, GitActivity, Tree};
use crate::units::{State, Units};

const WHILE_BUSY: Duration = Duration::from_millis(100);
const WHILE_ON_BATTERY: Duration = Duration::from_secs(15);
const WHILE_UNFINISHED: Duration = Duration::from_secs(1);

const BUILDING: &str = "a build is running";
pub const ON_BATTERY: &str = "this machine is on battery";

impl Schedule {
    /// Reads what earlier daemons have learned, once.
    pub fn load(&mut self, ahead: &Ahead) {
        if std::mem::replace(&mut self.is_loaded, true) {
            return;
        }
        for (id, saved) in Units::load_saved(&ahead.records) {
            let command = &saved.command;
            let cost =
                ahead
                    .engine
                    .records
                    .costs
                    .of(&command.folder, &command.source, &command.output);
            let mut units = ahead.units.lock();
            units.add(id, saved, State::Remembered);
            if let Some(unit) = units.all.get_mut(&id) {
                unit.compile_time = cost.map(|cost| cost.time);
            }
        }
        ahead.records.clear_scratch_folder();
        ahead.links.load(&ahead.records);
        let watched = ahead.records.all().into_iter();
        self.databases = watched.map(|(_, watched)| Database::new(watched)).collect();
    }

    /// Does what is due. Returns when to come back if nothing happens meanwhile.
    pub fn step(&mut self, ahead: &'static Ahead) -> Option<Duration> {
        (self.paused, self.is_busy) = (None, false);
        let policy = ahead.policy()?;
        let again = match policy.off_reason {
            None if self.pauses == 0 => self.advance(ahead, &policy),
            _ => {
                self.cancel_unawaited_jobs();
                None
            }
        };
        self.is_busy |= self.has_processes();
        if !self.is_busy {
            self.batch = Batch::default();
        }
        let supervision = self.has_processes().then_some(WHILE_BUSY);
        again.into_iter().chain(supervision).min()
    }

    fn advance(&mut self, ahead: &'static Ahead, policy: &Arc<Policy>) -> Option<Duration> {
        self.load(ahead);
        let view = ahead.engine.watched_files.view();
        self.supervise_processes(ahead, &view);
        self.assign_trees(ahead, &view);
        if let Some(left) = self.time_until_quiet(&view) {
            self.is_busy = true;
            return Some(left);
        }
        self.scan(ahead, &view);
        let again = self.start_work(ahead, policy);
        again
            .into_iter()
            .chain(self.start_links(ahead, policy))
            .min()
    }

    /// Links what a build folder's jobs have compiled, once they have all ended.
    fn start_links(&mut self, ahead: &'static Ahead, policy: &Policy) -> Option<Duration> {
        if !self.links.is_due(ahead) || policy.is_saving_battery() {
            return None;
        }
        self.is_busy = true;
        let builds = &ahead.engine.builds;
        if builds.has_requests() || self.waiters == 0 && builds.is_running() {
            return Some(WHILE_BUSY);
        }
        let process = BackgroundProcess::new(self.has_starved);
        let pass = LinkPass::new(ahead, policy, Arc::clone(&process));
        let end =
            |schedule: &mut Self, is_done: Option<bool>| schedule.links.end(is_done != Some(false));
        if in_background(ahead, move || pass.run(), end) {
            self.links.begin(ahead, process);
        }
        None
    }

    pub fn has_processes(&self) -> bool {
        self.processes().next().is_some()
    }

    pub fn processes(&self) -> impl Iterator<Item = &Arc<BackgroundProcess>> {
        let jobs = self.jobs.iter().map(|job| &job.process);
        jobs.chain(self.generators()).chain(&self.links.process)
    }

    fn generators(&self) -> impl Iterator<Item = &Arc<BackgroundProcess>> {
        self.trees.values().flat_map(|tree| &tree.generator)
    }

    fn cancel_unawaited_jobs(&self) {
        let unawaited = self.jobs.iter().filter(|job| !job.process.is_promoted());
        unawaited.for_each(|job| job.process.cancel());
        self.links.interrupt();
    }

    /// Cancels stale jobs, and gives the rest their priority.
    fn supervise_processes(&mut self, ahead: &Ahead, view: &View) {
        for job in &self.jobs {
            let inputs = job.process.inputs.lock().clone();
            if inputs.is_some_and(|inputs| !view.has_no_event(&inputs)) {
                job.process.cancel();
            }
        }
        // Killing a generator could leave the build a half-written file, so it gets normal priority
        // instead.
        if ahead.engine.builds.has_requests() {
            self.generators().for_each(|process| process.promote());
        }
        if self.waiters == 0 {
            self.processes().for_each(|process| process.keep_idle());
            self.has_starved = false;
        } else {
            let starved = self
                .processes()
                .filter(|process| process.prevent_starvation());
            self.has_starved |= starved.count() > 0;
        }
    }

    fn start_work(&mut self, ahead: &'static Ahead, policy: &Arc<Policy>) -> Option<Duration> {
        self.held_folders.clear();
        let units = ahead.units.lock();
        let waiting = units
            .all
            .values()
            .filter(|unit| unit.is_due(&units.folders));
        let folders: FxHashSet<_> = waiting.map(|unit| &unit.saved.command.folder).collect();
        let folders: FxHashSet<BString> = folders.into_iter().cloned().collect();
        drop(units);
        let is_wanted = |tree: &&mut Tree| {
            tree.folders.iter().any(|it| folders.contains(it)) || generator::is_due(tree, policy)
        };
        let wanted: Vec<_> = self.trees.values_mut().filter(is_wanted).collect();
        if wanted.is_empty() {
            return None;
        }
        let (builds, is_awaited) = (&ahead.engine.builds, self.waiters > 0);
        if builds.has_requests() || !is_awaited && builds.is_running() {
            (self.paused, self.is_busy) = (Some(BUILDING), true);
            return Some(WHILE_BUSY);
        }
        if policy.is_saving_battery() {
            self.paused = Some(ON_BATTERY);
            self.cancel_unawaited_jobs();
            return Some(WHILE_ON_BATTERY);
        }
        let mut again = None;
        for tree in wanted {
            let recheck = match tree.git_activity() {
                Some(GitActivity::Unfinished(_)) => WHILE_UNFINISHED,
                Some(GitActivity::Settling) if !is_awaited => {
                    self.is_busy = true;
                    GIT_RECHECK / 2
                }
                _ if tree.generator.is_some() => WHILE_BUSY,
                _ if !generator::is_due(tree, policy) => continue,
                _ if tree.is_being_built() => WHILE_UNFINISHED,
                _ => {
                    generator::start(
                        ahead,
                        policy,
                        tree,
                        BackgroundProcess::new(self.has_starved),
                    );
                    WHILE_BUSY
                }
            };
            self.held_folders.extend(tree.folders.iter().cloned());
            again = again.into_iter().chain([recheck]).min();
        }
        while self.start_job(ahead, policy) {}
        again
    }
}
