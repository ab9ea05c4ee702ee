//! Places the sections that stay, and points their relocations at the merged symbols.

use std::borrow::Cow;

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::output::{Output, OutputSection, Place, Places, Reference, Target};
use super::resolution::{Disposition, Resolution};
use super::symbols::Symbols;
use super::{SectionId, SymbolId, unwind};
use crate::elf::{Elf, Rela};
use crate::error::text;
use crate::{Error, section_name};

pub fn lay_out<'a>(parts: &[Elf<'a>], resolution: &Resolution) -> Result<Output<'a>, Error> {
    let mut sections: Vec<OutputSection> = Vec::new();
    let mut by_kind = FxHashMap::default();
    let mut places: Places = parts
        .iter()
        .map(|elf| vec![None; elf.sections.len()])
        .collect();
    let mut unresolved = Vec::new();
    for SectionId { part, index } in placing_order(parts, resolution) {
        let elf = &parts[part];
        let section = &elf.sections[index];
        let group = match resolution.of(SectionId { part, index }) {
            Disposition::Kept => None,
            Disposition::Grouped(group) => Some(group),
            Disposition::Replaced(first) => {
                places[part][index] = places[first.part][first.index];
                continue;
            }
            Disposition::Dropped => continue,
        };
        let header = section.header;
        let shape = (section.kind.0, section.flags().0, header.sh_entsize.get(LE));
        let at = *by_kind
            .entry((section.name, shape, group))
            .or_insert_with(|| {
                sections.push(OutputSection::like(section, group));
                sections.len() - 1
            });
        let (offset, relas) = if section_name::is_unwind(section.name) {
            let stays = |rela: &Rela| {
                let target = elf.relocation(rela).ok().and_then(|it| it.symbol.section);
                target.is_some_and(|index| resolution.of(SectionId { part, index }).stays())
            };
            // Padding would read as the end of the records.
            let (data, relas) = unwind::prune(section, |_, function| function.is_none_or(stays))?;
            (
                sections[at].append(&data, data.len() as u64, 1),
                Cow::Owned(relas),
            )
        } else {
            let offset = sections[at].append(section.data, section.size, section.alignment());
            (offset, Cow::Borrowed(section.relas))
        };
        let place = Place {
            section: at,
            offset,
        };
        places[part][index] = Some(place);
        unresolved.push((part, place, relas));
    }

    let mut symbols = Symbols::collect(parts, resolution, &places)?;
    let mut discarded = DiscardedSection::new(sections.len());
    for (part, place, relas) in unresolved {
        let section = &mut sections[place.section];
        let is_debug = section_name::is_debug(section.name);
        section.references.reserve(relas.len());
        for rela in relas.iter() {
            let relocation = parts[part].relocation(rela)?;
            let (target, index) = (relocation.symbol, rela.r_sym(LE, false) as usize);
            // A variable is the same one in every copy, but a function's code is not.
            let is_gone = |&at: &usize| {
                places[part][at].is_none()
                    && (target.is_local() || parts[part].sections[at].has(elf::SHF_EXECINSTR))
            };
            let resolved = match target.section.filter(|_| is_debug).filter(is_gone) {
                Some(index) => {
                    let size = parts[part].sections[index].size;
                    Some(discarded.find(SectionId { part, index }, size, target.value))
                }
                None => symbols.refer_to(SymbolId { part, index }),
            };
            let Some((symbol, base)) = resolved else {
                let name = text(section.name);
                return Err(Error::unsupported(format!("{name} uses a dropped copy")));
            };
            section.references.push(Reference {
                offset: place.offset.wrapping_add(relocation.offset),
                kind: relocation.kind,
                symbol,
                addend: relocation.addend.wrapping_add_unsigned(base),
            });
        }
    }
    sections.extend(discarded.into_section());
    let groups = resolution
        .groups
        .iter()
        .enumerate()
        .map(|(group, &id)| symbols.signature(parts, id, group))
        .collect();
    Ok(Output {
        sections,
        groups,
        symbols: symbols.finish()?,
    })
}

/// Clang runs the initialisers of COMDAT variables before a unit's own, and linkers go by the
/// order of the sections.
fn placing_order(parts: &[Elf], resolution: &Resolution) -> Vec<SectionId> {
    let ids = parts.iter().enumerate().flat_map(|(part, elf)| {
        (0..elf.sections.len()).map(move |index| SectionId { part, index })
    });
    let mut ids: Vec<_> = ids.collect();
    ids.sort_by_key(|&id| match resolution.of(id) {
        Disposition::Replaced(_) => 2,
        Disposition::Kept if parts[id.part].sections[id.index].kind == elf::SHT_INIT_ARRAY => 1,
        _ => 0,
    });
    ids
}

/// Room for dropped copies in an empty section that linkers discard. Their debug info stays
/// consistent in the object, and each linker then marks it as dead in its own way.
pub struct DiscardedSection {
    section: usize,
    size: u64,
    offsets: FxHashMap<SectionId, u64>,
}

impl DiscardedSection {
    pub fn new(section: usize) -> Self {
        Self {
            section,
            size: 0,
            offsets: FxHashMap::default(),
        }
    }

    pub fn find(&mut self, dropped: SectionId, size: u64, offset: u64) -> (Target, u64) {
        let start = self.offsets.entry(dropped).or_insert_with(|| {
            let end = self.size + size + 1;
            std::mem::replace(&mut self.size, end)
        });
        (Target::Section(self.section), start.wrapping_add(offset))
    }

    /// For a variable that no longer exists.
    pub fn nowhere(&mut self) -> Target {
        self.size = self.size.max(1);
        Target::Section(self.section)
    }

    pub fn into_section(self) -> Option<OutputSection<'static>> {
        (self.size > 0).then(|| OutputSection::excluded(b".recut.dropped", self.size))
    }
}
