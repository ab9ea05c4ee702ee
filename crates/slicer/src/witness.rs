//! What must have been through a real compile.
//!
//! A trial compiles preprocessed text, so it misses warnings about how code is written: its
//! indentation, its comments, its macros. Those do not depend on the unit, so one clean compile of
//! any unit with the same text and flags is a witness for all.

use std::cell::LazyCell;

use recut_budget::spend;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::names::{Name, Way};
use crate::segment::{Flags, Kind};
use crate::unit::{Entry, Index, NONE, SCATTERED_READ, Unit, digest, mix};

/// A declaration as it is written, with its macros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    pub key: u128,
    pub file: Vec<u8>,
}

/// `changed_macros` are those that were defined, redefined or removed.
pub fn of_new_text(unit: &Unit, added: &[Index], changed_macros: &[Name]) -> Vec<Witness> {
    let mut written: Vec<Index> = macro_users(unit, changed_macros);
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

/// The preprocessor run keeps quiet about redefining those.
fn may_be_built_in(definition: &Entry) -> bool {
    let name = crate::scan::words(definition.text())
        .nth(1)
        .unwrap_or_default();
    !definition.has(Flags::SYSTEM) && name.starts_with(b"__") && name.ends_with(b"__")
}

fn macro_users(unit: &Unit, changed: &[Name]) -> Vec<Index> {
    if changed.is_empty() {
        return Vec::new();
    }
    let mut is_changed = vec![false; unit.name_count()];
    changed
        .iter()
        .for_each(|name| is_changed[name.index()] = true);
    let (macros, code): (Vec<Index>, Vec<Index>) = unit
        .indices()
        .partition(|&index| unit.entry(index).kind == Kind::Macro);
    let mut grew = true;
    while std::mem::take(&mut grew) {
        spend(macros.len() * SCATTERED_READ);
        for entry in macros.iter().map(|&index| unit.entry(index)) {
            if !is_changed[entry.decl.name.index()]
                && entry.macros().any(|name| is_changed[name.index()])
            {
                is_changed[entry.decl.name.index()] = true;
                grew = true;
            }
        }
    }
    code.into_iter()
        .filter(|&index| {
            unit.entry(index)
                .macros()
                .any(|name| is_changed[name.index()])
        })
        .collect()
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

/// Clang warns of an unused private field once it has seen every member and friend of the class
/// defined. A trial leaves most of those out, so such a class needs a witness as a whole.
pub fn of_private_fields(unit: &Unit, changed: &[&Entry]) -> Vec<Witness> {
    let touched: FxHashSet<Name> = changed
        .iter()
        .flat_map(|entry| [entry.decl.owner, entry.decl.name])
        .collect();
    let names: FxHashSet<Name> = changed
        .iter()
        .filter(|entry| entry.has(Flags::FUNCTION))
        .flat_map(|entry| [entry.decl.owner, entry.decl.name])
        .collect();
    // Code by its name and its owner's, in order. Most edits touch no such class.
    let by_name = LazyCell::new(|| {
        let mut by_name = FxHashMap::<Name, Vec<Index>>::default();
        for (index, entry) in unit.indices().zip(&unit.entries) {
            let (owner, name) = (entry.decl.owner, entry.decl.name);
            for name in [Some(owner), (name != owner).then_some(name)]
                .into_iter()
                .flatten()
            {
                by_name
                    .entry(name)
                    .or_default()
                    .extend((entry.kind == Kind::Code).then_some(index));
            }
        }
        by_name
    });
    let named = |name: &Name| {
        let found = by_name.get(name).map_or(&[][..], Vec::as_slice);
        spend(found.len() * SCATTERED_READ);
        found.iter().copied()
    };
    let mut witnesses = Vec::new();
    for index in unit.indices() {
        let class = unit.entry(index);
        if !class.has(Flags::PRIVATE_FIELDS) || class.has(Flags::SYSTEM | Flags::TEMPLATED) {
            continue;
        }
        let mut involved = FxHashSet::from_iter([class.decl.name]);
        for member in unit.members(index).map(|member| unit.entry(member)) {
            involved.extend(
                (!member.has(Flags::FUNCTION) || member.has(Flags::FRIENDS))
                    .then_some(member.decl.name),
            );
        }
        if class.has(Flags::FRIENDS) {
            involved.extend(class.mentions().iter().map(|mention| mention.name));
        }
        let is_touched = touched.contains(&class.decl.name) || !involved.is_disjoint(&names);
        if !is_touched {
            continue;
        }
        let undefined = unit.members(index).map(|member| unit.entry(member));
        let undefined = undefined
            .filter(|member| member.has(Flags::UNDEFINED) && !member.has(Flags::FRIENDS))
            .count();
        let is_definition =
            |entry: &&Entry| entry.parent == NONE && entry.decl.owner == class.decl.name;
        let namesakes = named(&class.decl.name).map(|index| unit.entry(index));
        if namesakes.filter(is_definition).count() < undefined {
            continue;
        }
        let mut code: Vec<Index> = involved.iter().flat_map(named).collect();
        code.sort_unstable();
        code.dedup();
        witnesses.extend(class.rows().next().map(|(file, _)| Witness {
            key: digest(code.iter().map(|&index| unit.entry(index).id)),
            file: file.path.to_vec(),
        }));
    }
    witnesses
}
