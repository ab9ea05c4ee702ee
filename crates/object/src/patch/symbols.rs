//! The new object's symbols, and what each old reference stands for among them.

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::resolution::{BASE, Node, PATCH, Resolution};
use crate::Error;
use crate::elf::Symbol;
use crate::error::text;
use crate::merge::output::{OutputSymbol, Places, Target};

pub struct Symbols<'r, 'a> {
    resolution: &'r Resolution<'a>,
    places: &'r Places,
    pub all: Vec<OutputSymbol<'a>>,
    /// By side and index, the local symbols that stay.
    locals: [Vec<Option<usize>>; 2],
    globals: FxHashMap<&'a [u8], usize>,
    /// Labels for atoms that the other side refers to.
    labels: FxHashMap<Node, usize>,
}

impl<'r, 'a> Symbols<'r, 'a> {
    /// Starts with the definitions that stay. Undefined symbols are added as they are used.
    pub fn new(resolution: &'r Resolution<'a>, places: &'r Places) -> Result<Self, Error> {
        let tables = [BASE, PATCH].map(|side| &resolution.side(side).graph.elf.symbols);
        let mut symbols = Self {
            resolution,
            places,
            all: Vec::new(),
            locals: tables.map(|table| vec![None; table.len()]),
            globals: FxHashMap::default(),
            labels: FxHashMap::default(),
        };
        for (side, table) in tables.into_iter().enumerate() {
            for (index, symbol) in table.iter().enumerate().skip(1) {
                if symbols.stays(side, symbol) {
                    symbols.define(side, index, symbol)?;
                }
            }
        }
        Ok(symbols)
    }

    fn stays(&self, side: usize, symbol: &Symbol) -> bool {
        let Some(section) = symbol.section else {
            // The file's name, or a common or absolute symbol.
            let is_new = !symbol.is_local() && !self.globals.contains_key(symbol.name);
            return symbol.is_defined() && (side == BASE || is_new);
        };
        let graph = self.resolution.side(side).graph;
        let is_live = |id| self.resolution.is_live(Node { side, id });
        !symbol.is_section()
            && self.places[side][section].is_some()
            && graph.locate(section, symbol.value).is_none_or(is_live)
    }

    fn define(&mut self, side: usize, index: usize, symbol: &Symbol<'a>) -> Result<(), Error> {
        let at = self.push(OutputSymbol {
            name: symbol.name,
            raw: *symbol.raw,
            place: symbol
                .section
                .and_then(|section| self.places[side][section]),
            group: None,
            is_needed: true,
        });
        if symbol.is_local() {
            self.locals[side][index] = Some(at);
        } else if self.globals.insert(symbol.name, at).is_some() {
            let name = text(symbol.name);
            return Err(Error::unsupported(format!("two definitions of {name}")));
        }
        Ok(())
    }

    fn push(&mut self, symbol: OutputSymbol<'a>) -> usize {
        self.all.push(symbol);
        self.all.len() - 1
    }

    /// A symbol of an atom that stays where it is, and what to add to the addend.
    pub fn own(&self, side: usize, index: usize, symbol: &Symbol) -> Option<(Target, u64)> {
        if !symbol.is_section() {
            return Some((Target::Symbol(self.locals[side][index]?), 0));
        }
        let place = self.places[side][symbol.section?]?;
        Some((Target::Section(place.section), place.offset))
    }

    /// A symbol that other objects can see, if the new object has it so far.
    pub fn find(&self, name: &[u8]) -> Option<Target> {
        self.globals.get(name).copied().map(Target::Symbol)
    }

    /// What a reference by name means, which may be a local definition of the other side.
    pub fn named(&mut self, symbol: &Symbol<'a>) -> Target {
        if let Some(target) = self.find(symbol.name) {
            return target;
        }
        let definition = self.resolution.definition_of(symbol.name);
        if let Some(node) = definition.filter(|&node| self.resolution.is_live(node)) {
            return self.start_of(node);
        }
        let at = self.push(OutputSymbol {
            name: symbol.name,
            raw: *symbol.raw,
            place: None,
            group: None,
            is_needed: true,
        });
        self.globals.insert(symbol.name, at);
        Target::Symbol(at)
    }

    /// A local symbol, so that the reference still binds within the object.
    pub fn start_of(&mut self, node: Node) -> Target {
        let side = self.resolution.side(node.side);
        let atom = &side.graph.atoms[node.id];
        let starts_it = |&&index: &&usize| side.graph.elf.symbols[index].value == atom.range.start;
        let mut named = side.names.indexes(node.id).iter().filter(starts_it);
        let local = named.find_map(|&index| self.locals[node.side][index]);
        if let Some(at) = local.or(self.labels.get(&node).copied()) {
            return Target::Symbol(at);
        }
        let mut raw = elf::Sym64::default();
        let is_thread_local = side.graph.section_of(node.id).has(elf::SHF_TLS);
        let kind = if is_thread_local {
            elf::STT_TLS
        } else {
            elf::STT_NOTYPE
        };
        raw.set_st_info(elf::STB_LOCAL, kind);
        raw.st_value.set(LE, atom.range.start);
        let at = self.push(OutputSymbol {
            name: b".Lrecut",
            raw,
            place: self.places[node.side][atom.section],
            group: None,
            is_needed: true,
        });
        self.labels.insert(node, at);
        Target::Symbol(at)
    }

    /// GCC names some groups by a local symbol in the group's own table.
    pub fn signature(&mut self, side: usize, index: usize, group: usize) -> Target {
        let symbol = &self.resolution.side(side).graph.elf.symbols[index];
        let known = match symbol.is_local() {
            true => self.locals[side][index],
            false => self.globals.get(symbol.name).copied(),
        };
        Target::Symbol(known.unwrap_or_else(|| {
            let mut raw = elf::Sym64::default();
            raw.set_st_info(elf::STB_LOCAL, elf::STT_NOTYPE);
            self.push(OutputSymbol {
                name: symbol.name,
                raw,
                place: None,
                group: Some(group),
                is_needed: true,
            })
        }))
    }
}
