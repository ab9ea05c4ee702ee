//! Places the sections that stay, and points their relocations at the merged symbols.

use std::borrow::Cow;

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::fates::{Fate, Fates};
use super::output::{Output, OutputSection, Reference};
use super::symbols::Symbols;
use super::{SectionId, SymbolId, unwind};
use crate::elf::{Elf, Rela};
use crate::error::text;
use crate::{Error, section_name};

/// Where a part's section lies in the merged object.
#[derive(Clone, Copy)]
pub struct Place {
    pub section: usize,
    pub offset: u64,
}

pub type Places = Vec<Vec<Option<Place>>>;

pub fn lay_out<'a>(parts: &[Elf<'a>], fates: &Fates) -> Result<Output<'a>, Error> {
    let mut sections: Vec<OutputSection> = Vec::new();
    let mut by_kind = FxHashMap::default();
    let mut places: Places = Vec::new();
    let mut unresolved = Vec::new();
    for (part, elf) in parts.iter().enumerate() {
        places.push(vec![None; elf.sections.len()]);
        for (index, section) in elf.sections.iter().enumerate() {
            let group = match fates.of(SectionId { part, index }) {
                Fate::Kept => None,
                Fate::Grouped(group) => Some(group),
                Fate::Replaced(first) => {
                    places[part][index] = places[first.part][first.index];
                    continue;
                }
                Fate::Dropped => continue,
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
                    target.is_some_and(|index| fates.of(SectionId { part, index }).stays())
                };
                // Padding would read as the end of the records.
                let (data, relas) = unwind::prune(section, stays)?;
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
    }

    let mut symbols = Symbols::collect(parts, fates, &places)?;
    for (part, place, relas) in unresolved {
        let section = &mut sections[place.section];
        let is_debug = section_name::is_debug(section.name);
        section.references.reserve(relas.len());
        for rela in relas.iter() {
            let relocation = parts[part].relocation(rela)?;
            let index = rela.r_sym(LE, false) as usize;
            let offset = place.offset + relocation.offset;
            let is_dropped = |at: usize| places[part][at].is_none();
            let describes_dropped = is_debug && relocation.symbol.section.is_some_and(is_dropped);
            match symbols.refer_to(SymbolId { part, index }) {
                Some((symbol, base)) if !describes_dropped => section.references.push(Reference {
                    offset,
                    kind: relocation.kind,
                    symbol,
                    addend: relocation.addend.wrapping_add_unsigned(base),
                }),
                _ if is_debug => mark_as_dropped(section, offset, relocation.kind),
                _ => {
                    let name = text(section.name);
                    return Err(Error::unsupported(format!("{name} uses a dropped copy")));
                }
            }
        }
    }
    let groups = fates
        .groups
        .iter()
        .map(|&id| symbols.signature(id))
        .collect::<Result<_, _>>()?;
    Ok(Output {
        sections,
        groups,
        symbols: symbols.finish()?,
    })
}

/// Leaves what linkers leave for a discarded function: 0, or 1 where 0 would end a list.
fn mark_as_dropped(section: &mut OutputSection, offset: u64, kind: elf::RelocationType) {
    let ends_at_zero = matches!(section.name, b".debug_ranges" | b".debug_loc");
    if let Some(byte) = section.data.get_mut(offset as usize) {
        *byte = u8::from(ends_at_zero && kind == elf::R_X86_64_64);
    }
}
