//! Under GCC, two attributes of a function act on other code, even if nothing uses that function.
//! Some settings of `optimize` stay in force for later functions, and `malloc(f)` makes `f` a
//! deallocator for the whole unit.

use recut_syntax::{Flags, Kind};

use crate::unit::{Entry, Index, Unit};

/// The first of `changed` that has such an attribute, or may get one from `#pragma GCC optimize`.
pub fn find<'a>(unit: &'a Unit, changed: &[Index]) -> Option<&'a Entry<'a>> {
    if unit.options.clang || changed.is_empty() {
        return None;
    }
    let is_pragma = |it: &Entry| matches!(it.kind, Kind::Pragma(_)) && it.has(Flags::OPTIMISES);
    let first_pragma = unit.entries.iter().position(is_pragma);
    let acts_on_others = |&&index: &&Index| {
        let entry = unit.entry(index);
        entry.has(Flags::OPTIMISES | Flags::NAMES_DEALLOCATOR)
            || entry.has(Flags::FUNCTION) && first_pragma.is_some_and(|at| at < index as usize)
    };
    let found = changed.iter().find(acts_on_others);
    found.map(|&index| unit.entry(index))
}
