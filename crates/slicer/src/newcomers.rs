//! New member functions whose names the unit mentions, but which nothing can be calling.
//!
//! `size` or `begin` is mentioned by templates that never see the class. The old text compiled, so
//! no call went to a member that the class did not have. Such a member can matter only to code that
//! asks whether it exists, to a name that it now hides, or by making a lookup ambiguous.

use rustc_hash::FxHashSet;

use crate::explain::Side;
use crate::names::{Name, Names, Way};
use crate::segment::Flags;
use crate::unit::{Entry, Index, NONE, Unit};

/// Functions of `std` that ask for a member only to call it, or to call one another.
const FORWARDERS: &[&[u8]] = &[
    b"begin", b"end", b"cbegin", b"cend", b"rbegin", b"rend", b"crbegin", b"crend", b"size",
    b"ssize", b"empty", b"data",
];

/// Checking one takes a pass over the unit. An edit with more is seldom harmless anyway.
const MOST_NEWCOMERS: usize = 16;

/// Those of `added` that are in the new slice for no reason but their name.
pub fn find(old: &Unit, new: &Side, added: &[Index], names: &Names) -> FxHashSet<Index> {
    let unit = new.unit;
    let is_plain_member = |&index: &Index| {
        let entry = unit.entry(index);
        new.slice.contains(index)
            && entry.has(Flags::FUNCTION)
            && !entry.is_root
            && !entry.has(Flags::FORCED | Flags::SYSTEM)
            && entry.decl.owner != Name::NONE
            && !entry.decl.name.is_operator()
    };
    let members: Vec<Index> = added.iter().copied().filter(is_plain_member).collect();
    let identity = |index| (unit.entry(index).decl.owner, unit.entry(index).decl.name);
    let declared = members
        .iter()
        .filter(|&&index| unit.entry(index).parent != NONE);
    let mut harmless: FxHashSet<_> = declared.map(|&index| identity(index)).collect();
    if harmless.len() > MOST_NEWCOMERS {
        return FxHashSet::default();
    }
    let forwarders: Vec<Name> = FORWARDERS
        .iter()
        .filter_map(|text| names.find(text))
        .collect();
    harmless.retain(|&(class, name)| {
        let member = Newcomer {
            class,
            name,
            forwarders: if forwarders.contains(&name) {
                &forwarders
            } else {
                &[]
            },
        };
        // What is new in the text is tried, or else is used and so rules reuse out.
        !unit.options.warns_shadow
            && member.is_new(old)
            && !old
                .entries
                .iter()
                .any(|entry| member.may_matter_to(old, entry))
    });
    members
        .into_iter()
        .filter(|&index| harmless.contains(&identity(index)))
        .collect()
}

struct Newcomer<'a> {
    class: Name,
    name: Name,
    /// Empty unless `std` has a forwarder for this name.
    forwarders: &'a [Name],
}

impl Newcomer<'_> {
    fn is_new(&self, old: &Unit) -> bool {
        let Some(searched) = old.searched_classes(self.class) else {
            return false;
        };
        let has_name = |entry: &Entry| {
            let is_class = entry.has(Flags::DECLARES_TAG) && searched.contains(&entry.decl.name);
            searched.contains(&entry.decl.owner) && entry.decl.name == self.name
                || is_class
                    && (entry.decl.name == self.name
                        || entry
                            .mentions()
                            .iter()
                            .any(|mention| mention.name == self.name))
        };
        // A forwarder may have an overload for a base, as it has for `valarray`.
        (self.forwarders.is_empty() || searched.len() == 1) && !old.entries.iter().any(has_name)
    }

    /// System headers know nothing of the class, except through a template's argument.
    fn may_matter_to(&self, unit: &Unit, entry: &Entry) -> bool {
        let is_system = entry.has(Flags::SYSTEM);
        if entry.has(Flags::FUNCTION)
            && entry.decl.owner == Name::NONE
            && self.forwarders.contains(&entry.decl.name)
        {
            // A call that went to another overload may now go to the forwarder, or be ambiguous.
            return !(is_system && unit.namespaces(entry.scope).eq([Name::STD]));
        }
        let may_derive = |class: Name| {
            unit.searched_classes(class)
                .is_none_or(|classes| classes.contains(&self.class))
        };
        let is_mixed = entry.has(Flags::SEVERAL_BASES) && !is_system;
        if is_mixed && (entry.has(Flags::INNER_CLASS) || may_derive(entry.decl.name)) {
            return true;
        }
        entry.mentions().iter().any(|mention| {
            if mention.name != self.name {
                return mention.way.contains(Way::ASKED | Way::FREE)
                    && entry.has(Flags::TEMPLATED)
                    && self.forwarders.contains(&mention.name);
            }
            let asks =
                mention.way.contains(Way::ASKED) && (entry.has(Flags::TEMPLATED) || !is_system);
            let may_be_hidden = !is_system
                && mention.way.contains(Way::FREE)
                && match mention.way.contains(Way::WITHIN) {
                    true => may_derive(mention.within),
                    false => {
                        entry.decl.owner.some().is_some_and(may_derive)
                            || entry.has(Flags::DECLARES_TAG) && may_derive(entry.decl.name)
                            || entry.has(Flags::INNER_CLASS)
                    }
                };
            asks || may_be_hidden
        })
    }
}
