//! Lists the changed declarations that need a witness, which is a real compile that saw them.
//!
//! A trial compiles preprocessed text, so it misses warnings about how code is written: its
//! indentation, its comments, its macros. Those do not depend on the unit, so one clean compile of
//! any unit with the same text and flags is a witness for all.

use std::ops::RangeInclusive;

use recut_budget::spend;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Name, Way, mix};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::slice::macros;
use crate::unit::{Entry, Index, SCATTERED_READ, Unit};

/// A declaration as it is written, with its macros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    pub key: u128,
    pub file: Vec<u8>,
    pub lines: RangeInclusive<u32>,
}

/// `changed_macros` are those that were defined, redefined or removed.
pub fn of_new_text(unit: &Unit, added: &[Index], changed_macros: &[Name]) -> Vec<Witness> {
    let mut written: Vec<Index> = macros::users(unit, changed_macros);
    written.extend(added);
    written.sort_unstable();
    written.dedup();
    let mut expansions = FxHashMap::default();
    let witness = |entry: &Entry| {
        let macros = entry.macros().map(|name| {
            *expansions
                .entry(name)
                .or_insert_with(|| expansion(unit, name))
        });
        Some(Witness {
            key: mix(entry.id, macros.fold(0, u128::wrapping_add)),
            file: entry.rows().next()?.0.path.to_vec(),
            lines: entry.lines(),
        })
    };
    // The preprocessor has just checked macros, and a trial checks namespaces.
    let entries = written.into_iter().map(|index| unit.entry(index));
    entries
        .filter(|entry| {
            entry.kind != Kind::Open && (entry.kind != Kind::Macro || may_be_built_in(entry))
        })
        .filter_map(witness)
        .collect()
}

/// Whether it may redefine a built-in macro. The compiler warns of that, but the preprocessor run
/// does not.
fn may_be_built_in(definition: &Entry) -> bool {
    let name = words(definition.text()).nth(1).unwrap_or_default();
    !definition.has(Flags::SYSTEM) && name.starts_with(b"__") && name.ends_with(b"__")
}

/// A digest of every definition that expanding `name` may use. Zero if it is no macro.
fn expansion(unit: &Unit, name: Name) -> u128 {
    let mut seen = FxHashSet::from_iter([name]);
    let mut pending = vec![name];
    let mut definitions = FxHashSet::default();
    while let Some(name) = pending.pop() {
        spend(2 * SCATTERED_READ);
        for (index, _) in unit.providers(name).filter(|&(_, way)| way == Way::MACRO) {
            definitions.insert(unit.entry(index).id);
            pending.extend(unit.entry(index).macros().filter(|&name| seen.insert(name)));
        }
    }
    definitions.into_iter().fold(0, u128::wrapping_add)
}
