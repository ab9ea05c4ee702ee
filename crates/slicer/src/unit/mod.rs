//! An outline's declarations placed in their scopes, and indexed by the names they provide.

mod linkage;

use std::ops::{Range, RangeInclusive};

use bstr::ByteSlice;
use recut_budget::spend;
use recut_syntax::scan::words;
use recut_syntax::{
    DEEPEST_NESTING, Decl, Effect, Facts, File, Flags, Kind, Language, Mention, NO_PARENT, Name,
    NameFilter, Outline, Row, Segment, Stack, Way, mix, part,
};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::unit::linkage::Linkage;
use crate::{Error, Options};

pub type Index = u32;
pub const NONE: Index = Index::MAX;
/// The steps of the budget that one read costs if it is likely to miss the processor's cache.
pub const SCATTERED_READ: usize = 8;

pub fn digest(values: impl IntoIterator<Item = u128>) -> u128 {
    let mut hasher = Xxh3Default::new();
    values
        .into_iter()
        .for_each(|value| hasher.update(&value.to_le_bytes()));
    hasher.digest128()
}

pub struct Entry<'a> {
    pub segment: &'a Segment,
    pub decl: &'a Decl,
    /// Copied from the declaration, so that a pass over all entries stays in the cache.
    pub kind: Kind,
    flags: Flags,
    pub names: NameFilter,
    /// Its hash, with its scope and the pragmas in force.
    pub id: u128,
    /// The hash of that scope and those pragmas alone.
    pub surroundings: u64,
    pub scope: u32,
    pub parent: Index,
    pub members_end: Index,
    pub is_root: bool,
    /// The compiler warns if nothing uses it.
    pub must_be_used: bool,
    /// The hash of the diagnostic pragmas in force.
    pub warnings: u32,
    /// The end of a scope, or a plain start of one that was opened before.
    pub is_punctuation: bool,
}

impl<'a> Entry<'a> {
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn mentions(&self) -> &'a [Mention] {
        spend(self.decl.mentions.len());
        part(&self.segment.mentions, &self.decl.mentions)
    }

    /// Without those of the part that a stub leaves out.
    pub fn head_mentions(&self) -> &'a [Mention] {
        let head = self.decl.mentions.start..self.decl.tail_mentions;
        spend(head.len());
        part(&self.segment.mentions, &head)
    }

    /// The names that its code mentions, without the words that can only be macros.
    pub fn mentioned_names(&self) -> impl Iterator<Item = Name> + use<'a> {
        names_in(self.mentions())
    }

    /// The same, without the part that a stub leaves out.
    pub fn mentioned_names_in_head(&self) -> impl Iterator<Item = Name> + use<'a> {
        names_in(self.head_mentions())
    }

    pub fn rows(&self) -> impl Iterator<Item = (&'a File, &'a Row)> + use<'a> {
        let segment = self.segment;
        part(&segment.rows, &self.decl.rows)
            .iter()
            .map(|row| (&segment.files[row.file as usize], row))
    }

    /// From its first line to its last, if all are in one file. Otherwise any line.
    pub fn lines(&self) -> RangeInclusive<u32> {
        let file = self.rows().next().map(|it| it.0.path_hash);
        let first = self.rows().map(|it| it.1.line).min();
        let last = self.rows().map(|it| it.1.last_line).max();
        match first.zip(last) {
            Some((first, last)) if self.rows().all(|it| Some(it.0.path_hash) == file) => {
                first..=last
            }
            _ => 0..=u32::MAX,
        }
    }

    /// The words that it was written with, any of which may be a macro.
    pub fn macros(&self) -> impl Iterator<Item = Name> + use<'a> {
        let written = self
            .mentions()
            .iter()
            .filter(|mention| mention.way.contains(Way::MACRO));
        written.map(|mention| mention.name)
    }

    pub fn provides(&self) -> &'a [(Name, Way)] {
        part(&self.segment.provides, &self.decl.provides)
    }

    /// Its text before a function's body or a variable's initialiser.
    pub fn head(&self) -> &'a [u8] {
        let end = self.decl.body.unwrap_or(self.decl.span.end);
        part(&self.segment.text, &(self.decl.span.start..end))
    }

    pub fn text(&self) -> &'a [u8] {
        part(&self.segment.text, &self.decl.span)
    }
}

fn names_in(mentions: &[Mention]) -> impl Iterator<Item = Name> {
    let in_code = mentions.iter().filter(|it| it.way.contains(Way::NAME));
    in_code.map(|it| it.name)
}

