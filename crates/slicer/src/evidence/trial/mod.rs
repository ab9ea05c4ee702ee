//! A trial is the changed code and its dependents, with all that this unit declares for them and
//! nothing else. Compiling it shows that they are valid here and emit nothing by themselves.

mod injection;
mod text;

use std::hash::Hash;
use std::mem::discriminant;
use std::ops::RangeInclusive;

use bstr::ByteSlice;
use recut_budget::spend;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Language, Name, Outline, Stub, Way, mix};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::Xxh3Default;

use self::text::Style;
use crate::Options;
use crate::evidence::applied::Applied;
use crate::evidence::private_fields;
use crate::slice::reach::{Depth, Reach};
use crate::unit::{Entry, GLOBAL, Index, NONE, Unit, digest};

pub struct Trial {
    /// The same for every unit in which the trial would be the same.
    pub key: u128,
    /// The files that its declarations are in.
    pub files: Vec<Vec<u8>>,
    /// Those of the files in which the changed code may cause or prevent a diagnostic.
    pub concerned_files: Vec<Vec<u8>>,
    /// The lines of the changed code and its dependents, in any file.
    pub changed_lines: Vec<RangeInclusive<u32>>,
    /// Something in it that the compiler warns about unless the unit uses it.
    pub(crate) must_be_used: Option<Index>,
    pub(crate) applied: Applied,
    /// The class templates that the changed code may instantiate.
    pub(crate) class_templates: FxHashSet<Name>,
    outline: Outline,
    options: Options,
    /// For each declaration of the outline, how it is kept.
    kept: Vec<Stub>,
    /// See [`Trial::unsuppressed`].
    unsuppressed: FxHashSet<Index>,
    /// See [`injection`].
    asserted: FxHashSet<Index>,
    /// For each declaration or namespace at global scope, whether changed code is in it.
    blocks: FxHashMap<Index, bool>,
    marks: Marks,
}

/// What is added to declarations when functions are compiled from reduced text.
#[derive(Default)]
pub(crate) struct Marks {
    /// An attribute or keyword, and where it goes.
    pub specifiers: FxHashMap<Index, (u32, &'static str)>,
    /// Declarations of internal functions that have lost their bodies.
    pub undefined: FxHashSet<Index>,
    /// These get no warning that only the reduction or the preprocessor would cause.
    pub silenced: FxHashSet<Index>,
    /// These are not written as a system header's, since they may only come from one's macro.
    pub exposed: FxHashSet<Index>,
    /// The line and the file of the unit's last token, where GCC's debug info has the initialisers.
    pub end: Option<(u32, Vec<u8>)>,
    /// The header that names the compile unit, if the text has no code of the source.
    pub header: Option<Vec<u8>>,
}

impl Trial {
    /// What diagnostics call the file that all of a trial's code is in.
    pub const FILE_NAME: &str = "unused.h";

    /// `None` if nothing but macros is affected.
    pub(crate) fn of(unit: &Unit, affected: &[bool]) -> Option<Self> {
        let is_seed =
            |index: Index| affected[index as usize] && unit.entry(index).kind != Kind::Macro;
        unit.indices().find(|&index| is_seed(index))?;
        let whole = with_named_definitions(unit, affected);
        let mut context = Reach::new(unit, Depth::Stubbed(&whole));
        context.add_all(is_seed);
        let own_files = has_no_classes(unit, &context).then(|| files(unit, context.reached()));
        context.add_implicit_names();
        // In C, what follows all of this cannot change how it is read.
        let end = match unit.language {
            Language::C => context.reached().last().unwrap_or(0),
            Language::Cxx => NONE,
        };
        context.add_all(|index| index < end && unit.entry(index).has(Flags::AMBIENT));
        let mut trial = Self::keeping(unit, &context);
        trial.must_be_used = (context.reached())
            .filter(|&at| unit.entry(at).must_be_used)
            .find(|&at| may_use(unit, at, is_seed));
        trial.concerned_files = own_files.unwrap_or_else(|| trial.files.clone());
        let seeds = unit.indices().filter(|&index| is_seed(index));
        trial.changed_lines = seeds.map(|at| unit.entry(at).lines()).collect();
        trial.applied = Applied::by(unit, context.reached(), affected);
        trial.class_templates = (context.reached().map(|index| unit.entry(index)))
            .filter(|entry| entry.has(Flags::TEMPLATED) && entry.has(Flags::DECLARES_TAG))
            .map(|entry| entry.decl.name)
            .collect();
        trial.asserted = injection::asserted(unit, &context);
        if !trial.asserted.is_empty() {
            trial.blocks = blocks(unit, &context, is_seed);
            let seeds = unit.indices().filter(|&index| is_seed(index));
            trial.key = digest(seeds.map(|index| unit.entry(index).id).chain([trial.key]));
        }
        Some(trial)
    }

