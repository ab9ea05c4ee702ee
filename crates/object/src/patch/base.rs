//! The last whole object, as the planning of a patch sees it.

use object::elf;
use rustc_hash::FxHashSet;

use super::callers::{Assumptions, Callers, Dependence};
use super::side::{Atoms, Side};
use crate::Error;
use crate::atoms::atom::{AtomId, Kind};

/// A function or variable of the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Definition(pub(super) AtomId);

pub struct Base<'a> {
    pub assumptions: Assumptions,
    pub(super) side: Side<'a>,
    pub(super) callers: Callers<'a>,
}

impl<'a> Base<'a> {
    pub fn new(atoms: &'a Atoms<'a>, assumptions: Assumptions) -> Result<Self, Error> {
        let side = Side::new(atoms, assumptions.optimises)?;
        let callers = Callers::new(&side, assumptions)?;
        Ok(Self {
            assumptions,
            side,
            callers,
        })
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        let is_named = |&id: &AtomId| self.side.names.is_named(id);
        self.side.ids().filter(is_named).map(Definition)
    }

    /// The symbols that it takes from other objects.
    pub fn imports(&self) -> Vec<&'a [u8]> {
        let symbols = self.side.graph.elf.symbols.iter();
        symbols
            .filter(|it| !it.is_defined())
            .map(|it| it.name)
            .collect()
    }

    pub fn names(&self, Definition(id): Definition) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.side.names.symbols(id).map(|symbol| symbol.name)
    }

    pub fn name(&self, Definition(id): Definition) -> &'a [u8] {
        self.side.name(id)
    }

    pub fn is_function(&self, Definition(id): Definition) -> bool {
        self.side.kind(id) == Kind::Function
    }

    /// Whether other objects can use it, and have no copy of their own.
    pub fn is_exported(&self, Definition(id): Definition) -> bool {
        self.side.names.is_exported(id)
    }

    pub fn is_local(&self, Definition(id): Definition) -> bool {
        self.side.is_local(id)
    }

    /// Whether code from another compile can refer to it.
    pub fn is_callable(&self, Definition(id): Definition) -> bool {
        self.side.is_callable(id)
    }

    pub fn size(&self, Definition(id): Definition) -> u64 {
        self.side.graph.atoms[id].size()
    }

    /// Whether a patch's definition of the same name is the same entity.
    pub fn has_stable_name(&self, Definition(id): Definition) -> bool {
        self.side.stable_names(id).next().is_some()
    }

    /// Whether the compiler made it to run the initialisers of variables.
    pub fn is_initialiser(&self, Definition(id): Definition) -> bool {
        self.side.is_initialiser[id]
    }

    /// The definitions that the linker keeps or drops together with it.
    pub fn group(&self, Definition(id): Definition) -> impl Iterator<Item = Definition> {
        let members = self.side.group(id).iter().copied();
        let named = members.filter(|&id| self.side.names.is_named(id));
        named.map(Definition)
    }

    /// The definitions that refer to it, also through data without a name.
    pub fn users(&self, Definition(id): Definition) -> Vec<Definition> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::from_iter([id]));
        let mut pending = self.side.users[id].clone();
        while let Some(user) = pending.pop() {
            match self.side.names.is_named(user) {
                _ if !seen.insert(user) => {}
                true => found.push(Definition(user)),
                false => pending.extend(&self.side.users[user]),
            }
        }
        found.sort_unstable();
        found
    }

    /// These, and all that they lead to.
    pub fn reachable_from(&self, first: Vec<Definition>) -> Vec<Definition> {
        let mut pending: Vec<_> = first.into_iter().map(|it| it.0).collect();
        let mut seen: FxHashSet<_> = pending.iter().copied().collect();
        while let Some(id) = pending.pop() {
            pending.extend(self.side.uses(id).filter(|&it| seen.insert(it)));
        }
        self.definitions()
            .filter(|it| seen.contains(&it.0))
            .collect()
    }

    pub fn initialised_variables(&self) -> impl Iterator<Item = Definition> {
        self.side
            .initialised_variables()
            .into_iter()
            .map(Definition)
    }

    /// The variables that matter even if no function refers to them: those that initialisers may
    /// set, and those that nothing uses.
    pub fn standalone_variables(&self) -> impl Iterator<Item = Definition> {
        let side = &self.side;
        let is_standalone = |&id: &AtomId| {
            let is_thread_local =
                side.graph.section_of(id).has(elf::SHF_TLS) && !side.name(id).starts_with(b"_ZZ");
            side.is_writable_variable(id) && (side.users[id].is_empty() || is_thread_local)
                || side.kind(id) == Kind::Section && side.names.is_named(id)
        };
        self.initialised_variables()
            .chain(side.ids().filter(is_standalone).map(Definition))
    }

    pub fn is_writable(&self, Definition(id): Definition) -> bool {
        self.side.is_writable(id)
    }

    /// What the code of its callers owes to its present body.
    pub fn dependence(&self, Definition(id): Definition) -> Dependence {
        self.callers.dependence(&self.side, id)
    }
}
