//! Finds the declarations of the new text that a symbol of the old object comes from.

use std::cell::OnceCell;

use bstr::ByteSlice;
use recut_syntax::mangling::{leading_names, mangled_names};
use recut_syntax::{Flags, Name, Names};
use rustc_hash::{FxHashMap, FxHashSet};

use super::linkage::{is_marked_used, is_read_only};
use super::symbols::{SymbolPattern, mangled, operator_part, outer_name};
use super::{DeclarationId, Edit};
use crate::unit::{Entry, Index, NONE, Unit};

#[derive(Default)]
pub struct Definers {
    /// The definitions that are no templates, by a name that their symbols have.
    by_name: FxHashMap<Name, Vec<(Index, OnceCell<SymbolPattern>)>>,
    /// Each with the mangled name of its template, if its symbols are sure to have that.
    explicit_instantiations: Vec<(Index, Vec<u8>)>,
    /// The mangled names of the classes whose key function may be defined here.
    keyed_classes: FxHashSet<Vec<u8>>,
    /// The friend functions that class templates define.
    friends: Vec<Index>,
}

impl Definers {
    pub fn of(unit: &Unit, names: &Names) -> Self {
        let mut definers = Self::default();
        for (index, entry) in unit.indices().zip(&unit.entries) {
            let decl = entry.decl;
            if entry.has(Flags::ROOT) && entry.has(Flags::QUALIFIED) && entry.has(Flags::FUNCTION) {
                let class = unit
                    .qualifying_class(entry)
                    .map(|it| mangled(names.text(it)));
                let is_alias = || {
                    unit.providers(decl.owner)
                        .any(|it| unit.entry(it.0).has(Flags::ALIAS))
                };
                definers
                    .keyed_classes
                    .extend(class.or_else(|| is_alias().then(Vec::new)));
            }
            let is_friend = [Flags::TEMPLATED, Flags::FRIENDS, Flags::HAS_BODY];
            if is_friend.iter().all(|&it| entry.has(it)) && !unit.is_standard(entry) {
                definers.friends.push(index);
            }
            if entry.has(Flags::INSTANTIATION) {
                // The symbols of an operator or a constructor need not have its name.
                let is_named =
                    !decl.name.is_operator() && decl.name != Name::NONE && decl.name != decl.owner;
                let name = match is_named {
                    true => mangled(names.text(decl.name)),
                    false => Vec::new(),
                };
                (definers.explicit_instantiations).extend(entry.is_root.then_some((index, name)));
            } else if entry
                .has(Flags::HAS_BODY | Flags::ROOT | Flags::CONSTANT | Flags::MAY_BE_VARIABLE)
                && entry.has(Flags::FUNCTION | Flags::VARIABLE)
                && !entry.has(Flags::TEMPLATED)
            {
                let is_operator = decl.name.is_operator() || decl.name == Name::NONE;
                let is_member = entry.parent != NONE && !entry.has(Flags::FRIENDS)
                    || unit.qualifying_class(entry).is_some();
                let key = match (is_operator, is_member) {
                    (false, _) => decl.name,
                    (true, true) => decl.owner,
                    (true, false) => Name::NONE,
                };
                definers
                    .by_name
                    .entry(key)
                    .or_default()
                    .push((index, OnceCell::new()));
            }
        }
        definers
    }
}

