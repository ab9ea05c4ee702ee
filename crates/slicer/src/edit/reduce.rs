//! Chooses what goes into the reduced text: the functions to compile, and the declarations that
//! they reach by name. Ordinary callees are stubs, and templates keep their bodies.

use bstr::ByteSlice;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Language, Name, Stub, Tokens};
use rustc_hash::FxHashSet;

use super::extent::NEW;
use super::mentions::is_self_starting;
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
        let mut is_whole = is_seed.clone();
        self.add_new_callees(&mut is_whole, &presence);
        let stub = |(entry, &is_whole): (&Entry, &bool)| match is_whole {
            true => Stub::Keep,
            false => stub_of(unit, entry, selection.has_all_bodies),
        };
        let stubs: Vec<_> = unit.entries.iter().zip(&is_whole).map(stub).collect();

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
        if let Some(entry) = context
            .reached()
            .map(|at| unit.entry(at))
            .find(|it| is_self_starting(unit, it))
        {
            return Err(format!(
                "{} is emitted whenever it is instantiated",
                explain::label(entry, names)
            )
            .into());
        }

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
            if is_wanted && !may_be_unused {
                let head = Tokens::new(entry.head(), unit.language).map_err(|it| it.to_string())?;
                marks.used.insert(
                    index,
                    entry.decl.span.start + head.place_for_attribute() as u32,
                );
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

    /// Gives bodies to the functions that the edit may be the first to call.
    fn add_new_callees(&self, is_whole: &mut [bool], presence: &dyn Fn(&Entry) -> Presence) {
        let unit = &self.new;
        let mut seen: FxHashSet<Name> = self.mentions.gained.iter().copied().collect();
        let mut names = self.mentions.gained.clone();
        // A name does not tell which operator is meant, nor which overload the object has.
        if self
            .changes
            .changed
            .values()
            .any(|it| it.why.is_rewritten())
        {
            for (index, entry) in unit
                .entries
                .iter()
                .enumerate()
                .filter(|it| self.is_used[it.0])
            {
                is_whole[index] |= entry.has(Flags::FUNCTION)
                    && is_on_demand(unit, entry)
                    && entry.provides().iter().any(|it| it.0.is_operator());
            }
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

pub fn may_initialise(unit: &Unit, entry: &Entry) -> bool {
    let is_variable = entry.has(Flags::VARIABLE) && entry.has(Flags::ROOT | Flags::CONSTANT)
        || entry.has(Flags::MAY_BE_VARIABLE) && !entry.has(Flags::SYSTEM);
    let is_constructor = entry.has(Flags::KEPT) && entry.has(Flags::FUNCTION);
    unit.language == Language::Cxx
        && entry.parent == NONE
        && !entry.has(Flags::TEMPLATED | Flags::INSTANTIATION)
        && (is_constructor || is_variable && !words(entry.head()).any(|it| it == b"constexpr"))
        || entry.is_root && entry.has(Flags::INSTANTIATION)
        || entry.has(Flags::KEPT) && entry.has(Flags::FUNCTION) && !entry.has(Flags::TEMPLATED)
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

/// Whether the compiler may emit the function only if it is used.
fn is_on_demand(unit: &Unit, entry: &Entry) -> bool {
    !entry.has(Flags::ROOT)
        || unit.options.clang && is_internal(unit, entry)
        || entry.has(Flags::INLINE)
}

fn is_internal(unit: &Unit, entry: &Entry) -> bool {
    entry.must_be_used || entry.has(Flags::STATIC) || unit.is_in_unnamed_namespace(entry)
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
