//! What has to be known of either object, the base or the patch.

use iced_x86::OpKind;
use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::numbering::{is_numbered, runs_initialisers};
use crate::atoms::atom::{AtomId, Kind, Target};
use crate::atoms::code::Code;
use crate::atoms::graph::{Graph, has_atoms};
use crate::atoms::names::Names;
use crate::elf::{Elf, Section, Symbol};
use crate::error::text;
use crate::section_name::REDZONE_RECORD;
use crate::{Error, merge};

/// An object's tables.
pub struct Parsed<'a>(Elf<'a>);

/// An object cut into atoms.
pub struct Atoms<'a>(Graph<'a>);

impl<'a> Parsed<'a> {
    pub fn new(object: &'a [u8]) -> Result<Self, Error> {
        let elf = Elf::parse(object)?;
        if elf.machine() != elf::EM_X86_64 {
            return Err(Error::unsupported("other targets than x86-64"));
        }
        let is_unplaceable = |symbol: &&Symbol| {
            let kind = symbol.raw.st_type();
            kind == elf::STT_GNU_IFUNC
                || [elf::STT_FUNC, elf::STT_OBJECT].contains(&kind)
                    && symbol.section.is_some()
                    && symbol.size == 0
        };
        if let Some(symbol) = elf.symbols.iter().find(is_unplaceable) {
            return Err(Error::unsupported(format!(
                "the symbol {}",
                text(symbol.name)
            )));
        }
        let is_content =
            |it: &&Section| has_atoms(it) && (it.size > 0 || it.name != b".linker-options");
        for section in elf
            .sections
            .iter()
            .filter(is_content)
            .chain(elf.debug_sections())
        {
            merge::check_section(section)?;
        }
        Ok(Self(elf))
    }

    pub fn atoms(&'a self) -> Result<Atoms<'a>, Error> {
        let graph = Graph::build(&self.0)?;
        let is_uncut = |&id: &AtomId| {
            let section = graph.section_of(id);
            graph.atoms[id].kind == Kind::Section && section.size > 0 && section.is_ordinary()
        };
        match (0..graph.atoms.len()).find(is_uncut) {
            Some(id) => Err(Error::unsupported(graph.describe(id))),
            None => Ok(Atoms(graph)),
        }
    }
}

pub struct Side<'a> {
    pub graph: &'a Graph<'a>,
    pub names: Names<'a>,
    /// By atom: the others that refer to it.
    pub users: Vec<Vec<AtomId>>,
    /// By atom: whether it is a list of initialisers, or code that the compiler made for one.
    pub is_initialiser: Vec<bool>,
    /// The internal functions that keep the usual calling convention. `None` if all do.
    pub address_taken: Option<FxHashSet<AtomId>>,
    groups: FxHashMap<&'a [u8], Vec<AtomId>>,
}

impl<'a> Side<'a> {
    pub fn new(Atoms(graph): &'a Atoms<'a>, is_optimised: bool) -> Result<Self, Error> {
        let mut side = Self {
            graph,
            names: Names::of(graph),
            users: vec![Vec::new(); graph.atoms.len()],
            is_initialiser: Vec::new(),
            address_taken: None,
            groups: FxHashMap::default(),
        };
        for id in side.ids() {
            for target in side.uses(id).collect::<Vec<_>>() {
                // A function's unwind record refers back to it, which is no use.
                let is_use = target != id && graph.atoms[id].kind != Kind::Unwind
                    || graph.atoms[target].kind != Kind::Function;
                if is_use && side.users[target].last() != Some(&id) {
                    side.users[target].push(id);
                }
            }
            if let Some((_, signature)) = graph.group_of[graph.atoms[id].section] {
                side.groups.entry(signature).or_default().push(id);
            }
            let lists = [elf::SHT_INIT_ARRAY, elf::SHT_FINI_ARRAY];
            let is_initialiser = lists.contains(&graph.section_of(id).header.sh_type.get(LE))
                || side.names.symbols(id).any(|it| runs_initialisers(it.name));
            side.is_initialiser.push(is_initialiser);
        }
        side.address_taken = is_optimised
            .then(|| side.find_address_taken())
            .transpose()?;
        Ok(side)
    }

