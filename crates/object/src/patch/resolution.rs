//! Decides which atoms of the base and of the patch make up the new object, and finds out whether
//! the patch has all that is needed.

use object::elf;
use rustc_hash::{FxHashMap, FxHashSet};

use super::base::{Base, Definition};
use super::side::{Atoms, Side};
use crate::Error;
use crate::atoms::atom::{AtomId, Kind, Target};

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
    pub stub_marker: &'static [u8],
    /// Whether a symbol may belong to code that has changed, or is new.
    pub is_changed: &'r dyn Fn(&[u8]) -> bool,
    /// The same for a variable, which may only have the name of a changed function.
    pub is_changed_variable: &'r dyn Fn(&[u8]) -> bool,
    /// Whether a symbol's code differs in more than its layout and its line numbers.
    pub is_rewritten: &'r dyn Fn(&[u8]) -> bool,
    /// Whether a symbol is that of a variable which is declared constant.
    pub is_constant: &'r dyn Fn(&[u8]) -> bool,
    /// Whether a symbol comes from a template.
    pub is_instantiated: &'r dyn Fn(&[u8]) -> bool,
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
    pub(super) base: &'a Base<'a>,
    pub(super) patch: Side<'a>,
    /// By atom of the base.
    pub(super) is_stale: Vec<bool>,
    pub(super) has_initialisers: bool,
    pub(super) inlines_statics: bool,
    pub(super) stub_marker: &'static [u8],
    pub(super) is_live: [Vec<bool>; 2],
    /// The base's constants without a name, by their bytes up to the last that is not zero.
    literals: FxHashMap<&'a [u8], Vec<AtomId>>,
}

impl<'a> Resolution<'a> {
    pub fn new(
        base: &'a Base<'a>,
        patch: &'a Atoms<'a>,
        replacement: &Replacement,
    ) -> Result<Self, Error> {
        let (old, patch) = (&base.side, Side::new(patch, base.assumptions.optimises)?);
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
            stub_marker: replacement.stub_marker,
            is_live: [old, &patch].map(|side| vec![false; side.graph.atoms.len()]),
            literals: FxHashMap::default(),
            patch,
        };
        for (id, bytes) in old.ids().filter_map(|id| Some((id, literal(old, id)?))) {
            resolution.literals.entry(bytes).or_default().push(id);
        }
        resolution.check_custom_sections()?;
        resolution.mark_live(resolution.roots(replacement))?;
        resolution.check_thread_locals()?;
        resolution.check_initialisers(replacement)?;
        match base.assumptions.optimises {
            true => resolution.check_variables(replacement)?,
            false => resolution.find_new_exceptions(replacement)?,
        }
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

    /// The definitions of the base that the new object has no version of, under one of their names.
    pub fn dropped(&self) -> impl Iterator<Item = Definition> {
        self.base.definitions().filter(|&Definition(id)| {
            let now = self.in_place_of(Node { side: BASE, id });
            let mut linked = self.base.side.names.symbols(id).filter(|it| !it.is_local());
            let is_kept = now.is_some_and(|node| self.is_live(node))
                && linked.all(|it| self.definition_of(it.name).is_some());
            !self.base.side.is_initialiser[id] && !is_kept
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
            .filter(|&id| !self.is_stale[id] && self.base.side.is_callable(id))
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
            _ if !self.may_yield(node.id) => Some(node),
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

    fn roots(&self, replacement: &Replacement) -> Vec<Node> {
        let (old, new) = (&self.base.side, &self.patch);
        // The table of a `switch` statement goes with its function.
        let is_stale_table = |id: AtomId| {
            let is_stale = |it: AtomId| self.is_stale[it] && old.kind(it) == Kind::Function;
            let references = &old.graph.atoms[id].references;
            old.kind(id) == Kind::Unnamed
                && references.iter().any(|it| it.addend != 0)
                && old.uses(id).all(is_stale)
                && old.users[id].iter().copied().all(is_stale)
        };
        let is_old_root = |&id: &AtomId| {
            old.kind(id) == Kind::Section && (old.group(id).is_empty() || old.is_initialiser[id])
                || old.names.is_exported(id)
                || old.names.is_named(id) && is_unused(old, id)
                || old.graph.atoms[id].maybe_used && !self.is_stale[id] && !is_stale_table(id)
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

    fn mark_live(&mut self, mut pending: Vec<Node>) -> Result<(), Error> {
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
                    (None, None, Target::Symbol(name)) if name == self.stub_marker => {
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
        && (!section.has(elf::SHF_GROUP) || side.has_own_group(id))
        && !side.names.is_named(id)
        && atom.references.is_empty();
    let length = atom.bytes.iter().rposition(|&byte| byte != 0);
    is_literal.then(|| &atom.bytes[..length.map_or(0, |last| last + 1)])
}
