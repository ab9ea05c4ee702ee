//! Clang warns of an unused private field once it has seen every member and friend of the class
//! defined. A trial leaves most of those out, so such a class needs a witness as a whole.

use std::cell::LazyCell;

use recut_budget::spend;
use recut_syntax::{Flags, Kind, Name, Way, mix};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::evidence::witness::Witness;
use crate::slice::reach::{Depth, Reach};
use crate::unit::{Entry, Index, NONE, SCATTERED_READ, Unit, digest};

/// The classes whose private fields the changed code can use, each with all the code that can.
pub fn users_of_fields(unit: &Unit, changed: &[&Entry]) -> Vec<(Index, Vec<Index>)> {
    let touched: FxHashSet<Name> = changed
        .iter()
        .flat_map(|entry| [entry.decl.owner, entry.decl.name])
        .filter_map(Name::some)
        .collect();
    if touched.is_empty() {
        return Vec::new();
    }
    // Code by its name and by its owner's.
    let by_name = LazyCell::new(|| {
        let mut by_name = FxHashMap::<Name, Vec<Index>>::default();
        for (index, entry) in unit.indices().zip(&unit.entries) {
            for name in [entry.decl.owner, entry.decl.name] {
                if entry.kind == Kind::Code && name != Name::NONE {
                    by_name.entry(name).or_default().push(index);
                }
            }
        }
        by_name
    });
    let mut classes = Vec::new();
    for (index, class) in unit.indices().zip(&unit.entries) {
        if !class.has(Flags::PRIVATE_FIELDS)
            || class.has(Flags::SYSTEM | Flags::TEMPLATED)
            || lacks_a_definition(unit, index)
        {
            continue;
        }
        let involved = names_with_access(unit, index);
        if involved.is_disjoint(&touched) {
            continue;
        }
        let named = involved.iter().filter_map(|name| by_name.get(name));
        let mut code: Vec<Index> = named.flatten().copied().collect();
        spend(code.len() * SCATTERED_READ);
        code.sort_unstable();
        code.dedup();
        classes.push((index, code));
    }
    classes
}

/// `changed` are the entries of either text that differ, or depend on one that does.
pub fn witnesses(unit: &Unit, changed: &[&Entry]) -> Vec<Witness> {
    let mut witnesses = Vec::new();
    let mut is_involved = vec![false; unit.entries.len()];
    for (class, code) in users_of_fields(unit, changed) {
        code.iter().for_each(|&at| is_involved[at as usize] = true);
        witnesses.extend(unit.entry(class).rows().next().map(|(file, _)| Witness {
            key: digest(code.iter().map(|&index| unit.entry(index).id)),
            file: file.path.to_vec(),
            lines: 0..=u32::MAX,
        }));
    }
    if witnesses.is_empty() {
        return witnesses;
    }
    // A field also counts as used if its type or its initialiser has side effects.
    let mut context = Reach::new(unit, Depth::Stubbed(&is_involved));
    context.add_all(|index| is_involved[index as usize]);
    let context = digest(context.reached().map(|index| unit.entry(index).id));
    for witness in &mut witnesses {
        witness.key = mix(witness.key, context);
    }
    witnesses
}

/// Whether some member function is surely defined elsewhere, so that Clang keeps quiet.
pub fn lacks_a_definition(unit: &Unit, class: Index) -> bool {
    let owner = unit.entry(class).decl.name;
    let may_be_of_class = |(index, _): (Index, Way)| {
        let entry = unit.entry(index);
        entry.parent == NONE
            && entry.has(Flags::QUALIFIED)
            && unit.qualifying_class(entry).is_none_or(|it| it == owner)
    };
    unit.members(class).map(|at| unit.entry(at)).any(|member| {
        member.has(Flags::UNDEFINED)
            && !member.has(Flags::FRIENDS)
            && member.decl.name != owner
            && !member.decl.name.is_operator()
            && !unit.providers(member.decl.name).any(may_be_of_class)
    })
}

/// The names of all that can use the class's private fields: the class, its friends, the classes
/// inside either, and the members that any of these may define under another qualifier.
fn names_with_access(unit: &Unit, index: Index) -> FxHashSet<Name> {
    let class = unit.entry(index);
    let mut names = FxHashSet::from_iter([class.decl.name]);
    let mut classes = vec![index];
    if class.has(Flags::FRIENDS) {
        names.extend(class.mentions().iter().map(|mention| mention.name));
        let declared = names.iter().flat_map(|&name| unit.providers(name));
        classes.extend(declared.map(|(index, _)| index));
    }
    for class in classes {
        let inside = class + 1..unit.entry(class).members_end;
        spend(inside.len());
        let members = inside.map(|index| unit.entry(index));
        let is_apart = |member: &&Entry| {
            !member.has(Flags::FUNCTION) || member.has(Flags::FRIENDS | Flags::UNDEFINED)
        };
        names.extend(members.filter(is_apart).map(|member| member.decl.name));
    }
    names
}