    /// The internal functions that something refers to other than by a call or a jump.
    fn find_address_taken(&self) -> Result<FxHashSet<AtomId>, Error> {
        let internal = |target| {
            let found = self.names.resolve(target);
            found.filter(|&id| self.kind(id) == Kind::Function && self.is_local(id))
        };
        let mut taken = FxHashSet::default();
        for id in self.ids() {
            let references = &self.graph.atoms[id].references;
            match self.kind(id) {
                Kind::Function if references.iter().any(|it| internal(it.target).is_some()) => {
                    let steps = Code::of(self.graph, id)?.steps.into_iter();
                    let others =
                        steps.filter(|it| it.instruction.op0_kind() != OpKind::NearBranch64);
                    taken.extend(others.filter_map(|it| internal(it.reference?.target)));
                }
                Kind::Function | Kind::Unwind => {}
                // The table of a `switch` statement points into a function, or just past its end.
                Kind::Unnamed
                    if references
                        .iter()
                        .any(|it| it.addend != 0 && self.is_code(it.target)) => {}
                _ => {
                    let starts = references.iter().filter(|it| it.addend == 0);
                    taken.extend(starts.filter_map(|it| internal(it.target)));
                }
            }
        }
        Ok(taken)
    }

    fn is_code(&self, target: Target) -> bool {
        (self.names.resolve(target)).is_some_and(|id| self.kind(id) == Kind::Function)
    }

    pub fn ids(&self) -> std::ops::Range<AtomId> {
        0..self.graph.atoms.len()
    }

    pub fn kind(&self, id: AtomId) -> Kind {
        self.graph.atoms[id].kind
    }

    /// The atoms of this object that it refers to.
    pub fn uses(&self, id: AtomId) -> impl Iterator<Item = AtomId> {
        let references = self.graph.atoms[id].references.iter();
        references.filter_map(|it| self.names.resolve(it.target))
    }

    /// The atoms of its COMDAT group, which the linker keeps or drops together.
    pub fn group(&self, id: AtomId) -> &[AtomId] {
        let signature = self.graph.group_of[self.graph.atoms[id].section];
        signature.map_or(&[], |(_, name)| &self.groups[name])
    }

    /// Whether its group only ties it to AddressSanitizer's record of it. No other object has one
    /// of that name.
    pub fn has_own_group(&self, id: AtomId) -> bool {
        let is_record = |&it: &AtomId| self.graph.section_of(it).name == REDZONE_RECORD;
        self.group(id).iter().any(is_record)
    }

    /// Those of its names that stand for the same entity in any object of the unit.
    pub fn stable_names(&self, id: AtomId) -> impl Iterator<Item = &'a [u8]> + Clone {
        let is_stable = |it: &&Symbol| !it.is_local() || !is_numbered(it.name);
        self.names.symbols(id).filter(is_stable).map(|it| it.name)
    }

    pub fn name(&self, id: AtomId) -> &'a [u8] {
        let first = self.names.symbols(id).map(|it| it.name).next();
        self.stable_names(id).next().or(first).unwrap_or_default()
    }

    pub fn is_local(&self, id: AtomId) -> bool {
        self.names.symbols(id).all(Symbol::is_local)
    }

    /// Whether code from another compile can refer to it.
    pub fn is_callable(&self, id: AtomId) -> bool {
        self.kind(id) != Kind::Function
            || !self.is_local(id)
            || (self.address_taken.as_ref()).is_none_or(|it| it.contains(&id))
    }

    pub fn is_writable(&self, id: AtomId) -> bool {
        let section = self.graph.section_of(id);
        section.has(elf::SHF_WRITE) && !merge::is_constant(section)
    }

    /// One in a section that the linker has to keep is not cut out of that section.
    pub fn is_writable_variable(&self, id: AtomId) -> bool {
        matches!(self.kind(id), Kind::Variable | Kind::Section)
            && self.names.is_named(id)
            && self.is_writable(id)
    }

    /// The variables that the initialisers refer to, in the order of their first references.
    pub fn initialised_variables(&self) -> Vec<AtomId> {
        let mut is_seen = vec![false; self.graph.atoms.len()];
        let mut variables = Vec::new();
        let lists = self.ids().filter(|&id| self.is_initialiser[id]);
        let mut pending: Vec<_> = lists.filter(|&id| self.kind(id) == Kind::Section).collect();
        pending.reverse();
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut is_seen[id], true) {
                continue;
            }
            if self.is_initialiser[id] {
                let start = pending.len();
                pending.extend(self.uses(id));
                pending[start..].reverse();
            } else if self.is_writable_variable(id) {
                variables.push(id);
            }
        }
        variables
    }
}
