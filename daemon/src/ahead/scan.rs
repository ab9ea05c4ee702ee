//! From changes to stale units.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::schedule::Schedule;
use super::tree::{self, Tree};
use super::units::{State, Urgency};
use crate::daemon::Daemon;
use crate::files::View;

/// An editor's save is over within this. A generator or a copy may pause for the second.
const QUIET_AFTER_SAVE: Duration = Duration::from_millis(25);
const QUIET_AFTER_MANY: Duration = Duration::from_millis(300);
/// More changed paths than this were not saved by hand.
const MOST_SAVED: u64 = 16;

/// Positions in the change log.
#[derive(Default)]
pub struct Quiet {
    /// Its end when files had last stopped changing.
    settled: u64,
    seen: u64,
    /// When they will have stopped again, if it grows no more.
    due: Option<Instant>,
}

impl Schedule {
    /// Finds the trees of new units.
    pub(super) fn place_units(&mut self, daemon: &Daemon, view: &View) {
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

    pub(super) fn time_until_quiet(&mut self, view: &View) -> Option<Duration> {
        let (quiet, position) = (&mut self.quiet, view.position());
        if quiet.seen != position {
            let needed = match position - quiet.settled <= MOST_SAVED {
                true => QUIET_AFTER_SAVE,
                false => QUIET_AFTER_MANY,
            };
            (quiet.seen, quiet.due) = (position, Some(Instant::now() + needed));
        }
        let due = quiet.due.filter(|_| self.waiters == 0);
        let left = due.and_then(|due| due.checked_duration_since(Instant::now()));
        if left.is_none() {
            (quiet.settled, quiet.due) = (position, None);
        }
        left
    }

    pub(super) fn scan(&mut self, daemon: &Daemon, view: &View) {
        let ahead = &daemon.ahead;
        let mut pulled = Vec::new();
        for tree in self.trees.values_mut() {
            if tree.follow_git(view, &ahead.records) {
                pulled.push(Arc::clone(&tree.root));
            }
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
        let is_save = changes.len() <= MOST_SAVED && pulled.is_empty();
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
            } else if unit.tree.as_ref().is_some_and(|it| pulled.contains(it)) {
                // The first files of a pull may have looked like a save.
                unit.urgency = Urgency::default();
            }
        }
    }
}
