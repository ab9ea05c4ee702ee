//! An outline's declarations placed in their scopes, and indexed by the names they provide.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use recut_budget::spend;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::cache::Outline;
use crate::names::{Mention, Name, NameFilter, Way};
use crate::segment::{
    Decl, Effect, Facts, File, Flags, Gate, GateKind, Kind, NO_PARENT, Row, Segment, part,
};
use crate::{DEEPEST_NESTING, Error, Language, Options};

pub type Index = u32;
pub const NONE: Index = Index::MAX;
/// The steps for a look at memory that is not likely to be in the cache.
pub const SCATTERED_READ: usize = 8;

/// Order matters, and so does every bit of both inputs.
pub fn mix(state: u128, value: u128) -> u128 {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let product = (state.rotate_left(29) ^ value).wrapping_mul(ODD);
    (product ^ product >> 64).wrapping_mul(ODD) ^ state
}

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
    /// The end of a scope, or a namespace or tag that was declared before.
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

    pub fn rows(&self) -> impl Iterator<Item = (&'a File, &'a Row)> + use<'a> {
        let segment = self.segment;
        part(&segment.rows, &self.decl.rows)
            .iter()
            .map(|row| (&segment.files[row.file as usize], row))
    }

    /// The words that it was written with, any of which may be a macro.
    pub fn macros(&self) -> impl Iterator<Item = Name> + use<'a> {
        let written = self
            .mentions()
            .iter()
            .filter(|mention| mention.way.contains(Way::MACRO));
        written.map(|mention| mention.name)
    }

    pub fn spelling(&self) -> &'a [u8] {
        part(&self.segment.text, &self.decl.spelling)
    }

    pub fn text(&self) -> &'a [u8] {
        part(&self.segment.text, &self.decl.span)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Scope {
    pub parent: u32,
    pub name: Name,
    pub hash: u128,
    is_anonymous: bool,
    has_linkage: bool,
    depth: u32,
    /// The namespace that must be looked into for anything here to be found.
    gate: Name,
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
    lineage: FxHashMap<Name, Vec<Name>>,
    provided_ways: Vec<Way>,
    first_provider: Vec<u32>,
    providers: Vec<Provider>,
    /// For the names that were asked about.
    firsts: Mutex<FxHashMap<Name, FxHashMap<Alike, Index>>>,
}

/// A scope, and the digest of how a function is spelled there. `None` stands for tags.
type Alike = (u32, Option<u128>);

#[derive(Default)]
struct Pragmas {
    current: [u128; 2],
    saved: [Vec<u128>; 2],
    lasting: u128,
    hash: u128,
}

