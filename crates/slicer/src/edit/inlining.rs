//! The unchanged code that an edit concerns when the unit is optimised.
//!
//! An optimiser may copy a function into any code that reaches it, or rely on what its body does.
//! So this follows reach by name backwards from the changed code. An optimiser also believes that
//! it sees every use of an internal variable, so all users of such a variable are compiled together.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Language, Name, Names, Stub, Way};
use rustc_hash::{FxHashMap, FxHashSet};

use super::BaseSymbols;
use super::changes::Changes;
use super::linkage::{is_internal, is_marked_used, is_on_demand, is_read_only, may_initialise};
use super::symbols::SymbolPattern;
use crate::change::explain::{self, Change};
use crate::slice::Side;
use crate::unit::{Entry, Index, NONE, Unit};

/// An external function of up to so many bytes keeps its body, so that the patch can inline it.
const LONGEST_INLINED: usize = 240;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// It mentions this name, which leads to the changed code or to its state.
    Mentions(Name),
    /// It is an internal variable, or a function with one, that the compiled code uses.
    State,
}

#[derive(Default)]
pub struct Dependents {
    /// By index in the new text. The changed entries themselves are not among them.
    pub entries: BTreeMap<Index, Link>,
    /// Classes and variables that lead to the changed code, as may any instantiation for one.
    pub carriers: Vec<Name>,
    /// Exported variables that only hold an address. Their readers are no dependents, provided that
    /// the program can write to them.
    pub pointers: Vec<Index>,
    /// Internal functions that the base has in a form which any caller can use.
    pub address_taken: FxHashSet<Index>,
}

struct Search<'a> {
    unit: &'a Unit<'a>,
    names: &'a Names,
    changes: &'a Changes,
    /// Clang may have run the initialisers, and called through pointers in them.
    may_be_evaluated: bool,
    users: FxHashMap<Name, Vec<Index>>,
    followed: FxHashSet<Name>,
    pending: Vec<Index>,
    found: Dependents,
}

impl Dependents {
    pub fn of(
        &Side { unit, slice }: &Side,
        changes: &Changes,
        base: &BaseSymbols,
        names: &Names,
    ) -> Result<Self, Change> {
        let used = || (slice.reached()).filter(|&at| unit.entry(at).kind != Kind::Macro);
        let mut users: FxHashMap<Name, Vec<Index>> = FxHashMap::default();
        for index in used() {
            for name in unit.entry(index).mentioned_names() {
                users.entry(name).or_default().push(index);
            }
        }
        let is_taken = |&at: &Index| {
            let entry = unit.entry(at);
            can_be_declared(unit, entry) && {
                let pattern = SymbolPattern::of(unit, entry, names);
                (base.address_taken.iter()).any(|it| pattern.is_likely_own(it))
            }
        };
        let changed = changes.changed.keys().copied().filter(|&at| {
            slice.contains(at) && unit.entry(at).has(Flags::FUNCTION | Flags::VARIABLE)
        });
        let mut search = Search {
            unit,
            names,
            changes,
            may_be_evaluated: unit.options.clang
                && (unit.language == Language::Cxx && !base.runs_initialisers
                    || used().any(|at| is_constructor(unit.entry(at)))),
            users,
            followed: FxHashSet::default(),
            pending: changed.collect(),
            found: Self {
                address_taken: used().filter(is_taken).collect(),
                ..Self::default()
            },
        };
        let mut seen = FxHashSet::default();
        while let Some(index) = search.pending.pop() {
            search.follow_to_users(index)?;
            search.add_state(index, &mut seen);
        }
        search.check_variables()?;
        Ok(search.found)
    }

    /// Whether the compiler has to confirm that this variable's initialiser runs no code.
    pub fn must_be_constant(&self, unit: &Unit, index: Index, names: &Names) -> bool {
        let entry = unit.entry(index);
        // GCC 12 rejects `constinit` on these.
        let only_lists_functions = || {
            let is_function = |word| {
                let mut declared = names
                    .find(word)
                    .into_iter()
                    .flat_map(|it| unit.providers(it));
                declared.all(|it| unit.entry(it.0).has(Flags::FUNCTION))
            };
            let value = &entry.text()[entry.head().len()..];
            entry.head().contains_str("(*")
                && !entry.head().contains(&b'<')
                && !value.contains(&b'(')
                && words(value).all(is_function)
        };
        self.entries.contains_key(&index)
            && may_initialise(unit, entry)
            && (unit.options.clang || !only_lists_functions())
    }

