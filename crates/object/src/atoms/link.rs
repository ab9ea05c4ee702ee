//! Turns relocations and assembled distances into references between atoms.

use std::ops::Range;

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashSet;

use super::atom::{AtomId, Kind, Reference, Target, Via};
use super::graph::{Graph, has_atoms};
use super::unrelaxed::Unrelaxed;
use super::x86::{self, RelativeField};
use crate::elf::Relocation;
use crate::{Error, section_name};

impl Graph<'_> {
    pub fn unrelax_functions(&mut self) {
        for (section, fields) in self.fields.iter().enumerate() {
            let relocated = self.relocated_offsets(section);
            for jump in fields
                .iter()
                .filter(|field| field.is_jump && !relocated.contains(&field.field.start))
            {
                let Some(id) = self.locate(section, jump.field.start) else {
                    continue;
                };
                let function = &mut self.atoms[id];
                if function.unrelaxed.is_none() && !function.range.contains(&jump.target) {
                    let (unrelaxed, bytes) = Unrelaxed::new(&function.bytes);
                    (function.unrelaxed, function.bytes) = (Some(unrelaxed), bytes.into());
                }
            }
        }
    }

    fn relocated_offsets(&self, section: usize) -> FxHashSet<u64> {
        let relas = if self.fields[section].is_empty() {
            &[]
        } else {
            self.elf.sections[section].relas
        };
        relas.iter().map(|rela| rela.r_offset.get(LE)).collect()
    }

    /// By section: the offsets that are referred to without a symbol of their own.
    pub fn referenced_offsets(&self) -> Result<Vec<Vec<u64>>, Error> {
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

    /// The atom that a relocation against a local symbol leads to.
    pub fn local_target(&self, section: usize, relocation: &Relocation) -> Option<AtomId> {
        self.locate(
            relocation.symbol.section?,
            self.local_offset(section, relocation),
        )
    }

    fn local_offset(&self, section: usize, relocation: &Relocation) -> u64 {
        if !relocation.symbol.is_section() {
            relocation.symbol.value
        } else if self.is_in_relative_table(section, relocation) {
            let table = self.locate(section, relocation.offset);
            let entry = table.map_or(0, |id| self.atoms[id].offset_of(relocation.offset));
            relocation.target_offset().wrapping_sub(entry as u64)
        } else {
            self.offset_meant(section, relocation)
        }
    }

    pub fn link_relocations(&mut self, section: usize) -> Result<(), Error> {
        let elf = self.elf;
        let mut loosely_addressed = FxHashSet::default();
        for rela in elf.sections[section].relas {
            let relocation = elf.relocation(rela)?;
            let symbol = relocation.symbol;
            let owner = self
                .locate(section, relocation.offset)
                .filter(|&id| self.atoms[id].range.contains(&relocation.offset))
                .ok_or_else(|| Error::unsupported("a relocation in padding"))?;
            let offset = self.atoms[owner].offset_of(relocation.offset);

            let (target, addend) = match symbol.section {
                _ if !symbol.is_local() => (Target::Symbol(symbol.name), relocation.addend),
                None => (Target::Symbol(&[]), relocation.target_offset() as i64),
                Some(target_section) => {
                    let meant = self.local_offset(section, &relocation);
                    let target = self.locate(target_section, meant).ok_or_else(|| {
                        Error::unsupported("code refers to debug info or a table")
                    })?;
                    if symbol.is_section() && self.may_be_biased(owner, &relocation, target, meant)
                    {
                        loosely_addressed.insert(target_section);
                    }
                    let bias = relocation.target_offset().wrapping_sub(meant) as i64;
                    (
                        Target::Atom(target),
                        self.atoms[target].offset_of(meant).wrapping_add(bias),
                    )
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
    pub fn link_distances(&mut self, section: usize) -> Result<(), Error> {
        let relocated = self.relocated_offsets(section);
        for field in self.fields[section].clone() {
            let ends = self
                .locate(section, field.field.start)
                .zip(self.locate(section, field.target));
            let (owner, target) = ends.ok_or_else(|| Error::malformed("code outside functions"))?;
            let may_vary = owner != target || self.atoms[owner].unrelaxed.is_some();
            if may_vary && !relocated.contains(&field.field.start) {
                self.link_distance(owner, field.field, target, field.target);
            }
        }
        Ok(())
    }

    fn link_distance(&mut self, owner: AtomId, field: Range<u64>, target: AtomId, meant: u64) {
        let addend = self.atoms[target].offset_of(meant);
        let owner = &mut self.atoms[owner];
        let offset = owner.offset_of(field.start);
        let end = offset + (field.end - field.start) as i64;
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
    pub fn link_unwind_records(&mut self) -> Result<(), Error> {
        const CODE_POINTER: i64 = 4;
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
            self.unrelax_tables(function, id)?;
            self.atoms[function].references.push(Reference {
                offset: addend,
                via: Via::Unwind,
                target: Target::Atom(id),
                addend: 0,
            });
        }
        Ok(())
    }

    fn unrelax_tables(&mut self, function: AtomId, record: AtomId) -> gimli::Result<()> {
        let Some(unrelaxed) = &self.atoms[function].unrelaxed else {
            return Ok(());
        };
        let mut restated = vec![(record, unrelaxed.unwind_record(&self.atoms[record].bytes)?)];
        for reference in &self.atoms[record].references {
            if let Target::Atom(table) = reference.target
                && self.atoms[table].kind == Kind::Unnamed
            {
                restated.push((table, unrelaxed.exception_table(&self.atoms[table].bytes)?));
            }
        }
        for (id, bytes) in restated {
            self.atoms[id].bytes = bytes.into();
        }
        Ok(())
    }
}