#[derive(Clone, Copy, Default)]
pub struct Scope {
    pub parent: u32,
    pub name: Name,
    pub hash: u128,
    is_anonymous: bool,
    /// It is a namespace with a name, or inside one.
    is_named: bool,
    has_c_linkage: bool,
    depth: u32,
}

pub const GLOBAL: u32 = 0;

struct Provider {
    entry: Index,
    way: Way,
    next: u32,
}

pub struct Unit<'a> {
    pub language: Language,
    pub options: Options,
    pub outline: &'a Outline,
    pub entries: Vec<Entry<'a>>,
    pub scopes: Vec<Scope>,
    /// The pragmas in force at the end, where templates are instantiated.
    pub final_pragmas: u128,
    facts: Vec<Facts>,
    first_provider: Vec<u32>,
    providers: Vec<Provider>,
}

#[derive(Default)]
struct Pragmas {
    current: [u128; 2],
    saved: [Vec<u128>; 2],
    lasting: u128,
    hash: u128,
}

impl Pragmas {
    fn obey(&mut self, effect: Effect, text: &[u8], is_clang: bool) {
        match words(text).take(4).collect::<Vec<_>>()[..] {
            [_, b"clang", b"diagnostic", _] if !is_clang => return,
            // Turning a warning on sets GCC's option, and `pop` does not restore its level.
            [_, _, b"diagnostic", b"warning" | b"error"] if !is_clang => {
                self.apply(Effect::Lasting, xxh3_128(text));
            }
            _ => {}
        }
        self.apply(effect, xxh3_128(text));
    }

    fn apply(&mut self, effect: Effect, text: u128) {
        match effect {
            Effect::Push(stack) => {
                let current = &mut self.current[stack as usize];
                self.saved[stack as usize].push(*current);
                *current = mix(*current, text);
            }
            Effect::Set(stack) => {
                self.current[stack as usize] = mix(self.current[stack as usize], text)
            }
            Effect::Pop(stack) => match self.saved[stack as usize].pop() {
                Some(saved) => self.current[stack as usize] = saved,
                None => self.lasting = mix(self.lasting, text),
            },
            Effect::Lasting | Effect::Unsliceable => self.lasting = mix(self.lasting, text),
        }
        self.hash = mix(mix(self.lasting, self.current[0]), self.current[1]);
    }
}

impl<'a> Unit<'a> {
    pub fn new(outline: &'a Outline, options: Options, name_count: usize) -> Result<Self, Error> {
        let count = outline
            .segments
            .iter()
            .map(|segment| segment.decls.len())
            .sum();
        let mut unit = Self {
            language: outline.language,
            options,
            outline,
            entries: Vec::with_capacity(count),
            scopes: vec![Scope::default()],
            final_pragmas: 0,
            facts: vec![Facts::empty(); name_count],
            first_provider: vec![NONE; name_count],
            providers: Vec::with_capacity(count),
        };
        for segment in &outline.segments {
            for &(name, facts) in &segment.facts {
                unit.facts[name.index()] |= facts;
            }
        }
        unit.place()?;
        Ok(unit)
    }

