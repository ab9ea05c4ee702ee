//! Chooses what goes into the reduced text: the functions to compile, and the declarations that
//! they reach by name. Ordinary callees are stubs, and templates keep their bodies.

use bstr::ByteSlice;
use recut_syntax::{Flags, Kind, Language, Name, Stub, Tokens};
use rustc_hash::FxHashSet;

use super::changes::Changed;
use super::extent::NEW;
use super::linkage::{is_internal, is_on_demand, may_initialise};
use super::symbols::SymbolPattern;
use super::{DeclarationId, Edit};
use crate::change::explain::{self, Change};
use crate::evidence::trial::{Marks, Trial};
use crate::slice::reach::{Depth, Reach};
use crate::unit::{Entry, Index, NONE, Unit};

/// How far newly called functions are followed to guess which bodies the old object lacks.
const STEPS_FROM_NEW_CALLS: usize = 4;

/// What to compile besides the changed code.
#[derive(Default)]
pub struct Selection {
    /// These are compiled even if nothing in the reduced text uses them.
    pub emitted: FxHashSet<DeclarationId>,
    /// Every variable that may have an initialiser.
    pub has_initialisers: bool,
    /// No inline or internal function is a stub.
    pub has_all_bodies: bool,
}

/// What the old object has of a declaration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Absent,
    Unreferenced,
    Referenced,
}

pub struct Reduced {
    /// For `-x cpp-output` or `-x c++-cpp-output`.
    pub text: Vec<u8>,
    /// Set if it has only code from headers. Units with the same key can share the patch.
    pub key: Option<u128>,
    stubs: Vec<Stub>,
}

impl Reduced {
    /// The function that a stub calls.
    pub const STUB_SYMBOL: &[u8] = b"recut_stub";

    pub fn has_body_of(&self, DeclarationId(index): DeclarationId) -> bool {
        self.stubs[index as usize] == Stub::Keep
    }
}

