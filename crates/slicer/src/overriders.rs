//! GCC guesses the target of a virtual call from the classes that the unit defines, used or not,
//! and inlines its guess.

use rustc_hash::FxHashSet;

use crate::explain::Side;
use crate::names::Name;
use crate::segment::Flags;
use crate::unit::Entry;

/// An affected class that may override a virtual function of a class in the slice.
pub fn find<'a>(&Side { unit, slice }: &Side<'a>, affected: &[bool]) -> Option<&'a Entry<'a>> {
    let mut derived = unit
        .entries
        .iter()
        .zip(affected)
        .filter(|&(entry, &affected)| affected && entry.has(Flags::DERIVES))
        .peekable();
    derived.peek()?;
    let virtuals = slice
        .reached()
        .map(|index| unit.entry(index))
        .filter(|entry| entry.has(Flags::VIRTUAL));
    let polymorphic: FxHashSet<Name> = virtuals
        .map(|entry| entry.decl.owner.some().unwrap_or(entry.decl.name))
        .collect();
    let overrides = |entry: &&Entry| {
        let bases = unit
            .searched_classes(entry.decl.name)
            .filter(|_| !entry.has(Flags::INNER_CLASS));
        bases.map_or(!polymorphic.is_empty(), |bases| {
            bases.iter().any(|base| polymorphic.contains(base))
        })
    };
    derived.map(|(entry, _)| entry).find(overrides)
}
