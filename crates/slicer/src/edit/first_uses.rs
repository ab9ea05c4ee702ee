//! The edited code may be the first in its unit to instantiate or spell a template that other code
//! uses. This applies the rules that slice hits have for that.

use recut_syntax::{Flags, Kind, Language, Name, Names};
use rustc_hash::FxHashSet;

use super::changes::Changes;
use super::extent::{Extent, NEW, OLD};
use crate::change::explain::{self, Change};
use crate::change::nearby::Nearby;
use crate::compare::check_affected;
use crate::evidence::applied::Applied;
use crate::guard::Guard;
use crate::slice::Side;
use crate::unit::{Entry, Index, NONE, Unit};

/// Returns what to look for in the old object, and whether its warnings may read differently.
pub fn check(
    sides: [&Side; 2],
    changes: &Changes,
    extent: &Extent,
    names: &Names,
) -> Result<(Guard, bool), Change> {
    let (mut guard, is_clang) = (Guard::default(), sides[NEW].unit.options.clang);
    let mut may_reword_messages = is_clang && !changes.macros.is_empty();
    for at in [OLD, NEW] {
        let (side, rewritten) = (sides[at], &extent.is_rewritten[at]);
        // Two steps from used code lead to some recursive template in nearly any large project.
        let nearby = || extent.nearby(1, at, side.unit, names);
        may_reword_messages |=
            check_affected(side, rewritten, nearby, at == OLD, &mut guard, names)?;
        let (nearby, changed) = (
            nearby(),
            side.unit.indices().filter(|&it| rewritten[it as usize]),
        );
        let applied = Applied::by(
            side.unit,
            nearby.entries().map(|it| it.0).chain(changed),
            rewritten,
        );
        may_reword_messages |= applied.is_any;
        guard.spellings.add(&applied, names);
    }
    let (old, new) = (sides[OLD].unit, sides[NEW].unit);
    let near = extent.nearby(1, OLD, old, names);
    let may_have_first_use = |&at: &Index| match extent.is_rewritten[OLD][at as usize] {
        true => !extent.only_adds_to(at),
        false => {
            near.contains(at)
                && old.entry(at).has(Flags::TEMPLATED)
                && !old.entry(at).has(Flags::SYSTEM)
        }
    };
    if let Some(at) = old
        .indices()
        .filter(may_have_first_use)
        .find(|&at| hides_first_use(old, old.entry(at)))
    {
        let label = explain::label(old.entry(at), names);
        return Err(format!("{label} may have hidden a warning that only a first use gets").into());
    }
    let mut rewritten = new.entries.iter().zip(&extent.is_rewritten[NEW]);
    may_reword_messages |= rewritten.any(|(entry, &it)| it && hides_first_use(new, entry));
    if !is_clang {
        guard.spellings.earlier =
            earlier_templates(sides[OLD], &extent.is_rewritten[OLD], changes, names);
    }
    let nearby = Nearby::of(sides[NEW].unit, &extent.is_checked[NEW], names);
    let reads_names = |it: &&Entry| it.has(Flags::READS_TYPE_NAMES) && it.has(Flags::TEMPLATED);
    match nearby.entries().map(|it| it.1).find(reads_names) {
        Some(entry) => Err(format!(
            "{} computes with the names of types",
            explain::label(entry, names)
        )
        .into()),
        None => Ok((guard, may_reword_messages)),
    }
}

/// GCC has no such warning for C++, apart from those that an instantiation gets.
fn hides_first_use(unit: &Unit, entry: &Entry) -> bool {
    let (is_cxx, is_system) = (unit.language == Language::Cxx, entry.has(Flags::SYSTEM));
    entry.kind == Kind::Code
        && (is_cxx && !is_system && entry.has(Flags::SUPPRESSES_WARNINGS)
            || (unit.options.clang || !is_cxx) && (is_system || unit.has_own_warnings(entry)))
}

/// The names of the used function templates that all come before the first change. A member
/// template's types are formed again for each class, so its place says nothing.
fn earlier_templates(
    old: &Side,
    was_rewritten: &[bool],
    changes: &Changes,
    names: &Names,
) -> FxHashSet<Vec<u8>> {
    let first_added = changes
        .changed
        .iter()
        .find(|it| it.1.before.is_none())
        .map(|it| *it.0);
    let before_added = first_added.map(|added| {
        changes
            .delta
            .same
            .iter()
            .rfind(|it| it.1 < added)
            .map_or(0, |it| it.0)
    });
    let first_rewritten = was_rewritten
        .iter()
        .position(|&it| it)
        .map(|at| at as Index);
    let first = first_rewritten
        .into_iter()
        .chain(before_added)
        .min()
        .unwrap_or(NONE);
    let is_earlier = |at: Index| at < first && !old.unit.entry(at).has(Flags::MEMBER_TEMPLATE);
    let used = old.slice.reached().map(|at| old.unit.entry(at));
    let spelling = used.filter(|it| {
        it.has(Flags::SPELLS_TYPES) && it.has(Flags::TEMPLATED) && !it.decl.name.is_operator()
    });
    let is_settled = |name: &Name| {
        old.unit
            .providers(*name)
            .all(|it| is_earlier(it.0) || !old.unit.entry(it.0).has(Flags::SPELLS_TYPES))
    };
    spelling
        .map(|it| it.decl.name)
        .filter(is_settled)
        .map(|name| names.text(name).to_vec())
        .collect()
}