impl Edit<'_> {
    pub fn reduce(
        &self,
        selection: &Selection,
        presence: &dyn Fn(&SymbolPattern) -> Presence,
    ) -> Result<Reduced, Change> {
        let (unit, names) = (&self.new, &*self.slicer.names());
        let presence = |entry: &Entry| presence(&SymbolPattern::of(unit, entry, names));
        let mut is_seed = self.extent.is_checked[NEW].clone();
        selection
            .emitted
            .iter()
            .for_each(|it| is_seed[it.0 as usize] = true);
        let watched = self.watched(&presence, &mut is_seed, names)?;
        for (entry, is_seed) in unit.entries.iter().zip(&mut is_seed) {
            *is_seed |= selection.has_initialisers && may_initialise(unit, entry);
        }
        // A function of a header that is not internal may run in any unit's copy.
        let is_own =
            |&at: &Index| unit.entry(at).has(Flags::MAIN_FILE) || is_internal(unit, unit.entry(at));
        let mut seeds = unit
            .indices()
            .filter(|&at| is_seed[at as usize] && unit.entry(at).kind == Kind::Code);
        let first_seed = seeds.clone().next();
        let shows_source = unit.options.debug_info && seeds.any(|at| is_own(&at));
        // A debugger looks for a static variable in the function's own unit, and then in any.
        let is_shown = |&at: &Index| {
            let entry = unit.entry(at);
            shows_source && is_simple_static(unit, entry) && presence(entry) != Presence::Absent
        };
        let shown: FxHashSet<_> = unit.indices().filter(is_shown).collect();
        shown.iter().for_each(|&at| is_seed[at as usize] = true);
        let dependents = &self.dependents.entries;
        let variables = dependents
            .keys()
            .filter(|&&at| unit.entry(at).has(Flags::VARIABLE));
        variables.for_each(|&at| is_seed[at as usize] = true);
        let stubs = self.stubs(is_seed.clone(), selection, &presence);

        let mut context = Reach::new(unit, Depth::Given(&stubs));
        context.add_all(|index| {
            let entry = unit.entry(index);
            let acts_unnamed = entry.is_root
                && (entry.has(Flags::LIBRARY)
                    || !entry.has(Flags::FUNCTION | Flags::VARIABLE | Flags::INSTANTIATION));
            // A debugger looks names up through those of the function's own compile.
            let is_using = entry.has(Flags::MAIN_FILE)
                && entry.parent == NONE
                && entry.text().starts_with(b"using ")
                && !entry.has(Flags::ALIAS);
            entry.kind != Kind::Macro
                && (is_using && shows_source
                    || is_seed[index as usize]
                    || acts_unnamed
                    || entry.has(Flags::AMBIENT))
        });
        context.add_implicit_names();
        self.check_context(&context, names)?;

        let is_of_source =
            |at| unit.entry(at).kind == Kind::Code && unit.entry(at).has(Flags::MAIN_FILE);
        let has_source =
            shows_source || selection.has_initialisers || context.reached().any(is_of_source);
        let first_row = first_seed
            .filter(|_| !has_source)
            .and_then(|at| unit.entry(at).rows().next());
        let mut marks = Marks {
            header: first_row.map(|(file, _)| file.path.to_vec()),
            end: last_token(unit).filter(|_| selection.has_initialisers),
            ..Marks::default()
        };
        for index in context.reached() {
            let entry = unit.entry(index);
            let is_emitted = selection.emitted.contains(&DeclarationId(index));
            // The attribute would hide that it is unused. All its users are in the text anyway.
            let may_be_unused = watched.contains(&index)
                || entry.must_be_used && self.changes.is_followed[entry.decl.name.index()];
            let is_wanted =
                is_emitted && entry.has(Flags::HAS_BODY) && !entry.has(Flags::TEMPLATED)
                    || shown.contains(&index) && !self.changes.changed.contains_key(&index);
            let stub = stubs[index as usize];
            let is_hidden =
                unit.options.optimises && entry.has(Flags::FUNCTION) && stub != Stub::Keep;
            let specifier = match (is_wanted, may_be_unused) {
                // Without the attribute, the optimiser may change how it is called.
                (true, true)
                    if unit.options.optimises && is_emitted && is_internal(unit, entry) =>
                {
                    let label = explain::label(entry, names);
                    return Err(format!("{label} may have lost its last use").into());
                }
                _ if self.dependents.must_be_constant(unit, index, names) => {
                    Some(match unit.options.clang {
                        true => "__attribute__((__require_constant_initialization__))",
                        false => "__constinit",
                    })
                }
                (true, false) => Some("__attribute__((__used__))"),
                _ if is_hidden && matches!(stub, Stub::OpaqueBody(_)) => {
                    Some("__attribute__((__noipa__))")
                }
                _ => None,
            };
            if let Some(specifier) = specifier {
                let head = Tokens::new(entry.head(), unit.language).map_err(|it| it.to_string())?;
                let at = entry.decl.span.start + head.place_for_attribute() as u32;
                marks.specifiers.insert(index, (at, specifier));
            }
            if is_hidden && unit.options.clang && is_internal(unit, entry) {
                (marks.undefined).extend(unit.providers(entry.decl.name).map(|it| it.0));
            }
            let may_seem_unused = match entry.parent {
                NONE if entry.has(Flags::FUNCTION | Flags::VARIABLE) => {
                    !entry.has(Flags::TEMPLATED)
                        && (entry.must_be_used
                            || entry.has(Flags::STATIC | Flags::CONSTANT)
                            || unit.is_in_unnamed_namespace(entry))
                }
                _ => entry.must_be_used || entry.has(Flags::PRIVATE_FIELDS) && unit.options.clang,
            };
            let has_fall_through = || {
                entry.has(Flags::FUNCTION)
                    && stubs[index as usize] == Stub::Keep
                    && entry.text().contains_str("case ")
                    && !entry.has(Flags::TEMPLATED)
                    && presence(entry) != Presence::Absent
            };
            let is_judged = watched.contains(&index)
                || (self.changes.changed.get(&index)).is_some_and(|it| it.why.is_rewritten());
            if entry.has(Flags::SYSTEM)
                && self
                    .changes
                    .changed
                    .get(&index)
                    .is_some_and(|it| it.why.is_rewritten())
            {
                marks.exposed.insert(index);
            }
            if !entry.has(Flags::SYSTEM) && !is_judged && (may_seem_unused || has_fall_through()) {
                marks.silenced.insert(index);
            }
        }
        let is_new = |index: Index| self.extent.is_rewritten[NEW][index as usize];
        let trial = Trial::of_functions(unit, &context, (is_new, &self.is_nearby), marks);
        let kept = |index| {
            if context.contains(index) {
                stubs[index as usize]
            } else {
                Stub::Omit
            }
        };
        Ok(Reduced {
            text: trial.text_of_functions(),
            key: first_row.map(|_| trial.key_of_functions(unit, &context)),
            stubs: unit.indices().map(kept).collect(),
        })
    }

    /// By entry. The seeds are `is_whole`.
    fn stubs(
        &self,
        mut is_whole: Vec<bool>,
        selection: &Selection,
        presence: &dyn Fn(&Entry) -> Presence,
    ) -> Vec<Stub> {
        let (unit, dependents) = (&self.new, &self.dependents);
        match unit.options.optimises {
            true => (dependents.entries.keys()).for_each(|&at| is_whole[at as usize] = true),
            false => self.add_new_callees(&mut is_whole, presence),
        }
        let stub = |(index, is_whole)| match is_whole {
            true => Stub::Keep,
            false if unit.options.optimises => {
                dependents.stub_of(unit, index, selection.has_all_bodies)
            }
            false => stub_of(unit, unit.entry(index), selection.has_all_bodies),
        };
        unit.indices().zip(is_whole).map(stub).collect()
    }

    /// Gives bodies to the functions that the edit may be the first to call.
    fn add_new_callees(&self, is_whole: &mut [bool], presence: &dyn Fn(&Entry) -> Presence) {
        let unit = &self.new;
        let is_emitted = |(&index, changed): (&Index, &Changed)| {
            let entry = unit.entry(index);
            changed.why.is_rewritten()
                && self.is_used[index as usize]
                && (entry.is_root || presence(entry) != Presence::Absent)
        };
        if !self.changes.changed.iter().any(is_emitted) {
            return;
        }
        let mut seen: FxHashSet<Name> = self.mentions.gained.iter().copied().collect();
        let mut names = self.mentions.gained.clone();
        // A name does not tell which operator is meant, nor which overload the object has.
        let entries = unit.entries.iter().enumerate();
        for (index, entry) in entries.filter(|it| self.is_used[it.0]) {
            is_whole[index] |= entry.has(Flags::FUNCTION)
                && is_on_demand(unit, entry)
                && entry.provides().iter().any(|it| it.0.is_operator());
        }
        for step in 0..STEPS_FROM_NEW_CALLS {
            let declared = names
                .drain(..)
                .flat_map(|name| unit.providers(name))
                .map(|it| it.0);
            let with_members = declared.flat_map(|index| {
                let is_unnamed = |&member: &Index| {
                    let member = unit.entry(member);
                    member.has(Flags::FORCED)
                        || member.provides().iter().any(|it| it.0.is_operator())
                };
                unit.members(index).filter(is_unnamed).chain([index])
            });
            let mut next = Vec::new();
            for index in with_members.filter(|&at| self.is_used[at as usize]) {
                let entry = unit.entry(index);
                let is_stub = entry.decl.stub != Stub::Keep;
                if entry.has(Flags::FUNCTION)
                    && is_stub
                    && (!is_on_demand(unit, entry)
                        || step > 0 && presence(entry) != Presence::Absent)
                {
                    continue;
                }
                is_whole[index as usize] |= entry.has(Flags::FUNCTION);
                if !entry.has(Flags::SYSTEM) || is_stub {
                    next.extend(entry.mentioned_names().filter(|&name| seen.insert(name)));
                }
            }
            names = next;
        }
    }
}

