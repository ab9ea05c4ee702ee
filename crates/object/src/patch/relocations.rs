//! Points each reference at the definition that stays.

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::resolution::{Node, PATCH, Resolution};
use super::symbols::Symbols;
use crate::atoms::atom::{self, Kind, Via};
use crate::elf::{Elf, Rela};
use crate::error::text;
use crate::merge::output::{OutputSection, Places, Reference, Target};
use crate::merge::{DiscardedSection, SectionId};
use crate::{Error, section_name};

/// `int3`
const TRAP: u8 = 0xcc;

pub struct Linker<'r, 'a> {
    pub resolution: &'r Resolution<'a>,
    pub elves: [&'r Elf<'r>; 2],
    pub places: &'r Places,
    pub strings: &'r FxHashMap<u64, u64>,
    pub symbols: Symbols<'r, 'a>,
    pub discarded: DiscardedSection,
}

impl<'a> Linker<'_, 'a> {
    /// `None` for a relocation in what is dead.
    pub fn target(&mut self, from: SectionId, rela: &Rela) -> Result<Option<(Target, i64)>, Error> {
        let (side, resolution) = (from.part, self.resolution);
        let graph = resolution.side(side).graph;
        let relocation = graph.elf.relocation(rela)?;
        let (symbol, addend) = (relocation.symbol, relocation.addend);
        let is_unwind = section_name::is_unwind(graph.elf.sections[from.index].name);
        let owner = graph
            .locate(from.index, relocation.offset)
            .filter(|_| !is_unwind);
        let dead = owner.filter(|&id| !resolution.is_live(Node { side, id }));
        let own = match symbol.is_local() {
            true => graph
                .local_target(from.index, &relocation)
                .map(|id| Node { side, id }),
            false => None,
        };
        let now = match own {
            // A group may keep a second copy of an internal function, with its own unwind record.
            Some(node) if is_unwind && resolution.is_live(node) => Some(node),
            Some(node) => resolution.in_place_of(node),
            None => resolution.definition_of(symbol.name),
        };
        let now = now.filter(|&node| resolution.is_live(node));
        // Code may read data without a name beyond the address that it refers to, so what seems
        // dead keeps the relocations that still have a target.
        if dead
            .is_some_and(|id| graph.atoms[id].kind != Kind::Unnamed || now.is_none() || now != own)
        {
            return Ok(None);
        }
        let lost = || Error::unsupported(format!("a reference to what {} held", text(symbol.name)));
        Ok(Some(match (own, now) {
            _ if !symbol.is_local() => (self.symbols.named(symbol), addend),
            (Some(own), Some(now)) if own != now => {
                let atom = &graph.atoms[own.id];
                let offset = atom.distance_to(relocation.target_offset());
                self.check_rebinding(own, now, offset)?;
                (self.symbols.start_of(now), offset)
            }
            _ => {
                let index = rela.r_sym(LE, false) as usize;
                let (target, base) = self.symbols.own(side, index, symbol).ok_or_else(lost)?;
                (target, addend.wrapping_add_unsigned(base))
            }
        }))
    }

    /// `offset` is from the start of the old target, and may make up for the rest of an instruction.
    fn check_rebinding(&self, old: Node, new: Node, offset: i64) -> Result<(), Error> {
        let (graph, side) = (
            self.resolution.side(old.side).graph,
            self.resolution.side(new.side),
        );
        let is_exact = match graph.atoms[old.id].kind {
            Kind::Function => (-8..=0).contains(&offset),
            _ if old.side == PATCH => true,
            // The end of one variable of the base is also the start of the next.
            _ => {
                !self.may_follow_array(old) && graph.atoms[old.id].size() <= size_of::<u64>() as u64
            }
        };
        // The linker may drop a group, and a local reference to it would then lead nowhere.
        match is_exact && (side.group(new.id).is_empty() || side.has_own_group(new.id)) {
            true => Ok(()),
            false => Err(Error::unsupported(format!(
                "moving {}",
                graph.describe(old.id)
            ))),
        }
    }

    fn may_follow_array(&self, Node { side, id }: Node) -> bool {
        let atoms = &self.resolution.side(side).graph.atoms;
        let before = id
            .checked_sub(1)
            .map(|it| &atoms[it])
            .filter(|it| it.section == atoms[id].section);
        before.is_some_and(|it| it.kind == Kind::Variable && it.range.end == atoms[id].range.start)
    }

    pub fn debug_target(&mut self, side: usize, rela: &Rela) -> Result<(Target, i64), Error> {
        let (resolution, elf) = (self.resolution, self.elves[side]);
        let graph = resolution.side(side).graph;
        let index = rela.r_sym(LE, false) as usize;
        let relocation = elf.relocation(rela)?;
        let (symbol, offset) = (&graph.elf.symbols[index], relocation.target_offset());
        let Some(section) = symbol.section else {
            // Debug info must not make the program need a symbol.
            return Ok(match self.symbols.find(symbol.name) {
                Some(target) => (target, relocation.addend),
                None => (self.discarded.nowhere(), 0),
            });
        };
        let place = self.places[side][section];
        if let Some(place) =
            place.filter(|_| side == PATCH && elf.sections[section].name == b".debug_str")
        {
            let found = self
                .strings
                .get(&offset)
                .ok_or_else(|| Error::unsupported("a shared debug string"))?;
            return Ok((Target::Section(place.section), *found as i64));
        }
        // A variable is the same one on both sides, but a function's code is not.
        let is_code = elf.sections[section].has(elf::SHF_EXECINSTR);
        let variable = graph.locate(section, offset).filter(|_| !is_code);
        if let Some(own) = variable
            .map(|id| Node { side, id })
            .filter(|&it| !resolution.is_live(it))
        {
            let now = resolution
                .in_place_of(own)
                .filter(|&it| resolution.is_live(it));
            return Ok(match now {
                Some(now) => {
                    let offset = graph.atoms[own.id].distance_to(offset);
                    let global = self.symbols.find(resolution.side(now.side).name(now.id));
                    (global.unwrap_or_else(|| self.symbols.start_of(now)), offset)
                }
                None => (self.discarded.nowhere(), 0),
            });
        }
        Ok(match place {
            Some(_) if variable.is_some() && !symbol.is_local() => {
                (self.symbols.named(symbol), relocation.addend)
            }
            Some(place) => match self.symbols.own(side, index, symbol) {
                Some((target, base)) => (target, relocation.addend.wrapping_add_unsigned(base)),
                None => (
                    Target::Section(place.section),
                    offset.wrapping_add(place.offset) as i64,
                ),
            },
            None => {
                let id = SectionId {
                    part: side,
                    index: section,
                };
                let (target, offset) = self.discarded.find(id, elf.sections[section].size, offset);
                (target, offset as i64)
            }
        })
    }

    /// Fills dead functions with traps. A call within one section has no relocation, so it gets one
    /// if its target has been replaced.
    pub fn edit_code(&mut self, from: SectionId, section: &mut OutputSection) -> Result<(), Error> {
        let (side, resolution) = (from.part, self.resolution);
        let graph = resolution.side(side).graph;
        for id in graph.atoms_of[from.index].clone() {
            let function = &graph.atoms[id];
            let range = function.range.start as usize..function.range.end as usize;
            if function.kind != Kind::Function {
                continue;
            }
            if !resolution.is_live(Node { side, id }) {
                section.data[range].fill(TRAP);
                continue;
            }
            for reference in function
                .references
                .iter()
                .filter(|it| it.via == Via::Distance)
            {
                let atom::Target::Atom(id) = reference.target else {
                    continue;
                };
                let own = Node { side, id };
                let Some(now) = resolution.in_place_of(own).filter(|&now| now != own) else {
                    continue;
                };
                let at = range.start + reference.offset as usize;
                let field = section.data[at..].first_chunk_mut::<4>();
                let field = field.filter(|_| function.unrelaxed.is_none());
                let field =
                    field.ok_or_else(|| Error::unsupported("a jump to a replaced function"))?;
                let distance = i32::from_le_bytes(std::mem::take(field));
                let addend =
                    graph.atoms[id].distance_to((at as u64).wrapping_add_signed(distance.into()));
                self.check_rebinding(own, now, addend)?;
                section.references.push(Reference {
                    offset: at as u64,
                    kind: elf::R_X86_64_PC32,
                    symbol: self.symbols.start_of(now),
                    addend,
                });
            }
        }
        if section.is_code() {
            section.references.sort_by_key(|it| it.offset);
        }
        Ok(())
    }
}
