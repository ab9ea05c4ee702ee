//! How far an edit reaches in each text. Arrays have the old text first.

use recut_syntax::Names;

use super::changes::{self, Changes, Why};
use super::statements::differing_names;
use crate::change::affected::{Affected, triggers};
use crate::change::nearby::{EditedNames, Nearby};
use crate::slice::Side;
use crate::unit::{Index, Unit};

pub const OLD: usize = 0;
pub const NEW: usize = 1;

pub struct Extent {
    /// By entry: it changed or depends on a change, so the compiler has to see all of it.
    pub is_checked: [Vec<bool>; 2],
    /// By entry: it is checked, and differs in more than its layout and its line numbers.
    pub is_rewritten: [Vec<bool>; 2],
    edited: [EditedNames; 2],
}

impl Extent {
    pub fn of(old: &Side, new: &Side, changes: &Changes, names: &Names) -> Self {
        let is_checked = affected(old, new, changes);
        let mut extent = Self {
            is_rewritten: is_checked.clone(),
            is_checked,
            edited: Default::default(),
        };
        for (&index, changed) in &changes.changed {
            let Some(before) = changed.before else {
                continue;
            };
            let bodies = [old.unit.entry(before), new.unit.entry(index)];
            if !changed.why.is_rewritten() {
                extent.is_rewritten[OLD][before as usize] = false;
                extent.is_rewritten[NEW][index as usize] = false;
            } else if changed.why == Why::Body
                && let Some([old_names, new_names]) =
                    differing_names(bodies, new.unit.language, names)
            {
                extent.edited[OLD].insert(before, old_names);
                extent.edited[NEW].insert(index, new_names);
            }
        }
        extent
    }

    /// Whether the edit only adds statements to this function of the old text, as far as names show.
    pub fn only_adds_to(&self, index: Index) -> bool {
        self.edited[OLD].get(&index).is_some_and(Vec::is_empty)
    }

    /// The declarations that the changed statements of one text lead to in so many steps.
    pub fn nearby<'a>(
        &'a self,
        steps: usize,
        side: usize,
        unit: &'a Unit,
        names: &'a Names,
    ) -> Nearby<'a> {
        Nearby::within(
            steps,
            unit,
            &self.is_rewritten[side],
            &self.edited[side],
            names,
        )
    }
}

/// For each text, the changed entries and the unused code that depends on them.
fn affected(old: &Side, new: &Side, changes: &Changes) -> [Vec<bool>; 2] {
    let is_visible = |why| !matches!(why, Why::Layout | Why::Moved | Why::Body);
    let visible = changes.changed.iter().filter(|it| is_visible(it.1.why));
    let is_seen = |side: &Side, index: Index, why| {
        !matches!(why, Why::Uses(_)) || !changes::hides_body(side.unit, side.unit.entry(index))
    };
    let added: Vec<_> = visible
        .clone()
        .filter(|it| is_seen(new, *it.0, it.1.why))
        .map(|it| *it.0)
        .collect();
    let replaced = visible.filter_map(|it| it.1.before.filter(|&at| is_seen(old, at, it.1.why)));
    let removed: Vec<_> = replaced.chain(changes.removed.iter().copied()).collect();
    let names = |side, entries: &[Index]| {
        entries
            .iter()
            .flat_map(|&at| triggers(side, at))
            .collect::<Vec<_>>()
    };
    let mut before = Affected::of(old, &removed, &names(new, &added));
    let mut after = Affected::of(new, &added, &names(old, &removed));
    changes
        .old_entries()
        .for_each(|at| before[at as usize] = true);
    changes
        .changed
        .keys()
        .for_each(|&at| after[at as usize] = true);
    [before, after]
}