fn last_token(unit: &Unit) -> Option<(u32, Vec<u8>)> {
    let is_code = |it: &&Entry| matches!(it.kind, Kind::Code | Kind::Close) && it.parent == NONE;
    let (file, row) = unit.entries.iter().rfind(is_code)?.rows().last()?;
    (unit.language == Language::Cxx).then(|| (row.line, file.path.to_vec()))
}

/// An internal variable of the source that is quick to compile.
fn is_simple_static(unit: &Unit, entry: &Entry) -> bool {
    const LONGEST: usize = 1024;
    entry.has(Flags::VARIABLE)
        && entry.has(Flags::MAIN_FILE)
        && (entry.has(Flags::CONSTANT) || is_internal(unit, entry))
        && entry.parent == NONE
        && !entry
            .has(Flags::TEMPLATED | Flags::UNNAMED_TYPE | Flags::QUALIFIED | Flags::DECLARES_TAG)
        && entry.text().len() <= LONGEST
}

/// Unlike in a trial, a stub has to have the symbol and the linkage of the real definition.
fn stub_of(unit: &Unit, entry: &Entry, has_all_bodies: bool) -> Stub {
    let is_constructor = entry.decl.name == entry.decl.owner && !entry.head().contains(&b'~');
    let opaque = entry
        .decl
        .body
        .filter(|_| !is_constructor)
        .map(Stub::OpaqueBody);
    match entry.decl.stub {
        stub if entry.has(Flags::INSTANTIATION) => stub,
        _ if !entry.has(Flags::FUNCTION) || entry.has(Flags::ALWAYS_INLINE) => Stub::Keep,
        _ if has_all_bodies && is_on_demand(unit, entry) => Stub::Keep,
        // Clang calls another variant of an inline constructor if it has the body.
        _ if is_constructor && unit.options.clang && is_on_demand(unit, entry) => Stub::Keep,
        stub @ (Stub::Keep | Stub::OpaqueBody(_)) => stub,
        stub if !is_internal(unit, entry) && (entry.has(Flags::QUALIFIED) || is_constructor) => {
            stub
        }
        _ => opaque.unwrap_or(Stub::Keep),
    }
}