impl Edit<'_> {
    /// The declarations that are likely to give a symbol when they are compiled, which a template by
    /// itself does not.
    pub fn definers(&self, symbol: &[u8]) -> Vec<DeclarationId> {
        let (names, symbol) = (&*self.slicer.names(), outer_name(symbol));
        let plain = symbol.split_str(".").next();
        let keys: FxHashSet<_> = mangled_names(symbol)
            .chain(plain)
            .filter_map(|name| names.find(name))
            .collect();
        let named = keys
            .iter()
            .filter_map(|key| self.definers.by_name.get(key))
            .flatten()
            .map(|it| (it, symbol));
        let start = operator_part(symbol);
        let operators = start
            .and(self.definers.by_name.get(&Name::NONE))
            .into_iter()
            .flatten();
        let matches = |&((index, pattern), symbol): &(&(Index, OnceCell<SymbolPattern>), &[u8])| {
            let pattern =
                pattern.get_or_init(|| SymbolPattern::of(&self.new, self.new.entry(*index), names));
            (pattern.key().is_some() || pattern.has_operator(symbol)) && pattern.matches(symbol)
        };
        let candidates = named.chain(operators.map(|it| (it, start.unwrap_or_default())));
        candidates
            .filter(matches)
            .map(|it| DeclarationId(it.0.0))
            .collect()
    }

    /// The explicit instantiations that may give a symbol.
    pub fn instantiations_of(&self, symbol: &[u8]) -> impl Iterator<Item = DeclarationId> {
        let all = self.definers.explicit_instantiations.iter();
        all.filter(|it| outer_name(symbol).contains_str(&it.1))
            .map(|it| DeclarationId(it.0))
    }

    /// Whether a class template has it as a friend, which any code of the unit may instantiate.
    pub fn may_be_injected(&self, symbol: &[u8]) -> bool {
        let (unit, names) = (&self.new, &*self.slicer.names());
        let mut friends = self.definers.friends.iter().map(|&at| unit.entry(at));
        friends.any(|it| SymbolPattern::of(unit, it, names).matches(symbol))
    }

    /// Whether the edit names what an undefined symbol stands for, or a system library has that.
    pub fn is_expected_import(&self, symbol: &[u8]) -> bool {
        const RUNTIME: [&str; 9] = [
            "__", "_U", "_G", "_ZSt", "_ZNS", "_ZNKS", "_Zn", "_Zd", "_ZT",
        ];
        let names = &*self.slicer.names();
        let own = symbol
            .strip_prefix(b"_Z")
            .map_or(vec![symbol], leading_names);
        let is_expected = |word| {
            names.find(word).is_none_or(|name| {
                let mut declared = self.new.providers(name).map(|it| self.new.entry(it.0));
                self.mentions.gained.contains(&name) || declared.all(|it| it.has(Flags::SYSTEM))
            })
        };
        RUNTIME.iter().any(|it| symbol.starts_with_str(it))
            || own.last().copied().is_some_and(is_expected)
    }

    /// Whether an attribute has this symbol emitted.
    pub fn is_marked_used(&self, symbol: &[u8]) -> bool {
        (self.definers(symbol).iter()).any(|it| is_marked_used(&self.new, self.new.entry(it.0)))
    }

    /// Whether the symbol is that of a constant outside any function.
    pub fn is_constant(&self, symbol: &[u8]) -> bool {
        let definers = self.definers(symbol);
        let is_constant = |it: &Entry| it.has(Flags::VARIABLE) && is_read_only(it);
        !definers.is_empty() && (definers.iter()).all(|it| is_constant(self.new.entry(it.0)))
    }

    /// Whether the plain compiler may emit this symbol though nothing uses it, or warn if nothing
    /// does.
    pub fn misses(&self, symbol: &[u8]) -> bool {
        let is_kept = |&DeclarationId(index): &DeclarationId| {
            let entry = self.new.entry(index);
            // In a system header, these get no warning, and GCC emits them all the same.
            let is_internal = entry.has(Flags::STATIC) && entry.parent == NONE
                || self.new.is_in_unnamed_namespace(entry);
            let is_emitted = is_internal
                && !self.new.options.clang
                && !entry.has(Flags::INLINE | Flags::CONSTANT);
            entry.must_be_used || entry.has(Flags::KEPT) || entry.has(Flags::SYSTEM) && is_emitted
        };
        let is_inside_another = symbol.starts_with(b"_ZZ") || symbol.contains(&b'.');
        // GCC puts a virtual table in a group even where this is the only unit that has it.
        let is_table = ["_ZTV", "_ZTI", "_ZTS", "_ZTT", "_ZTC"]
            .iter()
            .any(|it| symbol.starts_with_str(it));
        is_table
            && self
                .definers
                .keyed_classes
                .iter()
                .any(|it| symbol.contains_str(it))
            || self.instantiations_of(symbol).next().is_some()
            || !is_inside_another && self.definers(symbol).iter().any(is_kept)
    }
}
