//! The declarations near a change: those that changed code names, and those that these name in turn.
//!
//! The templates that a change is the first to instantiate are mostly among them. Following names
//! to the end would find all of those, but in a large project it finds nearly every template.

use bstr::ByteSlice;
use recut_budget::spend;
use recut_syntax::scan::words;
use recut_syntax::template_ids::{occurrences, template_ids};
use recut_syntax::{Flags, Kind, Name, Names, Way};
use rustc_hash::FxHashMap;

use crate::unit::{Entry, Index, SCATTERED_READ, Unit};

pub const STEPS: usize = 2;

/// By function, the names in the statements that changed.
pub type EditedNames = FxHashMap<Index, Vec<Name>>;

pub struct Nearby<'a> {
    unit: &'a Unit<'a>,
    names: &'a Names,
    pub affected: &'a [bool],
    is_followed: Vec<bool>,
    is_named: Vec<bool>,
    /// For each name, whether the affected code itself mentions it.
    is_named_directly: Vec<bool>,
}

impl<'a> Nearby<'a> {
    pub fn of(unit: &'a Unit<'a>, affected: &'a [bool], names: &'a Names) -> Self {
        Self::within(STEPS, unit, affected, &EditedNames::default(), names)
    }

    /// For the entries in `edited`, only the names given there count as changed code.
    pub fn within(
        steps: usize,
        unit: &'a Unit<'a>,
        affected: &'a [bool],
        edited: &EditedNames,
        names: &'a Names,
    ) -> Self {
        let mut nearby = Self {
            unit,
            names,
            affected,
            is_followed: vec![false; unit.entries.len()],
            is_named: vec![false; unit.name_count()],
            is_named_directly: Vec::new(),
        };
        let code = unit
            .indices()
            .filter(|&at| unit.entry(at).kind == Kind::Code);
        let (seeds, mut rest): (Vec<_>, Vec<_>) = code.partition(|&at| affected[at as usize]);
        for index in seeds {
            match edited.get(&index) {
                Some(named) => named
                    .iter()
                    .filter(|it| it.index() < unit.name_count())
                    .for_each(|it| nearby.is_named[it.index()] = true),
                None => nearby.follow(index),
            }
            nearby.follow_implicit_calls(index);
        }
        nearby.is_named_directly = nearby.is_named.clone();
        for _ in 0..steps {
            spend(rest.len() * SCATTERED_READ);
            let next: Vec<_> = rest
                .extract_if(.., |at| nearby.is_next(unit.entry(*at)))
                .collect();
            next.into_iter().for_each(|index| nearby.follow(index));
        }
        nearby
    }

    pub fn contains(&self, index: Index) -> bool {
        self.is_followed[index as usize]
    }

    pub fn is_named_directly(&self, name: Name) -> bool {
        self.is_named_directly[name.index()]
    }

    pub fn entries(&self) -> impl Iterator<Item = (Index, &'a Entry<'a>)> {
        let followed = self.unit.indices().filter(|&index| self.contains(index));
        followed.map(|index| (index, self.unit.entry(index)))
    }

    fn is_next(&self, entry: &Entry) -> bool {
        let class = entry.decl.owner.some();
        if class.is_some_and(|class| !self.is_named[class.index()]) {
            return false;
        }
        let provided = || entry.provides().iter().filter(|it| it.1 == Way::NAME);
        if provided().any(|it| self.is_named[it.0.index()] && !it.0.is_operator()) {
            // The constructor of an ordinary class has no more to instantiate than that class.
            let is_constructor = !entry.has(Flags::TEMPLATED) && Some(entry.decl.name) == class;
            return !is_constructor && !self.is_for_other_classes(entry);
        }
        // Operators and special members are called without their names.
        let takes_named_class = || {
            entry
                .mentioned_names()
                .any(|it| self.is_named_directly[it.index()] && is_class(self.unit, it))
        };
        entry.has(Flags::TEMPLATED)
            && (entry.has(Flags::FORCED) || provided().any(|it| it.0.is_operator()))
            && (class.is_some() || !entry.has(Flags::SYSTEM) && takes_named_class())
    }

