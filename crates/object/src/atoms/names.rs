//! The symbols that name an object's atoms.

use object::elf;
use rustc_hash::FxHashMap;

use super::atom::{AtomId, Kind, Target};
use super::graph::Graph;
use crate::elf::Symbol;

pub struct Names<'a> {
    /// By atom, as indexes into the symbol table.
    symbols: Vec<Vec<usize>>,
    atoms: FxHashMap<&'a [u8], AtomId>,
    graph: &'a Graph<'a>,
}

impl<'a> Names<'a> {
    pub fn of(graph: &'a Graph<'a>) -> Self {
        let mut names = Self {
            symbols: vec![Vec::new(); graph.atoms.len()],
            atoms: FxHashMap::default(),
            graph,
        };
        for (index, symbol) in graph.elf.symbols.iter().enumerate() {
            let kinds = [elf::STT_FUNC, elf::STT_OBJECT, elf::STT_TLS];
            let is_entity = kinds.contains(&symbol.raw.st_type()) && !is_label(symbol);
            if (is_entity || !symbol.is_local())
                && let Some(id) = symbol.section.and_then(|at| graph.locate(at, symbol.value))
                && graph.atoms[id].kind != Kind::Literal
            {
                names.symbols[id].push(index);
                names.atoms.insert(symbol.name, id);
            }
        }
        names
    }

    pub fn indexes(&self, id: AtomId) -> &[usize] {
        &self.symbols[id]
    }

    pub fn symbols(&self, id: AtomId) -> impl Iterator<Item = &'a Symbol<'a>> + Clone {
        let table = &self.graph.elf.symbols;
        self.symbols[id].iter().map(move |&index| &table[index])
    }

    pub fn is_named(&self, id: AtomId) -> bool {
        !self.symbols[id].is_empty()
    }

    pub fn find(&self, name: &[u8]) -> Option<AtomId> {
        self.atoms.get(name).copied()
    }

    /// `None` if the object does not define it.
    pub fn resolve(&self, target: Target) -> Option<AtomId> {
        match target {
            Target::Atom(id) => Some(id),
            Target::Symbol(name) => self.find(name),
        }
    }

    /// Whether other objects can use it, and have no copy of their own.
    pub fn is_exported(&self, id: AtomId) -> bool {
        // Under AddressSanitizer, Clang gives an ordinary variable a group too.
        let is_grouped = self.graph.group_of[self.graph.atoms[id].section].is_some();
        let is_strong = |it: &Symbol| it.raw.st_bind() == elf::STB_GLOBAL;
        self.symbols(id)
            .any(|it| !it.is_local() && (!is_grouped || is_strong(it)))
    }
}

/// Whether the compiler made the name up for a constant. Under AddressSanitizer, Clang's lack `.L`.
fn is_label(symbol: &Symbol) -> bool {
    let prefixes = [
        ".L",
        ".str",
        "__func__._Z",
        "__FUNCTION__._Z",
        "__PRETTY_FUNCTION__._Z",
        "__const.",
    ];
    prefixes
        .iter()
        .any(|it| symbol.name.starts_with(it.as_bytes()))
}
