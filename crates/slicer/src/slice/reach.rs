//! Follows names from a set of declarations to all that they may use.
//!
//! A name reaches every declaration of that name, in any scope. The one exception is a member
//! function or nested class, which is reached once both its name and its class are. Nothing here
//! imitates name lookup or overload resolution.

use std::collections::VecDeque;

use recut_syntax::{Flags, Kind, Name, Stub, Way};
use rustc_hash::FxHashMap;

use crate::unit::{Index, NONE, Unit};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Untouched,
    /// Its name is mentioned, but its class is not reached.
    Named,
    Reached,
}

/// Which part of a declaration is followed.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Whole,
    /// As in a trial compile: these in full, and the rest as stubs.
    Stubbed(&'a [bool]),
    /// By entry.
    Given(&'a [Stub]),
}

pub struct Reach<'a> {
    unit: &'a Unit<'a>,
    depth: Depth<'a>,
    states: Vec<State>,
    marks: Vec<Way>,
    /// What first named each entry.
    via: Vec<Index>,
    queue: VecDeque<Index>,
    current: Index,
    /// Members that are defined outside their class, by the name of that class.
    waiting: FxHashMap<Name, Vec<Index>>,
}

impl<'a> Reach<'a> {
    pub fn new(unit: &'a Unit<'a>, depth: Depth<'a>) -> Self {
        Self {
            unit,
            depth,
            states: vec![State::Untouched; unit.entries.len()],
            marks: vec![Way::empty(); unit.name_count()],
            via: vec![NONE; unit.entries.len()],
            queue: VecDeque::new(),
            current: NONE,
            waiting: FxHashMap::default(),
        }
    }

    /// All that the unit's roots reach.
    pub fn slice(unit: &'a Unit<'a>) -> Self {
        let mut slice = Self::new(unit, Depth::Whole);
        slice.add_all(|index| unit.entry(index).is_root);
        slice.add_implicit_names();
        // Without optimisation GCC emits every constant, so assembly can refer to any.
        if slice.has(Flags::COMPUTES_SYMBOLS) {
            slice.add_all(|index| unit.entry(index).has(Flags::CONSTANT));
        }
        slice.add_macros();
        slice
    }

    pub fn contains(&self, index: Index) -> bool {
        self.states[index as usize] == State::Reached
    }

    pub fn is_named(&self, index: Index) -> bool {
        self.states[index as usize] != State::Untouched
    }

    pub fn is_marked(&self, name: Name, way: Way) -> bool {
        self.marks[name.index()].intersects(way)
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.reached().any(|at| self.unit.entry(at).has(flags))
    }

    pub fn via(&self, index: Index) -> Option<Index> {
        Some(self.via[index as usize]).filter(|&via| via != NONE)
    }

    pub fn reached(&self) -> impl Iterator<Item = Index> {
        self.unit.indices().filter(|&index| self.contains(index))
    }

    pub fn stub_of(&self, index: Index) -> Stub {
        match self.depth {
            Depth::Stubbed(whole) if !whole[index as usize] => self.unit.entry(index).decl.stub,
            Depth::Given(stubs) => stubs[index as usize],
            _ => Stub::Keep,
        }
    }

    /// Reaches the chosen entries, and all that follows from them.
    pub fn add_all(&mut self, is_chosen: impl Fn(Index) -> bool) {
        for index in self.unit.indices().filter(|&index| is_chosen(index)) {
            self.add(index);
        }
        self.run();
    }

    /// Reaches what the language may call where no token names it.
    pub fn add_implicit_names(&mut self) {
        for &name in &self.unit.outline.implicit_names {
            self.mark(name, Way::NAME);
        }
        self.run();
    }

    fn add(&mut self, index: Index) {
        if std::mem::replace(&mut self.states[index as usize], State::Reached) != State::Reached {
            self.queue.push_back(index);
        }
    }

    fn run(&mut self) {
        while let Some(index) = self.queue.pop_front() {
            self.current = index;
            self.follow(index);
        }
        self.current = NONE;
    }

    /// Adds the macros that what is reached may expand: those defined before it.
    fn add_macros(&mut self) {
        let unit = self.unit;
        for segment in &unit.outline.segments {
            let unplaced = segment.unplaced_macros.iter();
            self.expand(unplaced.map(|&name| (name, NONE)).collect(), NONE);
        }
        // Going backwards, each macro is expanded only once: its last user comes after all the
        // definitions that any user sees.
        let mut users: Vec<_> = self
            .reached()
            .filter(|&index| unit.entry(index).kind != Kind::Macro)
            .map(|index| (unit.end_of(index), index))
            .collect();
        users.sort_unstable();
        for (end, index) in users.into_iter().rev() {
            let new = unit
                .entry(index)
                .macros()
                .filter(|&name| !self.is_marked(name, Way::MACRO));
            self.expand(new.map(|name| (name, index)).collect(), end);
        }
    }

    fn expand(&mut self, mut pending: Vec<(Name, Index)>, before: Index) {
        while let Some((name, user)) = pending.pop() {
            if self.is_marked(name, Way::MACRO) {
                continue;
            }
            self.marks[name.index()] |= Way::MACRO;
            for (index, way) in self.unit.providers(name) {
                if way == Way::MACRO && index < before {
                    (self.states[index as usize], self.via[index as usize]) =
                        (State::Reached, user);
                    pending.extend(self.unit.entry(index).macros().map(|name| (name, index)));
                }
            }
        }
    }

    fn follow(&mut self, index: Index) {
        let unit = self.unit;
        let entry = unit.entry(index);
        let mentions = match self.stub_of(index) {
            Stub::Keep => entry.mentions(),
            Stub::Omit => return,
            _ => entry.head_mentions(),
        };
        if entry.parent != NONE {
            self.add(entry.parent);
        }
        for mention in mentions {
            self.mark(mention.name, mention.way - Way::MACRO);
        }
        for member in unit.members(index) {
            if unit.entry(member).has(Flags::FORCED) {
                self.name(member);
            }
            self.retry(member);
        }
    }

    fn mark(&mut self, name: Name, way: Way) {
        let new = way - self.marks[name.index()];
        if new.is_empty() {
            return;
        }
        self.marks[name.index()] |= new;
        let unit = self.unit;
        for (provider, _) in unit.providers(name).filter(|(_, way)| way.intersects(new)) {
            self.name(provider);
        }
        for index in self.waiting.remove(&name).unwrap_or_default() {
            self.retry(index);
        }
    }

    fn name(&mut self, index: Index) {
        if self.states[index as usize] == State::Untouched {
            self.states[index as usize] = State::Named;
            self.via[index as usize] = self.current;
            self.retry(index);
        }
    }

    fn retry(&mut self, index: Index) {
        let entry = self.unit.entry(index);
        let needs_parent = entry.parent != NONE && !entry.has(Flags::FOUND_OUTSIDE);
        if self.states[index as usize] != State::Named
            || needs_parent && !self.contains(entry.parent)
        {
            return;
        }
        let class = self.unit.qualifying_class(entry);
        if let Some(class) = class.filter(|&class| !self.is_marked(class, Way::NAME)) {
            self.waiting.entry(class).or_default().push(index);
            return;
        }
        if self.via[index as usize] == NONE {
            self.via[index as usize] = self.current;
        }
        self.add(index);
    }
}