    /// Prepares the trial of the old text. Some warnings are given only at the first use of
    /// something. If a system header or a pragma suppressed the warning there, and the edit removes
    /// that use, the next use gets the warning. So this trial makes those warnings errors, to show
    /// whether the old code had such a use.
    pub(crate) fn unsuppressed(mut self, unit: &Unit, affected: &[bool]) -> Self {
        let may_have_first_use = |&(index, entry): &(Index, &Entry)| match affected[index as usize]
        {
            true => entry.rows().any(|(_, row)| row.system) || unit.has_own_warnings(entry),
            // The affected code may instantiate it.
            false => {
                self.kept[index as usize] == Stub::Keep
                    && entry.has(Flags::TEMPLATED)
                    && !entry.has(Flags::SYSTEM)
                    && unit.has_own_warnings(entry)
            }
        };
        self.unsuppressed = (unit.indices().zip(&unit.entries))
            .filter(|(_, entry)| entry.kind == Kind::Code)
            .filter(may_have_first_use)
            .map(|(index, _)| index)
            .collect();
        let ids = self.unsuppressed.iter().map(|&index| unit.entry(index).id);
        self.key = ids.fold(self.key, |key, id| key.wrapping_add(mix(id, 1)));
        self
    }

    pub(crate) fn keeping(unit: &Unit, context: &Reach) -> Self {
        let kept: Vec<Stub> = unit
            .indices()
            .map(|index| match unit.entry(index).kind {
                Kind::Open | Kind::Close | Kind::Pragma(_) => Stub::Keep,
                Kind::Code if context.contains(index) => context.stub_of(index),
                // A member's signature is written only if its class is.
                _ => (unit.entry(index).decl.signature_end).map_or(Stub::Omit, Stub::Prototype),
            })
            .collect();
        // An explicit instantiation is not written, but it belongs in the key, because it prevents
        // some warnings in a real compile.
        let entries = || {
            context.reached().filter(|&index| {
                kept[index as usize] != Stub::Omit || unit.entry(index).has(Flags::INSTANTIATION)
            })
        };
        Self {
            key: digest(
                entries()
                    .map(|at| mix(unit.entry(at).id, (kept[at as usize] == Stub::Keep).into()))
                    .chain([unit.final_pragmas]),
            ),
            files: files(unit, entries()),
            concerned_files: Vec::new(),
            changed_lines: Vec::new(),
            must_be_used: None,
            applied: Applied::default(),
            class_templates: FxHashSet::default(),
            unsuppressed: FxHashSet::default(),
            asserted: FxHashSet::default(),
            blocks: FxHashMap::default(),
            marks: Marks::default(),
            outline: unit.outline.clone(),
            options: unit.options,
            kept,
        }
    }

    pub(crate) fn has(&self, index: Index) -> bool {
        self.kept[index as usize] != Stub::Omit
    }

    /// Preprocessed text, for `-x cpp-output` or `-x c++-cpp-output`.
    pub fn text(&self) -> Vec<u8> {
        text::write(self, Style::Trial)
    }

    pub(crate) fn text_in_own_files(&self) -> Vec<u8> {
        text::write(self, Style::Slice)
    }

    /// Reduced text whose object is to be used. `is_changed` says which entries may be the first to
    /// instantiate something.
    pub(crate) fn of_functions(
        unit: &Unit,
        context: &Reach,
        (is_changed, is_nearby): (impl Fn(Index) -> bool, &[bool]),
        marks: Marks,
    ) -> Self {
        let mut trial = Self::keeping(unit, context);
        trial.marks = marks;
        if unit.indices().any(&is_changed) {
            trial.asserted = injection::clashing(unit, context, is_nearby);
            trial.blocks = blocks(unit, context, is_changed);
            trial.blocks.retain(|_, _| !trial.asserted.is_empty());
        }
        trial
    }

    /// Equal for two units whose reduced texts have the same code on the same lines. The texts
    /// themselves also have all of a unit's namespaces and pragmas.
    pub(crate) fn key_of_functions(&self, unit: &Unit, context: &Reach) -> u128 {
        let mut hasher = Xxh3Default::new();
        (self.key, &self.marks.header).hash(&mut hasher);
        for index in context.reached() {
            let entry = unit.entry(index);
            let place = entry
                .rows()
                .next()
                .map(|(file, row)| (file.path_hash, row.line, row.system));
            let offset = |&(at, text): &(u32, _)| (at - entry.decl.span.start, text);
            let marks = (
                self.marks.specifiers.get(&index).map(offset),
                self.marks.silenced.contains(&index),
                self.marks.exposed.contains(&index),
                self.asserted.contains(&index),
                discriminant(&self.kept[index as usize]),
            );
            (entry.text(), place, marks).hash(&mut hasher);
        }
        let mut blocks = Vec::from_iter(&self.blocks);
        blocks.sort_unstable();
        blocks.iter().for_each(|it| it.1.hash(&mut hasher));
        hasher.digest128()
    }