    /// Whether it is an overload for classes that the changed code does not lead to, such as the
    /// `swap` of `map` where the change only has a `vector`.
    fn is_for_other_classes(&self, entry: &Entry) -> bool {
        let is_free_function = entry.has(Flags::FUNCTION) && entry.decl.owner == Name::NONE;
        let mut classes = entry
            .mentioned_names()
            .filter(|&it| is_class(self.unit, it))
            .peekable();
        is_free_function
            && !self.is_named_directly[entry.decl.name.index()]
            && classes.peek().is_some()
            && !classes.any(|it| self.is_named[it.index()])
    }

    /// A range `for` and a structured binding call functions that they do not name.
    fn follow_implicit_calls(&mut self, index: Index) {
        let text = self.unit.entry(index).text();
        let is_binding = |at: usize| {
            let mut rest = text[at + "auto".len()..].iter();
            rest.find(|it| !it.is_ascii_whitespace() && **it != b'&') == Some(&b'[')
        };
        let has_loop = occurrences(text, b"for").next().is_some();
        let has_binding = occurrences(text, b"auto").any(is_binding);
        for (name, is_called) in [("begin", has_loop), ("end", has_loop), ("get", has_binding)] {
            let name = self.names.find(name.as_bytes());
            if let Some(is_named) = name.and_then(|it| self.is_named.get_mut(it.index())) {
                *is_named |= is_called;
            }
        }
    }

    fn follow(&mut self, index: Index) {
        let entry = self.unit.entry(index);
        self.is_followed[index as usize] = true;
        let is_affected = self.affected[index as usize];
        // An ordinary class has instantiated what it holds with or without the change.
        let is_ordinary_class = entry.has(Flags::DECLARES_TAG) && !entry.has(Flags::TEMPLATED);
        let (mentions, way) = match is_affected {
            true => (entry.mentions(), Way::NAME),
            false if is_ordinary_class => (entry.mentions(), Way::BASE),
            false => (entry.head_mentions(), Way::NAME),
        };
        let named = mentions.iter().filter(|it| it.way.contains(way));
        // In `enable_if<…>::type`, `type` is not some library's class template of that name.
        let (unit, names) = (self.unit, self.names);
        let is_meant = |&name: &Name| {
            let mut declared = unit.providers(name).map(|it| unit.entry(it.0));
            is_affected
                || !declared.any(is_class_template)
                || template_ids(entry.text(), names.text(name))
                    .next()
                    .is_some()
        };
        let named = named.map(|it| it.name).filter(is_meant);
        for name in named.chain(entry.decl.owner.some()) {
            self.is_named[name.index()] = true;
        }
        if is_ordinary_class && !is_affected {
            self.follow_named_fields(index);
        }
    }

    /// Fields and member aliases are no entries of their own. They lie between the members that are.
    fn follow_named_fields(&mut self, class: Index) {
        let (unit, names) = (self.unit, self.names);
        let entry = unit.entry(class);
        let members = unit.members(class).map(|at| &unit.entry(at).decl.span);
        let mut start = entry.decl.span.start;
        for member in members.chain([&(entry.decl.span.end..entry.decl.span.end)]) {
            let between = &entry.segment.text[start as usize..member.start as usize];
            start = member.end;
            spend(between.len());
            for statement in between.split_str(";") {
                let written = || words(statement).filter_map(|word| names.find(word));
                let is_field = |name: Name| {
                    let mut declared = unit.providers(name).map(|it| unit.entry(it.0));
                    declared.all(|it| it.has(Flags::FUNCTION | Flags::VARIABLE))
                        && entry.mentioned_names().any(|it| it == name)
                };
                let is_wanted =
                    |name: Name| self.is_named_directly.get(name.index()) == Some(&true);
                if written().any(|name| is_wanted(name) && is_field(name)) {
                    for name in written().filter(|name| name.index() < unit.name_count()) {
                        self.is_named[name.index()] = true;
                    }
                }
            }
        }
    }
}

pub fn is_class_template(entry: &Entry) -> bool {
    entry.has(Flags::TEMPLATED) && entry.has(Flags::DECLARES_TAG)
}

pub fn is_class(unit: &Unit, name: Name) -> bool {
    let mut declared = unit.providers(name);
    declared.any(|(index, _)| unit.entry(index).has(Flags::DECLARES_TAG))
}