    fn place(&mut self) -> Result<(), Error> {
        let mut pragmas = Pragmas::default();
        let mut known_scopes = FxHashMap::default();
        let mut follows_pragma = false;
        let mut linkage = Linkage::new(self.language, self.options);
        let mut tags = FxHashSet::default();
        let mut outer_scopes = Vec::new();
        let mut scope = GLOBAL;
        for segment in &self.outline.segments {
            let base = self.entries.len() as Index;
            for decl in &segment.decls {
                let around = self.scopes[scope as usize];
                let mut entry = Entry {
                    segment,
                    decl,
                    kind: decl.kind,
                    flags: decl.flags,
                    names: decl.names,
                    id: mix(around.hash ^ pragmas.hash, decl.hash),
                    surroundings: (around.hash ^ pragmas.hash) as u64,
                    scope,
                    parent: if decl.parent == NO_PARENT {
                        NONE
                    } else {
                        base + decl.parent
                    },
                    members_end: base + decl.members_end,
                    is_root: decl.flags.contains(Flags::ROOT),
                    must_be_used: false,
                    warnings: pragmas.current[Stack::Diagnostic as usize] as u32,
                    is_punctuation: false,
                };
                let mut is_reopened = false;
                match decl.kind {
                    Kind::Code => {
                        self.resolve_block_declarations(&mut entry);
                        linkage.classify(&mut entry, around.is_anonymous);
                        let is_hidden = pragmas.current[Stack::Visibility as usize] != 0;
                        entry.is_root |= std::mem::take(&mut follows_pragma)
                            || alters_library_calls(&entry, around, is_hidden);
                    }
                    Kind::Macro => entry.id = decl.hash,
                    Kind::Pragma(Effect::Unsliceable) => {
                        return Err(Error::Pragma(
                            String::from_utf8_lossy(entry.text()).into_owned(),
                        ));
                    }
                    Kind::Pragma(effect) => {
                        pragmas.obey(effect, entry.text(), self.options.clang);
                        follows_pragma |= entry.has(Flags::APPLIES_TO_NEXT);
                    }
                    Kind::Close => {
                        entry.is_punctuation = true;
                        scope = outer_scopes.pop().ok_or(recut_syntax::Error::Malformed)?;
                    }
                    Kind::Open => {
                        if !decl.flags.contains(Flags::JOINED) {
                            outer_scopes.push(scope);
                        }
                        entry.id = mix(around.hash, decl.hash);
                        let new = self.scopes.len() as u32;
                        let inner = *known_scopes.entry(entry.id).or_insert(new);
                        if inner == new {
                            if around.depth as usize == DEEPEST_NESTING {
                                return Err(recut_syntax::Error::TooDeep.into());
                            }
                            self.scopes.push(self.scope_inside(scope, decl, entry.id));
                        }
                        // The compiler may warn about `a::b` or an attribute each time that it is
                        // written.
                        entry.is_punctuation = inner != new && !entry.has(Flags::SPELLED_OUT);
                        entry.is_root &= inner == new;
                        is_reopened = inner != new;
                        scope = inner;
                    }
                }
                if !is_reopened {
                    self.index(&entry, &mut tags);
                }
                self.entries.push(entry);
            }
        }
        self.final_pragmas = pragmas.hash;
        if outer_scopes.is_empty() {
            Ok(())
        } else {
            Err(recut_syntax::Error::Malformed.into())
        }
    }

    fn scope_inside(&self, parent: u32, decl: &Decl, hash: u128) -> Scope {
        let around = self.scopes[parent as usize];
        Scope {
            parent,
            name: decl.name,
            hash,
            depth: around.depth + 1,
            is_anonymous: around.is_anonymous || decl.flags.contains(Flags::STATIC),
            is_named: around.is_named || decl.name != Name::NONE,
            has_c_linkage: around.has_c_linkage || decl.flags.contains(Flags::C_LINKAGE),
        }
    }

    /// Settles whether `T f(A);` or `F f;` in a body declares a function.
    fn resolve_block_declarations(&mut self, entry: &mut Entry) {
        let is = |mention: &Mention, fact| self.facts[mention.name.index()].contains(fact);
        let declares = |mention: &Mention| {
            mention.way.contains(Way::IF_TYPE) && is(mention, Facts::TYPE)
                || mention.way.contains(Way::IF_FUNCTION_TYPE) && is(mention, Facts::FUNCTION_TYPE)
        };
        if entry.has(Flags::MAY_REDECLARE) && entry.head_mentions().iter().any(declares) {
            match entry.has(Flags::TEMPLATED) {
                true => entry.flags |= Flags::INJECTS,
                false => entry.is_root = true,
            }
        }
        let renames_function =
            |it: &Mention| it.way.contains(Way::NAME) && is(it, Facts::FUNCTION_TYPE);
        if entry.has(Flags::ALIAS)
            && !entry.text().iter().any(|byte| b"*&<".contains(byte))
            && entry.mentions().iter().any(renames_function)
        {
            self.facts[entry.decl.name.index()] |= Facts::FUNCTION_TYPE;
        }
    }

    fn index(&mut self, entry: &Entry<'a>, tags: &mut FxHashSet<Name>) {
        for &(name, way) in entry.provides() {
            if way == Way::TAG {
                tags.insert(name);
            }
            if way == Way::TAG || way.contains(Way::IN_PASSING) && tags.contains(&name) {
                continue;
            }
            let next = std::mem::replace(
                &mut self.first_provider[name.index()],
                self.providers.len() as u32,
            );
            self.providers.push(Provider {
                entry: self.entries.len() as Index,
                way: way - Way::IN_PASSING,
                next,
            });
        }
    }

    pub fn providers(&self, name: Name) -> impl Iterator<Item = (Index, Way)> {
        let first = self
            .providers
            .get(self.first_provider[name.index()] as usize);
        std::iter::successors(first, |provider| self.providers.get(provider.next as usize))
            .inspect(|_| spend(SCATTERED_READ))
            .map(|provider| (provider.entry, provider.way))
    }

    pub fn name_count(&self) -> usize {
        self.facts.len()
    }

    pub fn indices(&self) -> Range<Index> {
        0..self.entries.len() as Index
    }

