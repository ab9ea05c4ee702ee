//! From changes to jobs: which units are stale, and whose turn it is.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use blake3::Hash;
use bstr::BString;
use rustc_hash::FxHashSet;

use super::database::Database;
use super::generator::Generator;
use super::job::Job;
use super::tree::{self, HOLD_RECHECK, Hold, Tree};
use super::units::{State, Units, Urgency};
use super::wishes::Wishes;
use crate::daemon::Daemon;
use crate::files::View;
use crate::traffic::Errand;

/// An editor's save is over within this. A generator or a copy may pause for the second.
const QUIET_AFTER_SAVE: Duration = Duration::from_millis(25);
const QUIET_AFTER_MANY: Duration = Duration::from_millis(300);
/// More changed paths than this were not saved by hand.
const MOST_SAVED: u64 = 16;
const WHILE_BUSY: Duration = Duration::from_millis(100);
const WHILE_ON_BATTERY: Duration = Duration::from_secs(15);
const WHILE_UNFINISHED: Duration = Duration::from_secs(1);

pub const BUILDING: &str = "a build is running";
pub const ON_BATTERY: &str = "this machine is on battery";

pub struct Started {
    pub id: Hash,
    pub errand: Arc<Errand>,
    pub began: Instant,
    pub compile_time: Option<Duration>,
    urgency: Urgency,
}

/// The jobs since there was last nothing to do.
#[derive(Default)]
pub struct Batch {
    pub done: usize,
    /// What they took, and what plain compiles would have.
    pub taken: Duration,
    pub plain: Duration,
}

#[derive(Default)]
pub struct Schedule {
    pub trees: BTreeMap<Arc<[u8]>, Tree>,
    pub databases: Vec<Database>,
    pub jobs: Vec<Started>,
    pub batch: Batch,
    pub waiters: usize,
    pub paused: Option<&'static str>,
    /// Working folders whose units are not started for now.
    pub held_folders: FxHashSet<BString>,
    /// Work is left that will be done without the user's help.
    pub is_busy: bool,
    /// How many need all work to stand still.
    pub rests: usize,
    is_loaded: bool,
    /// Counts scans and generator runs.
    round: u64,
    /// The end of the change log, and since when it has been that.
    quiet: Option<(u64, Instant)>,
}

impl Schedule {
    pub fn load(&mut self, daemon: &Daemon) {
        let ahead = &daemon.ahead;
        if !std::mem::replace(&mut self.is_loaded, true) {
            for (id, known) in Units::recall(&ahead.records) {
                let time = daemon.costs.of(
                    &known.recipe.folder,
                    &known.recipe.source,
                    &known.recipe.output,
                );
                let mut units = ahead.units.lock();
                units.add(id, known, State::Remembered);
                if let Some(unit) = units.all.get_mut(&id) {
                    unit.compile_time = time.map(|cost| cost.time);
                }
            }
            let named = ahead.records.all().into_iter();
            self.databases = named.map(|(_, _, named)| Database::new(named)).collect();
        }
    }

    /// Does what is due. Returns when to come back if nothing happens meanwhile.
    pub fn step(&mut self, daemon: &'static Daemon) -> Option<Duration> {
        (self.paused, self.is_busy) = (None, self.has_processes());
        let wishes = daemon.ahead.wishes()?;
        if wishes.objection.is_some() || self.rests > 0 {
            self.cancel_dispensable();
            return None;
        }
        self.load(daemon);
        let view = daemon.watched_files.view();
        for job in &self.jobs {
            let inputs = job.errand.inputs.lock().clone();
            match inputs.is_some_and(|inputs| !view.has_no_event(&inputs)) {
                true => job.errand.cancel(),
                false => job.errand.keep_idle(),
            }
        }
        self.place_units(daemon, &view);
        if let Some(left) = self.time_until_quiet(daemon, &view) {
            self.is_busy = true;
            return Some(left);
        }
        self.scan(daemon, &view);
        let again = self.start_work(daemon, &wishes);
        self.is_busy |= self.has_processes();
        if !self.is_busy {
            self.batch = Batch::default();
        }
        again
            .into_iter()
            .chain(self.has_processes().then_some(WHILE_BUSY))
            .min()
    }

    pub fn has_processes(&self) -> bool {
        self.errands().next().is_some()
    }

    pub fn errands(&self) -> impl Iterator<Item = &Arc<Errand>> {
        let generators = self.trees.values().flat_map(|tree| &tree.generator);
        self.jobs.iter().map(|job| &job.errand).chain(generators)
    }

    fn cancel_dispensable(&self) {
        let dispensable = self.errands().filter(|errand| !errand.is_hurried());
        dispensable.for_each(|errand| errand.cancel());
    }

