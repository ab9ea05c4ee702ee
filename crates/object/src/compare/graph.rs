//! An object as atoms and the references between them.

use std::borrow::Cow;
use std::ops::Range;

use gimli::Reader;
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashSet;

use super::atom::{Atom, AtomId, Kind, Reference, Target, Via};
use super::cut::{self, Piece};
use super::x86::{self, RelativeField};
use crate::dwarf::Slice;
use crate::elf::{Elf, Relocation, Section};
use crate::error::text;
use crate::{Error, section_name};

const SHT_LLVM_ADDRSIG: elf::SectionType = elf::SectionType(0x6fff_4c03);

/// The flags and signature of a section group.
pub type Group<'a> = (u32, &'a [u8]);

pub struct Graph<'a> {
    pub elf: &'a Elf<'a>,
    pub atoms: Vec<Atom<'a>>,
    /// By section. Empty for debug info and for ELF's own tables.
    pub atoms_of: Vec<Range<AtomId>>,
    /// By section.
    pub group_of: Vec<Option<Group<'a>>>,
    pub address_significant: FxHashSet<&'a [u8]>,
    /// By section, in order of offset.
    fields: Vec<Vec<RelativeField>>,
}

impl<'a> Graph<'a> {
    pub fn build(elf: &'a Elf<'a>) -> Result<Self, Error> {
        let mut graph = Self {
            elf,
            atoms: Vec::new(),
            atoms_of: Vec::new(),
            group_of: groups(elf)?,
            address_significant: FxHashSet::default(),
            fields: elf.sections.iter().map(|_| Vec::new()).collect(),
        };
        graph.cut_sections()?;
        for (index, section) in elf.sections.iter().enumerate() {
            if section.kind == SHT_LLVM_ADDRSIG {
                graph.mark_significant_addresses(section)?;
            } else if has_atoms(section) {
                graph.link_relocations(index)?;
                graph.link_distances(index)?;
            }
        }
        graph.link_unwind_records()?;
        for atom in &mut graph.atoms {
            atom.references.sort_by_key(|reference| reference.offset);
        }
        Ok(graph)
    }

    /// The last atom that starts at or before `offset`, or else the section's first.
    pub fn locate(&self, section: usize, offset: u64) -> Option<AtomId> {
        let ids = self.atoms_of.get(section).filter(|ids| !ids.is_empty())?;
        let atoms = &self.atoms[ids.clone()];
        let started = atoms.partition_point(|atom| atom.distance_to(offset) >= 0);
        Some(ids.start + started.saturating_sub(1))
    }

    pub fn section_of(&self, id: AtomId) -> &'a Section<'a> {
        &self.elf.sections[self.atoms[id].section]
    }

    pub fn describe(&self, id: AtomId) -> String {
        let atom = &self.atoms[id];
        let section = text(self.section_of(id).name);
        match atom.kind {
            Kind::Function => format!("function {}", text(atom.name)),
            Kind::Variable => format!("variable {}", text(atom.name)),
            Kind::Section => format!("section {section}"),
            _ => format!("data at {section}+{:#x}", atom.range.start),
        }
    }

    fn cut_sections(&mut self) -> Result<(), Error> {
        let elf = self.elf;
        let mut symbols = vec![Vec::new(); elf.sections.len()];
        for symbol in elf.symbols.iter().filter(|symbol| !symbol.is_section()) {
            if let Some(section) = symbol.section {
                symbols[section].push(symbol);
            }
        }
        // Elsewhere code cannot be decoded, and reaches several variables from one anchor.
        let divisible =
            |section: &Section| section.is_ordinary() && elf.machine() == elf::EM_X86_64;

        // Code goes first: its instructions say where the unnamed data begins.
        let mut functions: Vec<Option<Vec<Piece>>> = Vec::new();
        for (index, section) in elf.sections.iter().enumerate() {
            let is_code = divisible(section) && section.has(elf::SHF_EXECINSTR);
            let found = is_code
                .then(|| cut::functions(section, &symbols[index]))
                .flatten();
            functions.push(found.map(|(pieces, fields)| {
                self.fields[index] = fields;
                pieces
            }));
        }
        let referenced = self.referenced_offsets()?;

        for (index, (section, functions)) in elf.sections.iter().zip(functions).enumerate() {
            let pieces = if !has_atoms(section) {
                Vec::new()
            } else if let Some(functions) = functions {
                functions
            } else if section.size == 0 || section.has(elf::SHF_EXECINSTR) {
                cut::whole(section)
            } else if section_name::is_unwind(section.name) {
                cut::unwind_records(section)?
            } else if section.is_ordinary() && section.has(elf::SHF_MERGE) {
                cut::literals(section)
            } else if divisible(section) {
                cut::data(section, &symbols[index], &referenced[index])
            } else {
                cut::whole(section)
            };
            self.add_atoms(index, pieces);
        }
        Ok(())
    }

