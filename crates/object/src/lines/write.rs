//! Puts edited sections back into their object.

use std::borrow::Cow;

use object::pod::bytes_of_slice;
use object::{LittleEndian as LE, elf};

use super::edit::Edited;
use crate::Error;
use crate::elf::{Elf, Rela};
use crate::rebuild::{self, lay_out};

pub fn object(old: &[u8], elf: &Elf, edits: &[Edited]) -> Result<Vec<u8>, Error> {
    let mut resized: Vec<Option<&Edited>> = vec![None; elf.sections.len()];
    for edited in edits.iter().filter(|edited| edited.is_resized()) {
        resized[edited.section] = Some(edited);
    }
    let mut contents = rebuild::contents(elf);
    for edited in edits {
        contents[edited.section] = edited.data.as_slice().into();
    }
    if resized.iter().all(Option::is_none) {
        return overwrite(old, elf, edits);
    }

    let mut labels = elf.symbols.iter().filter(|symbol| symbol.value != 0);
    if labels.any(|label| {
        label
            .section
            .is_some_and(|section| resized[section].is_some())
    }) {
        return Err(Error::unsupported("a symbol inside debug info"));
    }
    for (index, section) in elf.sections.iter().enumerate() {
        if section.kind == elf::SHT_RELA {
            let owner = section.header.sh_info.get(LE) as usize;
            if let Some(relas) = follow_relocations(elf, owner, &resized)? {
                contents[index] = bytes_of_slice(&relas).to_vec().into();
            }
        }
    }
    lay_out(old.len(), elf, &contents, |_, _| {})
}

/// Nothing changed size, so everything stays where it is.
fn overwrite(old: &[u8], elf: &Elf, edits: &[Edited]) -> Result<Vec<u8>, Error> {
    let mut new = old.to_vec();
    for edited in edits {
        let start = elf.sections[edited.section].header.sh_offset.get(LE) as usize;
        new.get_mut(start..)
            .and_then(|rest| rest.get_mut(..edited.data.len()))
            .ok_or_else(|| Error::malformed("a section outside the file"))?
            .copy_from_slice(&edited.data);
    }
    Ok(new)
}

/// The relocations of `owner`, if any is in a resized section or points into one.
fn follow_relocations(
    elf: &Elf,
    owner: usize,
    resized: &[Option<&Edited>],
) -> Result<Option<Vec<Rela>>, Error> {
    let mut relas = Cow::Borrowed(elf.sections[owner].relas);
    for (index, rela) in elf.sections[owner].relas.iter().enumerate() {
        let relocation = elf.relocation(rela)?;
        if let Some(edited) = resized[owner] {
            relas.to_mut()[index]
                .r_offset
                .set(LE, edited.new_offset(relocation.offset)?);
        }
        if let Some(edited) = relocation
            .symbol
            .section
            .and_then(|section| resized[section])
        {
            let addend = edited.new_offset(relocation.addend as u64)?;
            relas.to_mut()[index].r_addend.set(LE, addend as i64);
        }
    }
    Ok(match relas {
        Cow::Borrowed(_) => None,
        Cow::Owned(relas) => Some(relas),
    })
}
