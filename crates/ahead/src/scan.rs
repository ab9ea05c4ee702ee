//! Marks units as stale when files change, once the changes have stopped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use recut_files::View;

use crate::state::{Ahead, Schedule};
use crate::tree::{self, Tree};
use crate::units::{Priority, State};

/// How long files must stay unchanged before a scan. An editor's save is quick, but a generator or
/// a copy may pause between files.
const QUIET_AFTER_SAVE: Duration = Duration::from_millis(25);
const QUIET_AFTER_MANY: Duration = Duration::from_millis(300);
/// More changed paths than this come from a tool, not from a save in an editor.
const MOST_SAVED: u64 = 16;

impl Schedule {
    /// Finds the trees of new units.
    pub(crate) fn assign_trees(&mut self, ahead: &Ahead, view: &View) {
        let units = &ahead.units;
        let without_tree = std::mem::take(&mut units.lock().without_tree);
        for id in without_tree {
            let command = units
                .lock()
                .all
                .get(&id)
                .map(|it| Arc::clone(&it.saved.command));
            let Some(command) = command else { continue };
            let (root, work_trees) = tree::locate(&command);
            let new = || Tree::new(Arc::clone(&root), Arc::clone(&command));
            let tree = self.trees.entry(Arc::clone(&root)).or_insert_with(new);
            tree.add_unit(command, work_trees);
            tree.follow_git(view, &ahead.records);
            if let Some(unit) = units.lock().all.get_mut(&id) {
                unit.tree = Some(Arc::clone(&tree.root));
            }
        }
    }

    /// How long to wait for further changes. `None` if a scan can start now.
    pub(crate) fn time_until_quiet(&mut self, view: &View) -> Option<Duration> {
        let (debounce, position) = (&mut self.debounce, view.position());
        if debounce.seen != position {
            let needed = match position - debounce.settled <= MOST_SAVED {
                true => QUIET_AFTER_SAVE,
                false => QUIET_AFTER_MANY,
            };
            (debounce.seen, debounce.due) = (position, Some(Instant::now() + needed));
        }
        let due = debounce.due.filter(|_| self.waiters == 0);
        let left = due.and_then(|due| due.checked_duration_since(Instant::now()));
        if left.is_none() {
            (debounce.settled, debounce.due) = (position, None);
        }
        left
    }

    /// Marks the units whose inputs have changed as stale, and gives saved ones priority.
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
        self.assign_trees(ahead, view);

        let mut units = ahead.units.lock();
        let changes = view.changes_since(units.scanned);
        if !std::mem::take(&mut units.needs_scan) && changes.count() == 0 {
            return;
        }
        units.scanned = changes.until;
        self.round += 1;
        self.trees.values_mut().for_each(Tree::forget_git_activity);
        let is_save = changes.count() <= MOST_SAVED && pulled.is_empty();
        let saved_paths = if is_save {
            view.changed_paths(&changes)
        } else {
            Vec::new()
        };
        for unit in units.all.values_mut() {
            let is_affected = unit
                .state
                .snapshot()
                .is_some_and(|it| !view.is_unaffected(it, &changes));
            if is_affected {
                (unit.state, unit.done_ahead, unit.is_built) = (State::Stale, None, false);
                self.links.interrupt();
            }
            let is_source_saved = is_save
                && unit.state.snapshot().is_none()
                && saved_paths
                    .iter()
                    .any(|path| **path == **unit.saved.command.source_path());
            if is_save && is_affected || is_source_saved {
                unit.priority = Priority {
                    save: self.round,
                    is_source_saved,
                };
            } else if unit.tree.as_ref().is_some_and(|it| pulled.contains(it)) {
                // The first files of a pull may have looked like a save.
                unit.priority = Priority::default();
            }
        }
    }
}