    fn add_atoms(&mut self, section: usize, pieces: Vec<Piece<'a>>) {
        let data = self.elf.sections[section].data;
        let first = self.atoms.len();
        for Piece { kind, range, name } in pieces {
            let bytes = data.get(range.start as usize..range.end as usize);
            self.atoms.push(Atom {
                kind,
                section,
                range,
                name,
                bytes: Cow::Borrowed(bytes.unwrap_or_default()),
                references: Vec::new(),
                address_significant: false,
                maybe_used: false,
            });
        }
        self.atoms_of.push(first..self.atoms.len());
    }

    /// By section: the offsets that are referred to without a symbol of their own.
    fn referenced_offsets(&self) -> Result<Vec<Vec<u64>>, Error> {
        let mut referenced = vec![Vec::new(); self.elf.sections.len()];
        for (index, section) in self.elf.sections.iter().enumerate() {
            for rela in if has_atoms(section) {
                section.relas
            } else {
                &[]
            } {
                let relocation = self.elf.relocation(rela)?;
                if let Some(target) = relocation.symbol.section
                    && relocation.symbol.is_section()
                    && !self.is_in_relative_table(index, &relocation)
                {
                    referenced[target].push(self.offset_meant(index, &relocation));
                }
            }
        }
        Ok(referenced)
    }

    fn field_at(&self, section: usize, offset: u64) -> Option<&RelativeField> {
        let fields = &self.fields[section];
        let found = fields.binary_search_by_key(&offset, |field| field.field.start);
        found.ok().map(|index| &fields[index])
    }

    /// Undoes the part of an addend that only makes up for the rest of the instruction.
    fn offset_meant(&self, section: usize, relocation: &Relocation) -> u64 {
        let field = self.field_at(section, relocation.offset);
        let rest = field.map_or(0, |field| field.instruction_end - field.field.start);
        relocation.target_offset().wrapping_add(rest)
    }

    /// Jump tables hold distances from the table's start, not from each entry.
    fn is_in_relative_table(&self, section: usize, relocation: &Relocation) -> bool {
        self.elf.machine() == elf::EM_X86_64
            && relocation.kind == elf::R_X86_64_PC32
            && section_name::family(self.elf.sections[section].name) == Some(".rodata")
    }

    fn link_relocations(&mut self, section: usize) -> Result<(), Error> {
        let elf = self.elf;
        let mut loosely_addressed = FxHashSet::default();
        for rela in elf.sections[section].relas {
            let relocation = elf.relocation(rela)?;
            let symbol = relocation.symbol;
            let owner = self
                .locate(section, relocation.offset)
                .filter(|&id| self.atoms[id].range.contains(&relocation.offset))
                .ok_or_else(|| Error::unsupported("a relocation in padding"))?;
            let offset = relocation.offset - self.atoms[owner].range.start;

            let (target, addend) = match symbol.section {
                _ if !symbol.is_local() => (Target::Symbol(symbol.name), relocation.addend),
                None => (Target::Symbol(&[]), relocation.target_offset() as i64),
                Some(target_section) => {
                    let meant = if !symbol.is_section() {
                        symbol.value
                    } else if self.is_in_relative_table(section, &relocation) {
                        relocation.target_offset().wrapping_sub(offset)
                    } else {
                        self.offset_meant(section, &relocation)
                    };
                    let target = self.locate(target_section, meant).ok_or_else(|| {
                        Error::unsupported("code refers to debug info or a table")
                    })?;
                    if symbol.is_section() && self.may_be_biased(owner, &relocation, target, meant)
                    {
                        loosely_addressed.insert(target_section);
                    }
                    let addend = self.atoms[target].distance_to(relocation.target_offset());
                    (Target::Atom(target), addend)
                }
            };
            let via = Via::Relocation(relocation.kind);
            self.atoms[owner].references.push(Reference {
                offset,
                via,
                target,
                addend,
            });
        }
        for section in loosely_addressed {
            let atoms = &mut self.atoms[self.atoms_of[section].clone()];
            atoms.iter_mut().for_each(|atom| atom.maybe_used = true);
        }
        Ok(())
    }

    /// An optimiser turns `table[i - 1]` into an address ahead of `table`, which then looks unused.
    fn may_be_biased(
        &self,
        owner: AtomId,
        relocation: &Relocation,
        target: AtomId,
        meant: u64,
    ) -> bool {
        let (owner, target) = (&self.atoms[owner], &self.atoms[target]);
        let field = self.field_at(owner.section, relocation.offset);
        let on_target = (0..=target.size() as i64).contains(&target.distance_to(meant));
        owner.kind == Kind::Function
            && field.is_none_or(|field| field.takes_address)
            && !(on_target && x86::opens_with_frame(&owner.bytes))
    }

