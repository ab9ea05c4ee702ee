//! Follows names from a set of declarations to all that they may use.

use recut_budget::spend;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::names::{Mention, Name, Way};
use crate::segment::{Flags, Kind, Stub, part};
use crate::unit::{Entry, Index, NONE, SCATTERED_READ, Unit};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Untouched,
    /// Its name is mentioned, but its class or namespace is not in use.
    Named,
    Reached,
    /// Known to be unused, whoever mentions its name.
    LeftOut,
}

/// Which part of a declaration is followed.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Whole,
    /// As in a trial compile: these in full, and the rest as stubs.
    Stubbed(&'a [bool]),
}

pub struct Reach<'a> {
    unit: &'a Unit<'a>,
    depth: Depth<'a>,
    states: Vec<State>,
    marks: Vec<Way>,
    /// What first named each entry.
    via: Vec<Index>,
    queue: std::collections::VecDeque<Index>,
    current: Index,
    waiting: FxHashMap<Name, Vec<Index>>,
    searched: FxHashMap<Name, Option<Vec<Name>>>,
    looked_up: FxHashSet<(Name, Name)>,
    /// The members of each name, sorted by their class.
    members: FxHashMap<Name, Vec<(Name, Index)>>,
    entered: Vec<bool>,
}

impl<'a> Reach<'a> {
    pub fn new(unit: &'a Unit<'a>, depth: Depth<'a>) -> Self {
        let mut reach = Self {
            unit,
            depth,
            states: vec![State::Untouched; unit.entries.len()],
            marks: vec![Way::empty(); unit.name_count()],
            via: vec![NONE; unit.entries.len()],
            queue: Default::default(),
            current: NONE,
            waiting: FxHashMap::default(),
            searched: FxHashMap::default(),
            looked_up: FxHashSet::default(),
            members: FxHashMap::default(),
            entered: vec![false; unit.scopes.len()],
        };
        reach.mark(Name::STD, Way::SCOPE);
        reach.mark(Name::UNNAMED_CALL, Way::FREE | Way::MEMBER);
        if unit.options.openmp {
            Name::OPERATORS
                .iter()
                .for_each(|&name| reach.mark(name, Way::FREE | Way::MEMBER));
        }
        reach
    }

    pub fn contains(&self, index: Index) -> bool {
        self.states[index as usize] == State::Reached
    }

    pub fn is_named(&self, index: Index) -> bool {
        matches!(self.states[index as usize], State::Named | State::Reached)
    }

