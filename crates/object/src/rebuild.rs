//! Writes an object again, with new contents for its sections.

use std::borrow::Cow;

use object::elf::SectionHeader64;
use object::pod::{bytes_of, bytes_of_slice};
use object::{LittleEndian as LE, elf};

use crate::Error;
use crate::elf::{Elf, Header};

pub fn contents<'a>(elf: &Elf<'a>) -> Vec<Cow<'a, [u8]>> {
    elf.sections.iter().map(|it| it.data.into()).collect()
}

/// `adjust` may change the header of the section with each index.
pub fn lay_out(
    old_size: usize,
    elf: &Elf,
    contents: &[Cow<[u8]>],
    adjust: impl Fn(usize, &mut SectionHeader64<LE>),
) -> Result<Vec<u8>, Error> {
    // Linkers take a section's alignment from its header; in the file this much serves any table.
    const FILE_ALIGNMENT: u64 = 16;
    let old_total: usize = elf.sections.iter().map(|section| section.data.len()).sum();
    if old_total > old_size || elf.header.e_phnum.get(LE) != 0 {
        return Err(Error::unsupported(
            "overlapping sections or program headers",
        ));
    }
    let mut new = Vec::with_capacity(old_size + old_size / 16);
    new.extend_from_slice(bytes_of(elf.header));
    let mut headers = Vec::with_capacity(elf.sections.len());
    for (index, (section, data)) in elf.sections.iter().zip(contents).enumerate() {
        let mut header = *section.header;
        if section.kind != elf::SHT_NULL {
            let alignment = section.alignment().min(FILE_ALIGNMENT) as usize;
            new.resize(new.len().next_multiple_of(alignment), 0);
            header.sh_offset.set(LE, new.len() as u64);
        }
        if !section.data.is_empty() {
            header.sh_size.set(LE, data.len() as u64);
            new.extend_from_slice(data);
        }
        adjust(index, &mut header);
        headers.push(header);
    }
    new.resize(new.len().next_multiple_of(8), 0);
    let mut header = *elf.header;
    header.e_shoff.set(LE, new.len() as u64);
    new[..size_of::<Header>()].copy_from_slice(bytes_of(&header));
    new.extend_from_slice(bytes_of_slice(&headers));
    Ok(new)
}
