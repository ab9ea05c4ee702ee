//! An object as atoms and the references between them.

use std::borrow::Cow;
use std::ops::Range;

use gimli::Reader;
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashSet;

use super::atom::{Atom, AtomId, Kind};
use super::cut::{self, Piece};
use super::x86::RelativeField;
use crate::dwarf::Slice;
use crate::elf::{Elf, Section};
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
    pub fields: Vec<Vec<RelativeField>>,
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
        graph.unrelax_functions();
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
                unrelaxed: None,
                references: Vec::new(),
                address_significant: false,
                maybe_used: false,
            });
        }
        self.atoms_of.push(first..self.atoms.len());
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

pub fn has_atoms(section: &Section) -> bool {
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
