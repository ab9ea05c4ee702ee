//! GCC lists the strings that AddressSanitizer guards in the order of a hash table. That table also
//! has the descriptions of stack frames, so a line that moves can change the order.

use std::borrow::Cow;

use object::{LittleEndian as LE, bytes_of};

use crate::elf::{Elf, Rela};
use crate::lines::string_at;
use crate::{Error, section_name};

const RECORD: usize = 64;
/// Where a record points to the string, to its label and to the name of the source.
const POINTERS: [u64; 3] = [0, 24, 32];

#[derive(Clone, Copy)]
struct Record<'a> {
    label: &'a [u8],
    bytes: &'a [u8],
    relas: &'a [Rela],
}

/// The object with those records in the order of their labels.
pub fn sorted(object: &[u8]) -> Result<Cow<'_, [u8]>, Error> {
    let (elf, mut new) = (Elf::parse(object)?, Cow::Borrowed(object));
    let mut names = elf.sections.iter().map(|it| it.name);
    if !names.any(section_name::registers_redzones) {
        return Ok(new);
    }
    let position = |part: &[u8]| part.as_ptr().addr() - object.as_ptr().addr();
    let is_data = |name| section_name::family(name) == Some(".data");
    for section in elf.sections.iter().filter(|it| is_data(it.name)) {
        let places: Vec<_> = (section.relas.windows(POINTERS.len()))
            .filter_map(|relas| record(&elf, section.data, relas))
            .collect();
        let mut records = places.clone();
        records.sort_by_key(|it| it.label);
        for (place, record) in places.iter().zip(records) {
            new.to_mut()[position(place.bytes)..][..RECORD].copy_from_slice(record.bytes);
            for (old, target) in place.relas.iter().zip(record.relas) {
                let rela = Rela {
                    r_offset: old.r_offset,
                    ..*target
                };
                let at = position(bytes_of(old));
                new.to_mut()[at..][..size_of::<Rela>()].copy_from_slice(bytes_of(&rela));
            }
        }
    }
    Ok(new)
}

fn record<'a>(elf: &Elf<'a>, data: &'a [u8], relas: &'a [Rela]) -> Option<Record<'a>> {
    let start = relas[0].r_offset.get(LE);
    let offsets = relas
        .iter()
        .map(|it| it.r_offset.get(LE).wrapping_sub(start));
    offsets.eq(POINTERS).then_some(())?;
    let label = string_at(elf, &elf.relocation(&relas[1]).ok()?, 0)?;
    Some(Record {
        label: Some(label).filter(|it| it.starts_with(b"*.LC"))?,
        bytes: data.get(start as usize..)?.get(..RECORD)?,
        relas,
    })
}
