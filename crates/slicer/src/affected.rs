//! Follows names backwards: from changed declarations to all unused code that may depend on them.
//!
//! A declaration is used only where its name and all its gates are mentioned, so it is enough to
//! follow any one of these. One that the slice does not mention is always there, and following it
//! never leads into the slice.

use recut_budget::spend;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::names::{Name, NameFilter, Way};
use crate::reach::Reach;
use crate::segment::{Flags, Kind};
use crate::unit::{Entry, Index, NONE, SCATTERED_READ, Unit};
use crate::values::only_introduces;

/// A mention that makes a declaration depend on a change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Trigger {
    name: Name,
    way: Way,
    /// The mention counts only from inside this namespace, or with it as a qualifier.
    namespace: Option<Name>,
}

pub fn triggers(unit: &Unit, slice: &Reach, index: Index) -> Vec<Trigger> {
    if slice.is_left_out(index) {
        return Vec::new();
    }
    let entry = unit.entry(index);
    let trigger = |(name, way)| Trigger {
        name,
        way,
        namespace: None,
    };
    if entry.parent != NONE && !slice.contains(entry.parent) {
        return vec![trigger((unit.entry(entry.parent).decl.name, Way::TAG))];
    }
    let closed = slice.closed_gate(entry);
    // Only functions are found through their arguments; the rest need their namespace named.
    let namespace = unit
        .namespace_gate(entry)
        .filter(|_| !entry.has(Flags::FUNCTION | Flags::QUALIFIED));
    let by_name =
        !slice.is_named(index) || namespace.is_some() && matches!(closed[..], [(_, Way::SCOPE)]);
    if !by_name {
        // It also decides what its name means to code that cannot use it.
        let own_name =
            introduces_name(unit, index).then_some((entry.decl.name, Way::FREE | Way::TAG));
        return closed.into_iter().chain(own_name).map(trigger).collect();
    }
    let ways = |way: Way| match way {
        _ if way.contains(Way::ELABORATED) => Way::FREE,
        _ if way.contains(Way::MEMBER) => way | Way::WITHIN,
        _ => way,
    };
    unit.provides(entry)
        .map(|(name, way)| Trigger {
            name,
            way: ways(way)
                | if unit.options.warns_shadow {
                    Way::PARAMETER
                } else {
                    Way::empty()
                },
            namespace,
        })
        .collect()
}

/// Whether this is a scope's first namespace, forward declaration or overload of its name.
fn introduces_name(unit: &Unit, index: Index) -> bool {
    let entry = unit.entry(index);
    (only_introduces(entry) || !entry.decl.spelling.is_empty()) && unit.is_first_of_its_name(index)
}

pub struct Affected<'a> {
    unit: &'a Unit<'a>,
    slice: &'a Reach<'a>,
    pub flags: Vec<bool>,
    /// For each name, every way in which some trigger has it.
    ways: Vec<Way>,
    names: NameFilter,
    triggers: FxHashMap<Name, Vec<Trigger>>,
    watched: FxHashSet<Trigger>,
    /// The namespaces that a trigger is about as a whole.
    scopes: FxHashSet<Name>,
    grew: bool,
}

impl<'a> Affected<'a> {
    /// `outside` are the triggers of the changes on the other side of the comparison.
    pub fn of(
        unit: &'a Unit<'a>,
        slice: &'a Reach<'a>,
        changed: &[Index],
        outside: &[Trigger],
    ) -> Vec<bool> {
        if changed.is_empty() && outside.is_empty() {
            return vec![false; unit.entries.len()];
        }
        let mut affected = Self {
            unit,
            slice,
            flags: vec![false; unit.entries.len()],
            ways: vec![Way::empty(); unit.name_count()],
            names: NameFilter::default(),
            triggers: FxHashMap::default(),
            watched: FxHashSet::default(),
            scopes: FxHashSet::default(),
            grew: false,
        };
        outside.iter().for_each(|&trigger| affected.watch(trigger));
        changed.iter().for_each(|&index| affected.add(index));
        while std::mem::take(&mut affected.grew) {
            spend(unit.entries.len() * SCATTERED_READ);
            for index in unit.indices() {
                if !affected.flags[index as usize]
                    && !slice.contains(index)
                    && affected.depends(unit.entry(index))
                {
                    affected.add(index);
                }
            }
        }
        affected.flags
    }

    fn add(&mut self, index: Index) {
        self.flags[index as usize] = true;
        for trigger in triggers(self.unit, self.slice, index) {
            self.watch(trigger);
        }
    }

    fn watch(&mut self, trigger: Trigger) {
        if self.watched.insert(trigger) {
            self.triggers.entry(trigger.name).or_default().push(trigger);
            self.names.add(trigger.name);
            self.ways[trigger.name.index()] |= trigger.way;
            self.scopes
                .extend((trigger.way == Way::SCOPE).then_some(trigger.name));
            self.grew = true;
        }
    }

    fn depends(&self, entry: &Entry<'a>) -> bool {
        if entry.is_punctuation || entry.kind != Kind::Code {
            return false;
        }
        let fires = |name: Name, way: Way| {
            self.ways[name.index()].intersects(way - Way::MACRO)
                && self.triggers[&name].iter().any(|trigger| {
                    spend(2);
                    trigger.way.intersects(way - Way::MACRO)
                        && trigger
                            .namespace
                            .is_none_or(|namespace| self.sees(entry, namespace))
                })
        };
        // Another declaration of the same name may be the same entity, or clash with it.
        let redeclares = || {
            self.unit.provides(entry).any(|(name, way)| {
                name != Name::UNNAMED_CALL
                    && way != Way::EXPANDED
                    && entry.parent == NONE
                    && fires(name, way)
            })
        };
        entry.parent != NONE && self.flags[entry.parent as usize]
            || entry.names.meets(self.names)
                && (entry
                    .mentions()
                    .iter()
                    .any(|mention| fires(mention.name, mention.way))
                    || redeclares())
            || !self.scopes.is_empty()
                && self
                    .unit
                    .namespaces(entry.scope)
                    .any(|name| self.scopes.contains(&name))
    }

    fn sees(&self, entry: &Entry, namespace: Name) -> bool {
        let unit = self.unit;
        let is_inside = |entry: &Entry| unit.namespaces(entry.scope).any(|name| name == namespace);
        let mut outermost = entry;
        while outermost.parent != NONE {
            outermost = unit.entry(outermost.parent);
        }
        let owner = outermost.decl.owner;
        let qualifies = |entry: &Entry| {
            entry
                .mentions()
                .iter()
                .any(|mention| mention.name == namespace && mention.way.contains(Way::SCOPE))
        };
        is_inside(entry)
            || qualifies(entry)
            || outermost.has(Flags::QUALIFIED)
                && (qualifies(outermost)
                    || unit.class_gate(outermost.decl.gates[1]).is_none()
                    || unit
                        .providers(owner)
                        .any(|(index, _)| is_inside(unit.entry(index))))
    }
}
