//! Decides which atoms of the base and of the patch make up the new object, and finds out whether
//! the patch has all that is needed.

use object::elf;
use rustc_hash::{FxHashMap, FxHashSet};

use super::base::{Base, Definition};
use super::callers::{Callee, Calls, Dependence};
use super::numbering::without_numbers;
use super::side::{Atoms, Side};
use crate::Error;
use crate::atoms::atom::{AtomId, Kind, Target};
use crate::atoms::code::Code;
use crate::error::text;

pub const BASE: usize = 0;
pub const PATCH: usize = 1;

/// An atom of the base or of the patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub side: usize,
    pub id: AtomId,
}

/// What a patch is meant to replace.
pub struct Replacement<'r> {
    /// The definitions of the base that must not stay.
    pub stale: &'r FxHashSet<Definition>,
    /// The patch has all of the unit's initialisers.
    pub has_initialisers: bool,
    /// A static variable of a function may also be in the code of its callers.
    pub inlines_statics: bool,
    /// The function that the patch's stubs call.
    pub stub_marker: &'r [u8],
    /// Whether a symbol may belong to code that has changed, or is new.
    pub is_changed: &'r dyn Fn(&[u8]) -> bool,
    /// Whether a symbol's code differs in more than its layout and its line numbers.
    pub is_rewritten: &'r dyn Fn(&[u8]) -> bool,
}

/// What keeps a patch from being complete, or has to be checked against the source.
#[derive(Default)]
pub struct Shortfall<'a> {
    /// Functions that are needed, and of which there is only a stub.
    pub stubs: Vec<&'a [u8]>,
    /// Symbols that the patch needs and lacks, and that the base did not take from elsewhere.
    pub new_imports: Vec<&'a [u8]>,
    /// Stale definitions that the patch lacks, though the base's code still uses them.
    pub missing: Vec<Definition>,
    /// Replaced functions that may now throw, and whose old callers may not expect that.
    pub may_throw: Vec<Definition>,
    /// The patch initialises a variable that the base does not.
    pub has_new_initialiser: bool,
}

pub struct Resolution<'a> {
    pub shortfall: Shortfall<'a>,
    base: &'a Base<'a>,
    patch: Side<'a>,
    /// By atom of the base.
    is_stale: Vec<bool>,
    has_initialisers: bool,
    inlines_statics: bool,
    is_live: [Vec<bool>; 2],
    /// The base's constants without a name, by their bytes up to the last that is not zero.
    literals: FxHashMap<&'a [u8], Vec<AtomId>>,
}

impl<'a> Resolution<'a> {
    pub fn new(
        base: &'a Base<'a>,
        patch: &'a Atoms<'a>,
        replacement: &Replacement,
    ) -> Result<Self, Error> {
        let (old, patch) = (&base.side, Side::new(patch));
        let is_stale = |id| {
            replacement.stale.contains(&Definition(id))
                || replacement.has_initialisers && old.is_initialiser[id]
        };
        let mut resolution = Self {
            shortfall: Shortfall::default(),
            base,
            is_stale: old.ids().map(is_stale).collect(),
            has_initialisers: replacement.has_initialisers,
            inlines_statics: replacement.inlines_statics,
            is_live: [old, &patch].map(|side| vec![false; side.graph.atoms.len()]),
            literals: FxHashMap::default(),
            patch,
        };
        for (id, bytes) in old.ids().filter_map(|id| Some((id, literal(old, id)?))) {
            resolution.literals.entry(bytes).or_default().push(id);
        }
        resolution.check_custom_sections()?;
        resolution.mark_live(resolution.roots(replacement), replacement.stub_marker)?;
        resolution.check_thread_locals()?;
        resolution.check_initialisers(replacement)?;
        resolution.find_new_exceptions(replacement)?;
        Ok(resolution)
    }