    fn place_units(&mut self, daemon: &Daemon, view: &View) {
        let units = &daemon.ahead.units;
        let unplaced = std::mem::take(&mut units.lock().unplaced);
        for id in unplaced {
            let recipe = units
                .lock()
                .all
                .get(&id)
                .map(|it| Arc::clone(&it.known.recipe));
            let Some(recipe) = recipe else { continue };
            let (root, work_trees) = tree::locate(&recipe);
            let new = || Tree::new(Arc::clone(&root), Arc::clone(&recipe));
            let tree = self.trees.entry(Arc::clone(&root)).or_insert_with(new);
            tree.take_in(recipe, work_trees);
            tree.follow_git(view, &daemon.ahead.records);
            if let Some(unit) = units.lock().all.get_mut(&id) {
                unit.tree = Some(Arc::clone(&tree.root));
            }
        }
    }

    fn time_until_quiet(&mut self, daemon: &Daemon, view: &View) -> Option<Duration> {
        let position = view.position();
        let since = match self.quiet {
            Some((seen, since)) if seen == position => since,
            _ => self.quiet.insert((position, Instant::now())).1,
        };
        let needed = match position - daemon.ahead.units.lock().scanned {
            _ if self.waiters > 0 => return None,
            0 => return None,
            ..=MOST_SAVED => QUIET_AFTER_SAVE,
            _ => QUIET_AFTER_MANY,
        };
        needed.checked_sub(since.elapsed())
    }

    fn scan(&mut self, daemon: &Daemon, view: &View) {
        let ahead = &daemon.ahead;
        let mut is_pulled = false;
        for tree in self.trees.values_mut() {
            is_pulled |= tree.follow_git(view, &ahead.records);
        }
        for database in &mut self.databases {
            database.follow(view, &ahead.units);
        }
        self.place_units(daemon, view);

        let mut units = ahead.units.lock();
        let changes = view.changes_since(units.scanned);
        if !std::mem::take(&mut units.needs_scan) && changes.len() == 0 {
            return;
        }
        units.scanned = changes.until;
        self.round += 1;
        self.trees.values_mut().for_each(Tree::forget_hold);
        let is_save = changes.len() <= MOST_SAVED && !is_pulled;
        let saved = if is_save {
            view.changed_paths(&changes)
        } else {
            Vec::new()
        };
        for unit in units.all.values_mut() {
            let is_hit = unit
                .state
                .vouch()
                .is_some_and(|it| !view.is_spared(it, &changes));
            if is_hit {
                (unit.state, unit.made_ahead) = (State::Stale, None);
            }
            let is_saved_itself = is_save
                && unit.state.vouch().is_none()
                && saved
                    .iter()
                    .any(|path| **path == **unit.known.recipe.source_path());
            if is_save && is_hit || is_saved_itself {
                unit.urgency = Urgency {
                    save: self.round,
                    is_saved_itself,
                };
            }
        }
    }

    fn start_work(&mut self, daemon: &'static Daemon, wishes: &Arc<Wishes>) -> Option<Duration> {
        let units = daemon.ahead.units.lock();
        let waiting = units.all.values().filter(|unit| unit.state.is_waiting());
        let folders: FxHashSet<_> = waiting.map(|unit| &unit.known.recipe.folder).collect();
        let is_wanted = |tree: &&mut Tree| {
            tree.is_generator_due() || tree.folders.iter().any(|it| folders.contains(it))
        };
        let wanted: Vec<_> = self.trees.values_mut().filter(is_wanted).collect();
        drop(folders);
        drop(units);
        self.held_folders.clear();
        if wanted.is_empty() {
            return None;
        }
        if wishes.is_saving_battery() {
            self.paused = Some(ON_BATTERY);
            self.cancel_dispensable();
            return Some(WHILE_ON_BATTERY);
        }
        let (builds, is_awaited) = (&daemon.traffic.builds, self.waiters > 0);
        if builds.has_requests() || !is_awaited && builds.is_running() {
            (self.paused, self.is_busy) = (Some(BUILDING), true);
            return Some(WHILE_BUSY);
        }
        let mut again = None;
        for tree in wanted {
            let recheck = match tree.hold() {
                Some(Hold::Unfinished(_)) => Some(WHILE_UNFINISHED),
                Some(Hold::Settling) if !is_awaited => {
                    self.is_busy = true;
                    Some(HOLD_RECHECK / 2)
                }
                _ => start_generator(daemon, wishes, tree),
            };
            if recheck.is_some() {
                self.held_folders.extend(tree.folders.iter().cloned());
                again = again.into_iter().chain(recheck).min();
            }
        }
        while self.start_job(daemon, wishes) {}
        again
    }