    /// How a function that is no dependent goes into the reduced text. It keeps its body, and so
    /// can be inlined, unless the patch can call the base's.
    pub fn stub_of(&self, unit: &Unit, index: Index, has_all_bodies: bool) -> Stub {
        let entry = unit.entry(index);
        match entry.decl.body {
            _ if entry.has(Flags::INSTANTIATION) => entry.decl.stub,
            Some(body) if self.address_taken.contains(&index) && !has_all_bodies => {
                // Clang has no attribute that hides a body from the optimiser.
                match unit.options.clang {
                    true => Stub::Prototype(body),
                    false => Stub::OpaqueBody(body),
                }
            }
            _ if !entry.has(Flags::FUNCTION) || entry.has(Flags::ALWAYS_INLINE) => Stub::Keep,
            _ if is_on_demand(unit, entry) || is_internal(unit, entry) => Stub::Keep,
            _ if entry.text().len() <= LONGEST_INLINED && !has_static_local(entry) => Stub::Keep,
            _ => entry.decl.stub,
        }
    }
}

impl Search<'_> {
    fn add(&mut self, index: Index, link: Link) {
        let known = self.found.entries.get(&index).copied();
        let is_new = known.is_none_or(|it| it != Link::State && link == Link::State);
        if is_new && !self.changes.changed.contains_key(&index) {
            self.found.entries.insert(index, link);
            self.pending.push(index);
        }
    }

    fn follow_name(&mut self, name: Name) {
        if !self.followed.insert(name) {
            return;
        }
        for index in self.users.get(&name).cloned().unwrap_or_default() {
            let (entry, text) = (self.unit.entry(index), self.names.text(name));
            let only_declares_it = entry.decl.name == name
                && entry.has(Flags::FUNCTION | Flags::VARIABLE)
                && words(entry.text()).filter(|&it| it == text).count() == 1;
            if !only_declares_it {
                self.add(index, Link::Mentions(name));
            }
        }
    }

    fn follow_carrier(&mut self, name: Name) {
        if !self.found.carriers.contains(&name) {
            self.found.carriers.push(name);
        }
        self.follow_name(name);
    }

    fn follow_to_users(&mut self, index: Index) -> Result<(), Change> {
        let (unit, entry) = (self.unit, self.unit.entry(index));
        let unnamed = Flags::AMBIENT | Flags::UNPARSED | Flags::INSTANTIATION;
        let has_lambda = entry.has(Flags::VARIABLE) && entry.has(Flags::UNNAMED_TYPE);
        if entry.kind != Kind::Code
            || entry.has(unnamed | Flags::LIBRARY)
            || has_lambda
            || is_marked_used(unit, entry)
        {
            return Err(self.refusal(entry, "may hold a copy of the changed code"));
        }
        let provided = entry.provides().iter().filter(|it| it.1 != Way::MACRO);
        let provided: Vec<_> = provided.map(|it| it.0).collect();
        if !entry.has(Flags::FUNCTION | Flags::VARIABLE) || entry.has(Flags::DECLARES_TAG) {
            provided.iter().for_each(|&it| self.follow_carrier(it));
            if entry.parent != NONE && entry.has(Flags::FORCED) {
                self.add(entry.parent, Link::Mentions(entry.decl.name));
            }
            return Ok(());
        }
        let is_link = matches!(self.found.entries.get(&index), Some(&Link::Mentions(_)));
        if is_link && is_exported_pointer(unit, entry) && !self.may_be_evaluated {
            self.found.pointers.push(index);
            return Ok(());
        }
        // Code reaches a member only if it reaches both its class and its name, so either will do.
        let class = match entry.parent {
            NONE => unit.qualifying_class(entry),
            _ if entry.has(Flags::FOUND_OUTSIDE) => None,
            parent => unit.entry(parent).decl.name.some(),
        };
        let is_implicit = |it: &Name| it.is_operator() || unit.outline.implicit_names.contains(it);
        let is_unnamed = provided.is_empty()
            || provided.iter().any(is_implicit)
            || entry.decl.name == entry.decl.owner
            || entry.has(Flags::FORCED) && !entry.has(Flags::VIRTUAL);
        let is_common = || {
            let mut users = provided.iter().filter_map(|it| self.users.get(it));
            users.any(|all| all.iter().any(|&at| unit.is_standard(unit.entry(at))))
        };
        match class {
            Some(class) if is_unnamed || self.found.carriers.contains(&class) || is_common() => {
                self.follow_carrier(class);
            }
            None if is_unnamed => {
                return Err(self.refusal(entry, "may be inlined where it is not named"));
            }
            _ if entry.has(Flags::VARIABLE) => {
                provided.into_iter().for_each(|it| self.follow_carrier(it))
            }
            _ => provided.into_iter().for_each(|it| self.follow_name(it)),
        }
        Ok(())
    }

    /// A guess at the state that the patch will use. The objects then show whether it has more.
    fn add_state(&mut self, first: Index, seen: &mut FxHashSet<Name>) {
        let unit = self.unit;
        let is_near = |entry: &Entry| {
            let file = |it: &Entry| it.rows().next().map(|(file, _)| file.path_hash);
            unit.language == Language::C
                || entry.has(Flags::MAIN_FILE)
                || !entry.has(Flags::SYSTEM) && file(entry) == file(unit.entry(first))
        };
        let mut pending = Vec::from_iter(unit.entry(first).has(Flags::HAS_BODY).then_some(first));
        while let Some(index) = pending.pop() {
            let names = unit.entry(index).mentioned_names();
            let providers = (names.filter(|&it| seen.insert(it))).flat_map(|it| unit.providers(it));
            for index in providers.map(|it| it.0) {
                let entry = unit.entry(index);
                if entry.kind != Kind::Code
                    || !is_near(entry)
                    || self.found.stub_of(unit, index, false) != Stub::Keep
                {
                    continue;
                }
                let is_variable = entry.has(Flags::VARIABLE) && !is_read_only(entry);
                let is_static = entry.has(Flags::STATIC) || unit.is_in_unnamed_namespace(entry);
                match is_static && (is_variable || has_static_local(entry)) {
                    true => self.add(index, Link::State),
                    false => pending.push(index),
                }
            }
        }
    }

    /// The base's initialisers and destructors of variables stay, so they must not hold a copy.
    /// That an initialiser is constant is left to the compiler to confirm.
    fn check_variables(&self) -> Result<(), Change> {
        let entries = self.found.entries.keys().map(|&at| self.unit.entry(at));
        let mut variables = entries.filter(|it| it.has(Flags::VARIABLE));
        let may_run_code = |entry: &&Entry| {
            let is_followed = |word| {
                let name = self.names.find(word);
                name.is_some_and(|it| it != entry.decl.name && self.followed.contains(&it))
            };
            let has = |word: &str| words(entry.head()).any(|it| it == word.as_bytes());
            let is_defined_for_each_use = entry.has(Flags::TEMPLATED) || entry.parent != NONE;
            self.unit.language == Language::Cxx
                && !has("constexpr")
                && (is_defined_for_each_use
                    || may_initialise(self.unit, entry)
                        && (has("auto") || words(entry.head()).any(is_followed))
                    || !may_initialise(self.unit, entry) && entry.decl.body.is_some())
        };
        match variables.find(may_run_code) {
            Some(entry) => {
                Err(self.refusal(entry, "may run the changed code as it is initialised"))
            }
            None => Ok(()),
        }
    }

    fn refusal(&self, entry: &Entry, why: &str) -> Change {
        format!("{} {why}", explain::label(entry, self.names)).into()
    }
}

/// An ordinary internal function, whose body can be left out.
fn can_be_declared(unit: &Unit, entry: &Entry) -> bool {
    let tied = Flags::INLINE | Flags::QUALIFIED | Flags::TEMPLATED | Flags::ALWAYS_INLINE;
    entry.has(Flags::HAS_BODY)
        && entry.has(Flags::FUNCTION)
        && !entry.has(tied)
        && entry.parent == NONE
        && entry.decl.stub != Stub::Keep
        && is_internal(unit, entry)
}

fn is_constructor(entry: &Entry) -> bool {
    entry.has(Flags::KEPT) && entry.head().contains_str("constructor")
}

fn is_exported_pointer(unit: &Unit, entry: &Entry) -> bool {
    entry.has(Flags::VARIABLE)
        && entry.has(Flags::ROOT)
        && entry.decl.body.is_some()
        && !is_internal(unit, entry)
        && !is_read_only(entry)
}

pub fn has_static_local(entry: &Entry) -> bool {
    let mut body = words(&entry.text()[entry.head().len()..]);
    entry.has(Flags::FUNCTION) && body.any(|it| matches!(it, b"static" | b"thread_local"))
}