    pub(super) fn side(&self, side: usize) -> &Side<'a> {
        [&self.base.side, &self.patch][side]
    }

    pub(super) fn is_live(&self, node: Node) -> bool {
        self.is_live[node.side][node.id]
    }

    pub fn changes_nothing(&self) -> bool {
        !self.is_stale.contains(&true) && !self.is_live[PATCH].contains(&true)
    }

    pub fn patch_defines(&self, name: &[u8]) -> bool {
        self.patch.names.find(name).is_some()
    }

    /// The definitions of the base that the new object has no version of.
    pub fn dropped(&self) -> impl Iterator<Item = Definition> {
        self.base.definitions().filter(|&Definition(id)| {
            let now = self.in_place_of(Node { side: BASE, id });
            !self.base.side.is_initialiser[id] && !now.is_some_and(|node| self.is_live(node))
        })
    }

    /// The names of the functions that come from the patch.
    pub fn new_functions(&self) -> impl Iterator<Item = &'a [u8]> {
        let taken = self.patch.ids().filter(|&id| self.is_live[PATCH][id]);
        let functions = taken.filter(|&id| self.patch.kind(id) == Kind::Function);
        functions.map(|id| self.patch.name(id))
    }

    /// The definitions of the base that the code from the patch refers to.
    pub fn used_by_patch(&self) -> impl Iterator<Item = Definition> {
        let taken = self.patch.ids().filter(|&id| self.is_live[PATCH][id]);
        let references = taken.flat_map(|id| &self.patch.graph.atoms[id].references);
        let targets = references.filter_map(|it| self.target_of(PATCH, it.target));
        targets
            .filter(|it| it.side == BASE)
            .map(|it| Definition(it.id))
    }

    fn target_of(&self, side: usize, target: Target) -> Option<Node> {
        match target {
            Target::Atom(id) => self.in_place_of(Node { side, id }),
            Target::Symbol(name) => self.definition_of(name),
        }
    }

    /// The constants that come from the patch, such as strings that the base lacks.
    pub fn new_constants(&self) -> impl Iterator<Item = &'a [u8]> {
        let is_constant = |&id: &AtomId| {
            self.is_live[PATCH][id]
                && matches!(
                    self.patch.kind(id),
                    Kind::Literal | Kind::Unnamed | Kind::Variable
                )
        };
        let atoms = &self.patch.graph.atoms;
        (self.patch.ids().filter(is_constant)).map(|id| &atoms[id].bytes[..])
    }

    /// The definition that a name has in the new object.
    pub(super) fn definition_of(&self, name: &[u8]) -> Option<Node> {
        let old = self.base.side.names.find(name);
        let old = old
            .filter(|&id| !self.is_stale[id])
            .map(|id| Node { side: BASE, id });
        old.or_else(|| {
            Some(Node {
                side: PATCH,
                id: self.patch.names.find(name)?,
            })
        })
    }

    /// The atom that stands for this one in the new object. `None` if it is stale and has no
    /// successor.
    pub(super) fn in_place_of(&self, node: Node) -> Option<Node> {
        let mut names = self.side(node.side).stable_names(node.id);
        match node.side {
            BASE if self.is_stale[node.id] => names.find_map(|name| self.definition_of(name)),
            BASE => Some(node),
            _ => {
                let mut found = names.filter_map(|name| self.definition_of(name));
                let old = found.find(|it| it.side == BASE);
                old.or_else(|| self.same_literal(node.id)).or(Some(node))
            }
        }
    }

    /// A constant may point to a string, so its address has to be the same in all functions.
    fn same_literal(&self, new: AtomId) -> Option<Node> {
        let (old, graph) = (self.base.side.graph, self.patch.graph);
        let alignment = graph.section_of(new).alignment();
        let fits = |&&id: &&AtomId| {
            old.atoms[id].size() >= graph.atoms[new].size()
                && old.section_of(id).alignment() >= alignment
                && old.atoms[id].range.start.is_multiple_of(alignment)
        };
        let mut equal = self.literals.get(literal(&self.patch, new)?)?.iter();
        equal.find(fits).map(|&id| Node { side: BASE, id })
    }

    /// A section with a name of the user's is one atom, so none of it can be replaced.
    fn check_custom_sections(&self) -> Result<(), Error> {
        let is_custom = |side: &Side, id: AtomId| {
            let section = side.graph.section_of(id);
            side.kind(id) == Kind::Section
                && section.size > 0
                && !side.is_initialiser[id]
                && !matches!(section.name, b".comment" | b".note.gnu.property")
        };
        let (old, new) = (&self.base.side, &self.patch);
        let is_in_base = |id: AtomId| {
            let mut symbols = new.names.symbols(id);
            new.names.is_named(id)
                && symbols.all(|it| old.names.find(it.name).is_some_and(|id| !self.is_stale[id]))
        };
        let stale = old
            .ids()
            .find(|&id| is_custom(old, id) && self.is_stale[id]);
        let added = new.ids().find(|&id| is_custom(new, id) && !is_in_base(id));
        let found =
            (stale.map(|id| old.graph.describe(id))).or(added.map(|id| new.graph.describe(id)));
        found.map_or(Ok(()), |what| {
            Err(Error::unsupported(format!("a change to the {what}")))
        })
    }

    fn roots(&self, replacement: &Replacement) -> Vec<Node> {
        let (old, new) = (&self.base.side, &self.patch);
        let is_old_root = |&id: &AtomId| {
            old.kind(id) == Kind::Section && (old.group(id).is_empty() || old.is_initialiser[id])
                || old.names.is_exported(id)
                || old.names.is_named(id) && is_unused(old, id)
                || old.graph.atoms[id].maybe_used && !self.is_stale[id]
        };
        let is_new_root = |&id: &AtomId| match new.kind(id) {
            Kind::Section => self.has_initialisers && new.is_initialiser[id],
            _ if new.names.is_exported(id) => true,
            _ => {
                new.group(id).is_empty()
                    && new.users[id].is_empty()
                    && new.stable_names(id).any(replacement.is_changed)
                    && old.names.find(new.name(id)).is_none()
            }
        };
        let old = old
            .ids()
            .filter(is_old_root)
            .map(|id| Node { side: BASE, id });
        let new = new
            .ids()
            .filter(is_new_root)
            .map(|id| Node { side: PATCH, id });
        (old.chain(new).filter_map(|node| self.in_place_of(node))).collect()
    }

    fn mark_live(&mut self, mut pending: Vec<Node>, stub_marker: &[u8]) -> Result<(), Error> {
        let old_symbols = self.base.side.graph.elf.symbols.iter();
        let imported = old_symbols.filter(|it| it.section.is_none());
        let mut imports: FxHashSet<&[u8]> = imported.map(|it| it.name).collect();
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut self.is_live[node.side][node.id], true) {
                continue;
            }
            let graph = self.side(node.side).graph;
            let group = self.side(node.side).group(node.id).iter();
            pending.extend(group.map(|&id| Node { id, ..node }));
            if node.side == BASE && self.is_stale[node.id] {
                return Err(Error::unsupported(format!(
                    "replacing only {}",
                    graph.describe(node.id)
                )));
            }
            for reference in &graph.atoms[node.id].references {
                let own = self.side(node.side).names.resolve(reference.target);
                let found = self.target_of(node.side, reference.target);
                match (found, own, reference.target) {
                    (Some(found), ..) => pending.push(found),
                    (None, Some(id), _) => self.shortfall.missing.push(Definition(id)),
                    (None, None, Target::Symbol(name)) if name == stub_marker => {
                        self.shortfall.stubs.push(self.patch.name(node.id));
                    }
                    (None, None, Target::Symbol(name)) if imports.insert(name) => {
                        self.shortfall.new_imports.push(name);
                    }
                    (None, None, _) => {}
                }
            }
        }
        Ok(())
    }

    /// One function initialises all of a unit's thread-locals, and the patch has only some of them.
    fn check_thread_locals(&self) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let initialises = |name: &[u8]| name == b"__tls_init" || name.starts_with(b"_ZTH");
        let is_stale =
            |id| self.is_stale[id] && old.names.symbols(id).any(|it| initialises(it.name));
        let is_new = |id: AtomId| {
            let mut names = new
                .names
                .symbols(id)
                .map(|it| it.name)
                .filter(|it| initialises(it));
            names.any(|name| self.is_live[PATCH][id] || old.names.find(name).is_none())
        };
        match old.ids().any(is_stale) || new.ids().any(is_new) {
            true => Err(Error::unsupported(
                "a change to the initialisers of thread-locals",
            )),
            false => Ok(()),
        }
    }

    /// The variables that both objects initialise must come in the same order. Any other must
    /// belong to the changed code, since a template's may be registering something.
    fn check_initialisers(&mut self, replacement: &Replacement) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let [before, after] = [old, new].map(|side| {
            let variables = side.initialised_variables().into_iter();
            variables.map(|id| side.name(id)).collect::<Vec<_>>()
        });
        let known: FxHashSet<_> = before.iter().copied().collect();
        // An initialiser need not refer to a variable of an empty class.
        let is_unreferenced =
            |&id: &AtomId| new.is_writable_variable(id) && new.users[id].is_empty();
        let unreferenced = new.ids().filter(is_unreferenced).map(|id| new.name(id));
        let is_unexplained = |name: &&[u8]| !(replacement.is_changed)(name);
        let unknown = unreferenced.filter(|name| old.names.find(name).is_none());
        if let Some(name) = unknown.into_iter().find(is_unexplained) {
            return Err(Error::unsupported(format!(
                "the new variable {}",
                text(name)
            )));
        }
        if !self.has_initialisers {
            self.shortfall.has_new_initialiser = after.iter().any(|name| !known.contains(name));
            return Ok(());
        }
        let [before, after] = [before, after].map(|all| all.into_iter().filter(is_unexplained));
        match before.eq(after) {
            true => Ok(()),
            false => Err(Error::unsupported(
                "a change to the initialisers of templates",
            )),
        }
    }

    /// Fails if an entity with a numbered name may now exist twice.
    pub(super) fn check_duplicates(&self) -> Result<(), Error> {
        let numbered = |at: usize| {
            let side = self.side(at);
            let has_identity = move |&id: &AtomId| {
                // Such as `__func__.1`, or C's `count.2`, which are in only one function's code.
                let is_static = !self.inlines_statics
                    && side.name(id).first().is_some_and(u8::is_ascii_alphabetic);
                let is_private = side.kind(id) == Kind::Variable
                    && (!side.is_writable(id) || is_static)
                    && !side.name(id).starts_with(b"_Z");
                self.is_live[at][id]
                    && side.names.is_named(id)
                    && side.stable_names(id).next().is_none()
                    && !is_private
            };
            side.ids().filter(has_identity).map(|id| side.name(id))
        };
        let old: FxHashSet<_> = numbered(BASE).map(without_numbers).collect();
        let twice = numbered(PATCH).find(|name| old.contains(&without_numbers(name)));
        // GCC counts unnamed types through the unit, even in names that other objects can see.
        let taken = self.patch.ids().filter(|&id| self.is_live[PATCH][id]);
        let used = taken.flat_map(|id| self.patch.uses(id).chain([id]));
        let renamed = (used.map(|id| self.patch.name(id)))
            .find(|name| memchr::memmem::find(name, b"._anon_").is_some());
        match twice.or(renamed) {
            Some(name) => Err(Error::unsupported(format!("a second {}", text(name)))),
            None => Ok(()),
        }
    }

    /// A replaced function throws no more than before if it makes no new call, and the same holds
    /// for the replaced functions that it calls.
    fn find_new_exceptions(&mut self, replacement: &Replacement) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let mut calls = FxHashMap::default();
        for id in new
            .ids()
            .filter(|&id| self.is_live[PATCH][id] && new.kind(id) == Kind::Function)
        {
            calls.insert(id, Calls::of(new, id, &Code::of(new.graph, id)?));
        }
        let mut replaced = Vec::new();
        for id in old.ids().filter(|&id| self.is_stale[id]) {
            if let Some(Node {
                side: PATCH,
                id: now,
            }) = self.in_place_of(Node { side: BASE, id })
                && let Some(new_calls) = calls.get(&now)
            {
                replaced.push((id, now, new_calls));
            }
        }
        let mut may_throw = FxHashSet::default();
        for &(id, _, after) in &replaced {
            let is_rewritten = old.stable_names(id).any(replacement.is_rewritten);
            if self.calls_more(id, after, is_rewritten, &calls) {
                may_throw.insert(id);
            }
        }
        let assumes = |id| self.base.dependence(Definition(id)) != Dependence::None;
        may_throw.retain(|&id| assumes(id));
        let mut pending: Vec<_> = may_throw.iter().copied().collect();
        while let Some(id) = pending.pop() {
            let mut callers = old.users[id]
                .iter()
                .filter(|&&it| old.kind(it) == Kind::Function);
            if callers.clone().any(|&caller| self.is_live[BASE][caller]) {
                self.shortfall.may_throw.push(Definition(id));
            }
            let is_new = |&&caller: &&AtomId| {
                self.is_stale[caller] && assumes(caller) && may_throw.insert(caller)
            };
            pending.extend(callers.by_ref().filter(is_new));
        }
        Ok(())
    }

    fn calls_more(
        &self,
        function: AtomId,
        after: &Calls<'a>,
        is_rewritten: bool,
        patch_calls: &FxHashMap<AtomId, Calls<'a>>,
    ) -> bool {
        let Some(before) = &self.base.callers.calls[function] else {
            return true;
        };
        let name_in = |side: &Side<'a>, called| match called {
            Callee::Defined(id) => side.stable_names(id).min(),
            Callee::External(name) => Some(name),
            Callee::Pointer => None,
        };
        let old = &self.base.side;
        let mut known: FxHashSet<_> = before
            .normal
            .iter()
            .filter_map(|&it| name_in(old, it))
            .collect();
        for called in &before.normal {
            if let &Callee::Defined(id) = called {
                known.extend(old.stable_names(id));
            }
        }
        let is_harmless = |called: Callee<'a>| match name_in(&self.patch, called) {
            Some(name) if known.contains(name) => true,
            _ if called == Callee::Pointer => true,
            _ => self.calls_nothing_unknown(called, patch_calls),
        };
        let has_new_pointer_call = match is_rewritten {
            true => after.through_pointers() > 0,
            false => after.through_pointers() > before.through_pointers(),
        };
        is_rewritten && before.has_exception_table
            || has_new_pointer_call
            || !after.normal.iter().copied().all(is_harmless)
    }

    /// Whether a call in the patch leads only to functions of this unit, and so to no `throw`.
    fn calls_nothing_unknown(
        &self,
        first: Callee<'a>,
        patch_calls: &FxHashMap<AtomId, Calls<'a>>,
    ) -> bool {
        let (mut pending, mut seen) = (vec![(PATCH, first)], FxHashSet::default());
        while let Some((side, called)) = pending.pop() {
            let node = match called {
                Callee::Defined(id) => self.in_place_of(Node { side, id }),
                Callee::External(name) => self.definition_of(name),
                Callee::Pointer => None,
            };
            let calls = node.and_then(|node| match node.side {
                BASE => self.base.callers.calls[node.id].as_ref(),
                _ => patch_calls.get(&node.id),
            });
            let Some((node, calls)) = node.zip(calls) else {
                return false;
            };
            if seen.insert(node) {
                pending.extend(calls.normal.iter().map(|&it| (node.side, it)));
            }
        }
        true
    }
}

/// Whether nothing outside its COMDAT group refers to it or to that group.
fn is_unused(side: &Side, id: AtomId) -> bool {
    let group = side.group(id);
    let members = group
        .iter()
        .filter(|&&it| side.names.is_named(it))
        .chain([&id]);
    let mut users = members.flat_map(|&member| &side.users[member]);
    users.all(|user| {
        group.contains(user) || side.kind(*user) == Kind::Unnamed && side.users[*user] == [id]
    })
}

/// The bytes of a constant without a name, up to the last that is not zero.
fn literal<'a>(side: &Side<'a>, id: AtomId) -> Option<&'a [u8]> {
    let (atom, section) = (&side.graph.atoms[id], side.graph.section_of(id));
    let is_literal = section.name.starts_with(b".rodata")
        && !section.has(elf::SHF_GROUP)
        && !side.names.is_named(id)
        && atom.references.is_empty();
    let length = atom.bytes.iter().rposition(|&byte| byte != 0);
    is_literal.then(|| &atom.bytes[..length.map_or(0, |last| last + 1)])
}