    pub fn ids(&self) -> Vec<(Index, u128)> {
        let entries = self
            .indices()
            .zip(&self.entries)
            .filter(|(_, entry)| !entry.is_punctuation);
        entries.map(|(index, entry)| (index, entry.id)).collect()
    }

    pub fn entry(&self, index: Index) -> &Entry<'a> {
        &self.entries[index as usize]
    }

    pub fn members(&self, class: Index) -> impl Iterator<Item = Index> {
        (class + 1..self.entry(class).members_end)
            .filter(move |&member| self.entry(member).parent == class)
    }

    /// The index after the entry, its members and the directives that lie inside its text.
    pub fn end_of(&self, index: Index) -> Index {
        let outer = self.entry(index);
        let is_inside = |inner: &&Entry| {
            std::ptr::eq(inner.segment, outer.segment)
                && inner.decl.span.start < outer.decl.span.end
        };
        outer.members_end
            + self.entries[outer.members_end as usize..]
                .iter()
                .take_while(is_inside)
                .count() as Index
    }

    /// The namespaces that an entry is in, innermost first.
    pub fn namespaces(&self, scope: u32) -> impl Iterator<Item = Name> {
        let outer = |&scope: &u32| (scope != GLOBAL).then(|| self.scopes[scope as usize].parent);
        std::iter::successors(Some(scope), outer)
            .inspect(|_| spend(2))
            .filter_map(|scope| self.scopes[scope as usize].name.some())
    }

    /// `T x(a);` is taken for a prototype, unless `is_variable` says otherwise.
    pub fn settle_variables(&mut self, is_variable: impl Fn(&Entry) -> bool) {
        for entry in &mut self.entries {
            if entry.has(Flags::MAY_BE_VARIABLE) && is_variable(entry) {
                entry.flags = (entry.flags - Flags::FUNCTION) | Flags::VARIABLE;
                if !entry.has(Flags::TEMPLATED) {
                    entry.flags |= Flags::ROOT;
                    entry.is_root = true;
                }
            }
        }
    }

    /// Whether it is the C++ standard library's. Other system headers may hold anything.
    pub fn is_standard(&self, entry: &Entry) -> bool {
        entry.has(Flags::SYSTEM)
            && matches!(
                self.namespaces(entry.scope).last(),
                Some(Name::STD | Name::GNU_CXX)
            )
    }

    /// Whether a pragma may turn off a warning in it.
    pub fn has_own_warnings(&self, entry: &Entry) -> bool {
        let usual = self.entries.last().map(|last| last.warnings);
        Some(entry.warnings) != usual || entry.text().contains_str(" diagnostic ")
    }

    pub fn is_in_unnamed_namespace(&self, entry: &Entry) -> bool {
        self.scopes[entry.scope as usize].is_anonymous
    }

    /// For a member that is defined outside its class, the name of that class, if it is sure.
    pub fn qualifying_class(&self, entry: &Entry) -> Option<Name> {
        let owner = entry.decl.owner;
        // A nested class can also be defined through a class that inherits it.
        let is_class = entry.has(Flags::QUALIFIED)
            && !entry.has(Flags::DECLARES_TAG)
            && self.facts[owner.index()] & (Facts::TAG | Facts::OTHER_SCOPE) == Facts::TAG;
        (is_class && entry.parent == NONE).then_some(owner)
    }

    /// The value of `__cplusplus` or `__STDC_VERSION__`, as the compiler defines it.
    pub fn standard(&self) -> Option<u32> {
        self.predefined_number(match self.language {
            Language::C => Name::C_VERSION,
            Language::Cxx => Name::CXX_VERSION,
        })
    }

    pub fn infers_noreturn(&self) -> bool {
        self.predefined_number(Name::CLANG_VERSION) >= Some(21)
    }

    fn predefined_number(&self, name: Name) -> Option<u32> {
        let definitions = self.providers(name);
        let (first, _) = definitions.filter(|&(_, way)| way == Way::MACRO).last()?;
        let text = str::from_utf8(self.entry(first).text()).ok()?;
        let value = text.split_whitespace().last()?;
        value.trim_end_matches('L').parse().ok()
    }
}

/// Whether a declaration changes the calls that the compiler makes by itself.
fn alters_library_calls(entry: &Entry, scope: Scope, is_hidden: bool) -> bool {
    entry.has(Flags::LIBRARY)
        && (!scope.is_named || scope.has_c_linkage || entry.has(Flags::C_LINKAGE))
        && (entry.has(Flags::ALTERS_CALLS) || !entry.has(Flags::SYSTEM) || is_hidden)
}