impl Pragmas {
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
            lineage: FxHashMap::default(),
            provided_ways: vec![Way::empty(); name_count],
            first_provider: vec![NONE; name_count],
            providers: Vec::with_capacity(count),
            firsts: Mutex::default(),
        };
        for segment in &outline.segments {
            for &(name, facts) in &segment.facts {
                unit.facts[name.index()] |= facts;
            }
            for &(class, related) in &segment.lineage {
                unit.lineage.entry(class).or_default().push(related);
            }
        }
        unit.place()?;
        Ok(unit)
    }

    fn place(&mut self) -> Result<(), Error> {
        let mut pragmas = Pragmas::default();
        let mut known_scopes = FxHashMap::default();
        let mut declared_tags = FxHashSet::default();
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
                    is_punctuation: false,
                };
                match decl.kind {
                    Kind::Code if decl.flags.contains(Flags::IN_PASSING) => {
                        entry.is_punctuation = !declared_tags.insert((GLOBAL, decl.name));
                    }
                    Kind::Code => self.judge_linkage(&mut entry, around),
                    Kind::Macro => entry.id = decl.hash,
                    Kind::Pragma(Effect::Unsliceable) => {
                        return Err(Error::Pragma(
                            String::from_utf8_lossy(entry.text()).into_owned(),
                        ));
                    }
                    Kind::Pragma(effect) => {
                        pragmas.apply(effect, xxh3_128(entry.text()));
                    }
                    Kind::Close => {
                        entry.is_punctuation = true;
                        scope = outer_scopes.pop().ok_or(Error::Malformed)?;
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
                                return Err(Error::TooDeep);
                            }
                            self.scopes.push(self.scope_inside(scope, decl, entry.id));
                        }
                        entry.is_punctuation = inner != new || decl.name == Name::NONE;
                        scope = inner;
                    }
                }
                if !entry.is_punctuation {
                    self.index(&entry, &mut declared_tags);
                }
                self.entries.push(entry);
            }
        }
        self.final_pragmas = pragmas.hash;
        if outer_scopes.is_empty() {
            Ok(())
        } else {
            Err(Error::Malformed)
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
            has_linkage: decl.flags.contains(Flags::C_LINKAGE) || around.has_linkage,
            gate: match decl.name {
                Name::NONE => around.gate,
                name if self.facts(name).contains(Facts::EXPOSED) => Name::NONE,
                name => name,
            },
        }
    }

    /// Whether anything uses an internal entity differs from unit to unit, and the compiler says
    /// so, whatever other units showed.
    fn judge_linkage(&self, entry: &mut Entry, scope: Scope) {
        let is_member = entry.parent != NONE;
        let is_internal =
            scope.is_anonymous || entry.has(Flags::STATIC | Flags::CONSTANT) && !is_member;
        if !is_internal || entry.has(Flags::TEMPLATED | Flags::SYSTEM) {
            return;
        }
        let is_function = entry.has(Flags::FUNCTION);
        entry.must_be_used = !is_member
            && entry.has(Flags::FUNCTION | Flags::VARIABLE)
            && match (entry.has(Flags::MAIN_FILE), is_function) {
                (true, _) => true,
                (false, true) => !entry.has(Flags::INLINE) || !entry.has(Flags::HAS_BODY),
                (false, false) => {
                    !entry.has(Flags::CONSTANT) || self.options.warns_unused_constants
                }
            };
        entry.is_root |= entry.must_be_used || is_function && scope.is_anonymous;
    }

    fn index(&mut self, entry: &Entry<'a>, declared_tags: &mut FxHashSet<(u32, Name)>) {
        // Linkage blocks do not change where a tag is declared.
        let mut home = entry.scope;
        while home != GLOBAL && self.scopes[home as usize].name == Name::NONE {
            home = self.scopes[home as usize].parent;
        }
        for (name, mut way) in self.provides(entry) {
            if way.contains(Way::ELABORATED) {
                if declared_tags.contains(&(home, name)) {
                    continue;
                }
                declared_tags.extend(way.contains(Way::TAG).then_some((home, name)));
                way = Way::FREE;
            }
            self.provided_ways[name.index()] |= way;
            let next = std::mem::replace(
                &mut self.first_provider[name.index()],
                self.providers.len() as u32,
            );
            self.providers.push(Provider {
                entry: self.entries.len() as Index,
                way,
                next,
            });
        }
        if entry.has(Flags::DECLARES_TAG) && entry.parent == NONE && !entry.has(Flags::QUALIFIED) {
            declared_tags.insert((home, entry.decl.name));
        }
    }

    pub fn provides(&self, entry: &Entry<'a>) -> impl Iterator<Item = (Name, Way)> + use<'a> {
        let qualified_way = match entry.has(Flags::QUALIFIED) {
            false => None,
            true if self.class_gate(entry.decl.gates[1]).is_some() => Some(Way::MEMBER),
            true => Some(Way::FREE | Way::MEMBER),
        };
        part(&entry.segment.provides, &entry.decl.provides)
            .iter()
            .map(move |&(name, way)| match way {
                Way::FREE => (name, qualified_way.unwrap_or(way)),
                _ => (name, way),
            })
    }

    pub fn providers(&self, name: Name) -> impl Iterator<Item = (Index, Way)> {
        let first = self
            .providers
            .get(self.first_provider[name.index()] as usize);
        std::iter::successors(first, |provider| self.providers.get(provider.next as usize))
            .inspect(|_| spend(SCATTERED_READ))
            .map(|provider| (provider.entry, provider.way))
    }

    /// Whether its scope has no earlier function that is spelled alike or, for anything else, no
    /// earlier tag of its name.
    pub fn is_first_of_its_name(&self, index: Index) -> bool {
        let entry = self.entry(index);
        let mut firsts = self.firsts.lock().unwrap_or_else(PoisonError::into_inner);
        let firsts = firsts.entry(entry.decl.name).or_insert_with(|| {
            let mut firsts = FxHashMap::default();
            // The latest comes first.
            for (index, _) in self.providers(entry.decl.name) {
                let other = self.entry(index);
                if other.parent == NONE {
                    firsts.insert((other.scope, Some(xxh3_128(other.spelling()))), index);
                    if other.has(Flags::FORWARD | Flags::DECLARES_TAG) {
                        firsts.insert((other.scope, None), index);
                    }
                }
            }
            firsts
        });
        let alike = (
            entry.scope,
            entry
                .has(Flags::FUNCTION)
                .then(|| xxh3_128(entry.spelling())),
        );
        firsts.get(&alike).is_none_or(|&first| first >= index)
    }

    pub fn provided_ways(&self, name: Name) -> Way {
        self.provided_ways[name.index()]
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

    /// Past the entry and the directives that lie inside its text.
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

    pub fn facts(&self, name: Name) -> Facts {
        self.facts[name.index()]
    }

    /// The namespaces that an entry is in, innermost first.
    pub fn namespaces(&self, scope: u32) -> impl Iterator<Item = Name> {
        let outer = |&scope: &u32| (scope != GLOBAL).then(|| self.scopes[scope as usize].parent);
        std::iter::successors(Some(scope), outer)
            .inspect(|_| spend(2))
            .filter_map(|scope| self.scopes[scope as usize].name.some())
    }

    pub fn namespace_gate(&self, entry: &Entry) -> Option<Name> {
        let scope = self.scopes[entry.scope as usize];
        // Declarations with C linkage are one entity, whatever namespace each is in.
        let shared = entry.has(Flags::FUNCTION | Flags::VARIABLE)
            && (scope.has_linkage || entry.has(Flags::C_LINKAGE));
        scope
            .gate
            .some()
            .filter(|_| !shared && entry.parent == NONE && entry.kind != Kind::Macro)
    }

    /// The class that a gate waits for, and whether a conversion template opens it too.
    pub fn class_gate(&self, gate: Gate) -> Option<(Name, bool)> {
        let facts = self.facts(gate.class);
        let mut doubts = Facts::ALIAS | Facts::NAMESPACE;
        doubts.set(
            Facts::MEMBER_ALIAS,
            gate.qualified || facts.contains(Facts::IMPORTED),
        );
        doubts.set(Facts::CONVERTIBLE, gate.kind == GateKind::Operand);
        doubts.set(Facts::VALUE, gate.kind == GateKind::Argument);
        (facts.contains(Facts::TAG) && !facts.intersects(doubts)).then_some((
            gate.class,
            matches!(gate.kind, GateKind::Operand | GateKind::Reference),
        ))
    }

    /// The classes that a lookup in `class` searches; `None` if they could be any.
    pub fn searched_classes(&self, class: Name) -> Option<Vec<Name>> {
        let mut classes = vec![class];
        let mut next = 0;
        while let Some(&class) = classes.get(next) {
            let facts = self.facts(class);
            if facts.intersects(Facts::ALIAS | Facts::MEMBER_ALIAS | Facts::UNKNOWN_BASE)
                || !facts.intersects(Facts::TAG | Facts::NAMESPACE)
            {
                return None;
            }
            for related in self.lineage.get(&class).into_iter().flatten() {
                spend(SCATTERED_READ + classes.len());
                if !classes.contains(related) {
                    classes.push(*related);
                }
            }
            next += 1;
        }
        Some(classes)
    }
}
