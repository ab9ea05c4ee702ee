//! From changes to stale units.

use std::sync::Arc;
use std::time::{Duration, Instant};

use recut_files::View;

use crate::state::{Ahead, Schedule};
use crate::tree::{self, Tree};
use crate::units::{State, Urgency};

/// An editor's save is over within this. A generator or a copy may pause for the second.
const QUIET_AFTER_SAVE: Duration = Duration::from_millis(25);
const QUIET_AFTER_MANY: Duration = Duration::from_millis(300);
/// More changed paths than this were not saved by hand.
const MOST_SAVED: u64 = 16;

impl Schedule {
    /// Finds the trees of new units.
    pub(crate) fn place_units(&mut self, ahead: &Ahead, view: &View) {
        let units = &ahead.units;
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
            tree.follow_git(view, &ahead.records);
            if let Some(unit) = units.lock().all.get_mut(&id) {
                unit.tree = Some(Arc::clone(&tree.root));
            }
        }
    }

    pub(crate) fn time_until_quiet(&mut self, view: &View) -> Option<Duration> {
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

    pub(crate) fn scan(&mut self, ahead: &Ahead, view: &View) {
        let mut pulled = Vec::new();
        for tree in self.trees.values_mut() {
            if tree.follow_git(view, &ahead.records) {
                pulled.push(Arc::clone(&tree.root));
            }
        }
        for database in &mut self.databases {
            database.follow(view, &ahead.units);
        }
        self.place_units(ahead, view);

        let mut units = ahead.units.lock();
        let changes = view.changes_since(units.scanned);
        if !std::mem::take(&mut units.needs_scan) && changes.count() == 0 {
            return;
        }
        units.scanned = changes.until;
        self.round += 1;
        self.trees.values_mut().for_each(Tree::forget_hold);
        let is_save = changes.count() <= MOST_SAVED && pulled.is_empty();
        let saved = if is_save {
            view.changed_paths(&changes)
        } else {
            Vec::new()
        };
        for unit in units.all.values_mut() {
            let is_hit = unit
                .state
                .snapshot()
                .is_some_and(|it| !view.is_spared(it, &changes));
            if is_hit {
                (unit.state, unit.done_ahead) = (State::Stale, None);
            }
            let is_saved_itself = is_save
                && unit.state.snapshot().is_none()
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
