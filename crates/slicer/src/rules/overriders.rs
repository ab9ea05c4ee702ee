//! GCC guesses the target of a virtual call from the classes that the unit defines, used or not,
//! and inlines its guess.
//!
//! The guess is checked at run time and names its target, so the [`Guard`](crate::Guard) keeps
//! stale code out. This only keeps the object the one that the compiler would make now.

use recut_syntax::{Flags, Name, Way};
use rustc_hash::FxHashSet;

use crate::slice::Side;
use crate::unit::{Entry, Index};

/// An affected class that may derive from a polymorphic class of the slice.
pub fn find(side: &Side, affected: &[bool]) -> Option<Index> {
    let Side { unit, slice } = side;
    let derives = |&at: &Index| affected[at as usize] && unit.entry(at).has(Flags::DERIVES);
    let mut derived = unit.indices().filter(derives).peekable();
    derived.peek()?;
    let optimises =
        unit.options.devirtualises || !unit.options.clang && slice.has(Flags::OPTIMISES);
    if !optimises || !slice.has(Flags::VIRTUAL) {
        return None;
    }
    let mut seen = FxHashSet::default();
    derived.find(|&class| may_override(side, unit.entry(class), &mut seen))
}

/// `seen` holds the names that have been searched without success.
fn may_override(side: &Side, class: &Entry, seen: &mut FxHashSet<Name>) -> bool {
    let Side { unit, slice } = side;
    let named = |entry: &Entry, way| -> Vec<(Name, bool)> {
        let mentions = entry.mentions().iter().filter(|it| it.way.contains(way));
        mentions.map(|it| (it.name, way == Way::BASE)).collect()
    };
    let mut pending = named(class, Way::BASE);
    while let Some((name, is_base)) = pending.pop() {
        // A template parameter, or a member of some class.
        let mut declared = unit.providers(name).map(|(index, _)| unit.entry(index));
        if is_base && !declared.any(|it| it.has(Flags::DECLARES_TAG | Flags::ALIAS)) {
            return true;
        }
        if !seen.insert(name) {
            continue;
        }
        for (index, _) in unit.providers(name).filter(|it| it.1 == Way::NAME) {
            let entry = unit.entry(index);
            if entry.has(Flags::DECLARES_TAG) {
                let mut whole = index..entry.members_end;
                if slice.contains(index) && whole.any(|at| unit.entry(at).has(Flags::VIRTUAL)) {
                    return true;
                }
                pending.extend(named(entry, Way::BASE));
            } else if entry.has(Flags::ALIAS) {
                pending.extend(named(entry, Way::NAME));
            }
        }
    }
    false
}