    pub fn is_marked(&self, name: Name, way: Way) -> bool {
        self.marks[name.index()].intersects(way)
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
            _ => Stub::Keep,
        }
    }

    pub fn leave_out(&mut self, index: Index) {
        self.states[index as usize] = State::LeftOut;
    }

    pub fn is_left_out(&self, index: Index) -> bool {
        self.states[index as usize] == State::LeftOut
    }

    /// Reaches an entry whatever its gates say.
    pub fn add(&mut self, index: Index) {
        if std::mem::replace(&mut self.states[index as usize], State::Reached) != State::Reached {
            self.queue.push_back(index);
        }
    }

    pub fn run(&mut self) {
        while let Some(index) = self.queue.pop_front() {
            self.current = index;
            self.follow(index);
        }
        self.current = NONE;
    }

    /// Adds the macros that what is reached may expand: those defined before it.
    pub fn add_macros(&mut self) {
        let unit = self.unit;
        for segment in &unit.outline.segments {
            self.expand(
                segment
                    .unplaced_macros
                    .iter()
                    .map(|&name| (name, NONE))
                    .collect(),
                NONE,
            );
        }
        // The last user of a name sees the most of its definitions.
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
            _ => part(
                &entry.segment.mentions,
                &(entry.decl.mentions.start..entry.decl.tail_mentions),
            ),
        };
        if entry.parent != NONE {
            self.add(entry.parent);
        }
        if !std::mem::replace(&mut self.entered[entry.scope as usize], true) {
            unit.namespaces(entry.scope)
                .for_each(|name| self.mark(name, Way::FREE | Way::SCOPE));
        }
        mentions.iter().for_each(|&mention| self.mention(mention));
        for member in unit.members(index) {
            if unit.entry(member).has(Flags::FORCED) {
                self.name(member);
            }
            self.retry(member);
        }
    }

    fn mention(
        &mut self,
        Mention {
            name,
            within,
            mut way,
        }: Mention,
    ) {
        if way.contains(Way::PARAMETER) && self.unit.options.warns_shadow {
            way |= Way::FREE | Way::MEMBER;
        }
        self.mark(name, way - Way::WITHIN - Way::MACRO);
        if way.contains(Way::WITHIN) && !self.is_marked(name, Way::MEMBER) {
            self.look_up(name, within);
        }
    }

    pub fn mark(&mut self, name: Name, way: Way) {
        let new = way - self.marks[name.index()];
        if new.is_empty() {
            return;
        }
        self.marks[name.index()] |= new;
        let unit = self.unit;
        if unit.provided_ways(name).intersects(new) {
            for (provider, _) in unit.providers(name).filter(|(_, way)| way.intersects(new)) {
                self.name(provider);
            }
        }
        if new.intersects(Way::SCOPE | Way::TAG | Way::UNCALLED) || name == Name::ANY_CONVERSION {
            for index in self.waiting.remove(&name).unwrap_or_default() {
                self.retry(index);
            }
        }
    }

    fn look_up(&mut self, name: Name, class: Name) {
        let unit = self.unit;
        if !unit.provided_ways(name).contains(Way::MEMBER) || !self.looked_up.insert((name, class))
        {
            return;
        }
        let Some(classes) = self
            .searched
            .entry(class)
            .or_insert_with(|| unit.searched_classes(class))
        else {
            return self.mark(name, Way::MEMBER);
        };
        let members = self.members.entry(name).or_insert_with(|| {
            let members = unit
                .providers(name)
                .filter(|(_, way)| way.contains(Way::MEMBER));
            let mut members: Vec<_> = members
                .map(|(index, _)| (unit.entry(index).decl.owner, index))
                .collect();
            members.sort_unstable();
            members
        });
        let of_class = |&class: &Name| {
            let first = members.partition_point(|&(owner, _)| owner < class);
            members[first..]
                .iter()
                .take_while(move |&&(owner, _)| owner == class)
        };
        let found: Vec<Index> = classes
            .iter()
            .flat_map(of_class)
            .map(|&(_, index)| index)
            .collect();
        spend((classes.len() + found.len()) * SCATTERED_READ);
        found.into_iter().for_each(|index| self.name(index));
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
        if self.states[index as usize] != State::Named
            || entry.parent != NONE && !self.contains(entry.parent)
        {
            return;
        }
        let closed = self.closed_gate(entry);
        if closed.is_empty() {
            if self.via[index as usize] == NONE {
                self.via[index as usize] = self.current;
            }
            self.add(index);
        }
        for (name, _) in closed {
            self.waiting.entry(name).or_default().push(index);
        }
    }

    /// The mentions of which any one would open the first gate that is still closed.
    pub fn closed_gate(&self, entry: &Entry) -> Vec<(Name, Way)> {
        if let Some(name) = self.closed_namespace(entry) {
            return vec![(name, Way::SCOPE)];
        }
        for (class, converts) in entry
            .decl
            .gates
            .iter()
            .filter_map(|&gate| self.unit.class_gate(gate))
        {
            let openers = [
                Some((class, Way::TAG)),
                converts.then_some((Name::ANY_CONVERSION, Way::FREE)),
                (!entry.decl.spelling.is_empty()).then_some((entry.decl.name, Way::UNCALLED)),
            ];
            if !openers
                .iter()
                .flatten()
                .any(|&(name, way)| self.is_marked(name, way))
            {
                return openers.into_iter().flatten().collect();
            }
        }
        Vec::new()
    }

    fn closed_namespace(&self, entry: &Entry) -> Option<Name> {
        self.unit
            .namespace_gate(entry)
            .filter(|&name| !self.is_marked(name, Way::SCOPE))
    }

    /// Overloads that cannot be called, but are the first of their name in their scope, and so
    /// hide that name in the scopes around it.
    pub fn hiders(&self) -> FxHashSet<Index> {
        let mut declared = FxHashSet::default();
        let is_hider = |&index: &Index| {
            let entry = self.unit.entry(index);
            self.is_named(index)
                && !entry.decl.spelling.is_empty()
                && declared.insert((entry.scope, entry.spelling()))
                && !self.contains(index)
                && self.closed_namespace(entry).is_none()
        };
        self.unit.indices().filter(is_hider).collect()
    }
}