    /// Links the calls and jumps between functions of one section, which have no relocation.
    fn link_distances(&mut self, section: usize) -> Result<(), Error> {
        let relas = self.elf.sections[section].relas;
        let relocated: FxHashSet<u64> = relas.iter().map(|rela| rela.r_offset.get(LE)).collect();
        for field in std::mem::take(&mut self.fields[section]) {
            let ends = self
                .locate(section, field.field.start)
                .zip(self.locate(section, field.target));
            let (owner, target) = ends.ok_or_else(|| Error::malformed("code outside functions"))?;
            if owner != target && !relocated.contains(&field.field.start) {
                self.link_distance(owner, field.field, target, field.target);
            }
        }
        Ok(())
    }

    fn link_distance(&mut self, owner: AtomId, field: Range<u64>, target: AtomId, meant: u64) {
        let addend = self.atoms[target].distance_to(meant);
        let owner = &mut self.atoms[owner];
        let (offset, end) = (
            field.start - owner.range.start,
            field.end - owner.range.start,
        );
        if let Some(bytes) = owner.bytes.to_mut().get_mut(offset as usize..end as usize) {
            bytes.fill(0);
        }
        let target = Target::Atom(target);
        owner.references.push(Reference {
            offset,
            via: Via::Distance,
            target,
            addend,
        });
    }

    /// Links each FDE to its CIE, and each function to its FDE.
    fn link_unwind_records(&mut self) -> Result<(), Error> {
        const CODE_POINTER: u64 = 4;
        for id in 0..self.atoms.len() {
            let record = &self.atoms[id];
            let cie_distance = record
                .bytes
                .first_chunk()
                .map_or(0, |bytes| u32::from_le_bytes(*bytes));
            if record.kind != Kind::Unwind || cie_distance == 0 {
                continue;
            }
            let start = record.range.start;
            let cie_start = (start + 4).wrapping_sub(cie_distance.into());
            let code = record
                .references
                .iter()
                .find(|reference| reference.offset == CODE_POINTER);
            let (
                Some(cie),
                Some(&Reference {
                    target: Target::Atom(function),
                    addend,
                    ..
                }),
            ) = (self.locate(record.section, cie_start), code)
            else {
                return Err(Error::unsupported("an FDE without local code"));
            };
            self.link_distance(id, start..start + 4, cie, cie_start);
            self.atoms[function].references.push(Reference {
                offset: addend as u64,
                via: Via::Unwind,
                target: Target::Atom(id),
                addend: 0,
            });
        }
        Ok(())
    }

    fn mark_significant_addresses(&mut self, table: &Section) -> Result<(), Error> {
        let mut indices = Slice::new(table.data, gimli::LittleEndian);
        while !indices.is_empty() {
            let symbol = self.elf.symbol(indices.read_uleb128()?)?;
            if !symbol.is_local() {
                self.address_significant.insert(symbol.name);
            } else if !symbol.is_section()
                && let Some(id) = symbol
                    .section
                    .and_then(|section| self.locate(section, symbol.value))
            {
                self.atoms[id].address_significant = true;
            }
        }
        Ok(())
    }
}

fn has_atoms(section: &Section) -> bool {
    let is_table = matches!(
        section.kind,
        elf::SHT_NULL
            | elf::SHT_SYMTAB
            | elf::SHT_SYMTAB_SHNDX
            | elf::SHT_STRTAB
            | elf::SHT_RELA
            | elf::SHT_GROUP
            | SHT_LLVM_ADDRSIG
    );
    !is_table && !section_name::is_debug(section.name)
}

fn groups<'a>(elf: &Elf<'a>) -> Result<Vec<Option<Group<'a>>>, Error> {
    let mut group_of = vec![None; elf.sections.len()];
    for group in elf
        .sections
        .iter()
        .filter(|section| section.kind == elf::SHT_GROUP)
    {
        let signature = elf.symbol(group.header.sh_info.get(LE).into())?;
        let name = match signature.section {
            Some(section) if signature.is_section() => elf.sections[section].name,
            _ => signature.name,
        };
        let mut words = group
            .data
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word));
        let flags = words.next().unwrap_or(0);
        for member in words {
            *group_of
                .get_mut(member as usize)
                .ok_or_else(|| Error::malformed("group with a missing section"))? =
                Some((flags, name));
        }
    }
    Ok(group_of)
}