    pub(crate) fn text_of_functions(&self) -> Vec<u8> {
        text::write(self, Style::Functions)
    }
}

fn files(unit: &Unit, entries: impl Iterator<Item = Index>) -> Vec<Vec<u8>> {
    let mut segments: Vec<_> = entries.map(|index| unit.entry(index).segment).collect();
    segments.dedup_by(|next, last| std::ptr::eq(*next, *last));
    let files = segments.iter().flat_map(|segment| &segment.files);
    let paths: FxHashMap<u64, &[u8]> = files.map(|file| (file.path_hash, &*file.path)).collect();
    paths.into_values().map(Vec::from).collect()
}

/// Code that has only built-in types calls nothing without naming it, and instantiates nothing.
fn has_no_classes(unit: &Unit, code: &Reach) -> bool {
    let types = Flags::DECLARES_TAG | Flags::ALIAS | Flags::TEMPLATED | Flags::UNNAMED_TYPE;
    let brings_one_in = |word: &[u8]| {
        matches!(
            word,
            b"new"
                | b"delete"
                | b"typeid"
                | b"auto"
                | b"throw"
                | b"struct"
                | b"class"
                | b"union"
                | b"enum"
        )
    };
    // A literal's suffix calls an operator.
    let has_suffix = |text: &[u8]| {
        let mut pairs = text.windows(2);
        pairs.any(|it| {
            matches!(
                it,
                [
                    b'0'..=b'9' | b'.' | b'"' | b'\'',
                    b'_' | b'a'..=b'z' | b'A'..=b'Z',
                ]
            )
        })
    };
    let is_unread = |entry: &Entry| entry.has(Flags::UNPARSED) && !entry.has(Flags::SYSTEM);
    !unit.entries.iter().any(is_unread)
        && code.reached().map(|index| unit.entry(index)).all(|entry| {
            let text = entry.text();
            !entry.has(types)
                && !words(text).any(brings_one_in)
                && !has_suffix(text)
                && !text.contains_str("<=>")
        })
}

/// The entries that the trial keeps whole: the affected ones, the variables and non-inline
/// functions that those name, and the constructors that Clang checks a `delete` against. A stub of
/// these may lack the value or body on which a warning depends.
fn with_named_definitions(unit: &Unit, affected: &[bool]) -> Vec<bool> {
    let code = unit.entries.iter().zip(affected).filter(|it| *it.1);
    let deletes = unit.options.clang && code.clone().any(|it| it.0.has(Flags::DELETES));
    let named = code.flat_map(|(entry, _)| entry.mentioned_names());
    let mut whole = affected.to_vec();
    for name in named.collect::<FxHashSet<_>>() {
        for (index, _) in unit.providers(name) {
            let entry = unit.entry(index);
            let is_definition = entry.has(Flags::ROOT) && entry.has(Flags::HAS_BODY);
            whole[index as usize] |= is_definition || entry.has(Flags::VARIABLE);
        }
    }
    for (entry, is_whole) in unit.entries.iter().zip(&mut whole).filter(|_| deletes) {
        *is_whole |= entry.has(Flags::FUNCTION) && entry.decl.name == entry.decl.owner;
    }
    whole
}

/// Whether the changed code can be a use of this entry of its trial. In C++, a template or an
/// operator can lead to any. C has to name it, after its first declaration.
fn may_use(unit: &Unit, used: Index, is_seed: impl Fn(Index) -> bool) -> bool {
    let entry = unit.entry(used);
    if entry.has(Flags::UNPARSED) {
        return true;
    }
    if entry.has(Flags::FIELD_USED_BY_TEMPLATE) && !entry.has(Flags::MAIN_FILE) {
        return !private_fields::lacks_a_definition(unit, used);
    }
    let declared = entry.provides();
    let names_it = |index: Index| {
        let mut named = unit.entry(index).mentioned_names();
        named.any(|name| declared.contains(&(name, Way::NAME)))
    };
    spend(unit.entries.len());
    let first = unit
        .providers(entry.decl.name)
        .last()
        .map_or(used, |it| it.0);
    unit.language == Language::Cxx
        || (first..unit.indices().end).any(|index| is_seed(index) && names_it(index))
}

fn blocks(unit: &Unit, context: &Reach, is_seed: impl Fn(Index) -> bool) -> FxHashMap<Index, bool> {
    let mut blocks = FxHashMap::default();
    let (mut block, mut end) = (0, 0);
    for (index, entry) in unit.indices().zip(&unit.entries) {
        if entry.scope == GLOBAL && index >= end {
            (block, end) = (index, unit.end_of(index));
        }
        if entry.kind == Kind::Code && context.contains(index) {
            *blocks.entry(block).or_default() |= is_seed(index);
        }
    }
    blocks
}