    /// Returns whether one was started.
    fn start_job(&mut self, daemon: &'static Daemon, wishes: &Wishes) -> bool {
        let mut units = daemon.ahead.units.lock();
        let startable = units.all.iter_mut().filter(|(id, unit)| {
            unit.state.is_waiting()
                && !self.held_folders.contains(&unit.known.recipe.folder)
                && !self.jobs.iter().any(|job| job.id == **id)
        });
        let Some((&id, unit)) = startable.max_by_key(|(_, unit)| (unit.urgency, unit.compile_time))
        else {
            return false;
        };
        self.is_busy = true;
        if self.jobs.len() >= wishes.jobs(self.waiters > 0) {
            let may_yield =
                |job: &&Started| !job.urgency.is_saved_itself && !job.errand.is_hurried();
            if unit.urgency.is_saved_itself && !self.jobs.iter().any(|it| it.errand.is_cancelled())
            {
                self.jobs
                    .iter()
                    .rfind(may_yield)
                    .inspect(|youngest| youngest.errand.cancel());
            }
            return false;
        }
        let job = Job {
            id,
            known: unit.known.clone(),
            is_remembered: matches!(unit.state, State::Remembered),
            round: self.round + 1,
            options: wishes.options,
            errand: Arc::default(),
        };
        let started = Started {
            id,
            errand: Arc::clone(&job.errand),
            began: Instant::now(),
            compile_time: unit.compile_time,
            urgency: unit.urgency,
        };
        let is_started = in_background(
            daemon,
            move || job.run(daemon),
            move |schedule, state| {
                schedule.end_job(daemon, id, state);
            },
        );
        if is_started {
            unit.state = State::Running;
            self.jobs.push(started);
        }
        is_started
    }

    fn end_job(&mut self, daemon: &Daemon, id: Hash, state: Option<State>) {
        for job in self.jobs.extract_if(.., |job| job.id == id) {
            job.errand.kill();
            if !job.errand.is_cancelled() {
                self.batch.done += 1;
                self.batch.taken += job.began.elapsed();
                self.batch.plain += job.compile_time.unwrap_or(job.began.elapsed());
            }
        }
        let mut units = daemon.ahead.units.lock();
        match (units.all.get(&id).map(|unit| &unit.state), state) {
            (_, None) => units.forget(&id),
            (Some(State::Running), Some(state)) => units.set_state(&id, state),
            _ => {}
        }
    }
}

/// Returns when to look again, if the tree's units have to wait.
fn start_generator(
    daemon: &'static Daemon,
    wishes: &Arc<Wishes>,
    tree: &mut Tree,
) -> Option<Duration> {
    let (records, pull) = (&daemon.ahead.records, tree.last_pull.clone());
    if !tree.is_generator_due() {
        return tree.generator.as_ref().map(|_| WHILE_BUSY);
    }
    let commands = wishes.generators(&tree.root);
    if commands.is_empty() {
        tree.note_generated(pull, records);
        return None;
    }
    if tree.is_being_built() {
        return Some(WHILE_UNFINISHED);
    }
    let (errand, started) = (Arc::<Errand>::default(), SystemTime::now());
    let (root, recipe, wishes) = (
        Arc::clone(&tree.root),
        Arc::clone(&tree.recipe),
        Arc::clone(wishes),
    );
    let log = daemon.runtime.path().join(format!(
        "generator-{}.log",
        &blake3::hash(&root).to_hex()[..8]
    ));
    let own_errand = Arc::clone(&errand);
    let run = move || {
        let home = wishes.settings.home.as_deref();
        let ran = Generator {
            commands: &commands,
            recipe: &recipe,
            home,
            log: &log,
        }
        .run(&own_errand);
        daemon.watched_files.view().look_at_all_unwatched();
        ran
    };
    let end = move |schedule: &mut Schedule, ran: Option<Result<(), String>>| {
        schedule.round += 1;
        let Some(tree) = schedule.trees.get_mut(&root) else {
            return;
        };
        if tree
            .generator
            .take()
            .is_some_and(|errand| errand.is_cancelled())
        {
            return;
        }
        tree.note_generated(pull, records);
        tree.generator_failure = ran.and_then(Result::err);
        if tree.generator_failure.is_none() {
            tree.folders
                .iter()
                .for_each(|it| daemon.ahead.generated.note_run(it, started));
            let mut units = daemon.ahead.units.lock();
            let held = units
                .all
                .values_mut()
                .filter(|it| matches!(it.state, State::Held(..)));
            held.for_each(|unit| unit.state = State::Stale);
        }
    };
    tree.generator = in_background(daemon, run, end).then_some(errand);
    Some(WHILE_BUSY)
}

/// `end` gets `None` after a panic. Returns whether a thread could be had.
fn in_background<T>(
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
