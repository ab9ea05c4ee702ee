//! What an object contributes to a program.

use object::elf;

use crate::elf::{Elf, Section};
use crate::error::text;
use crate::{Error, section_name};

/// What an object would add to a program. Local plain data, comments and the toolchain's notes add nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Emission {
    /// Something that the rest of the program can notice: a defined symbol that is not local, or
    /// a section of initialisers, finalisers or custom content.
    pub exports: Option<String>,
    /// An executable section that is not empty.
    pub code: Option<String>,
}

pub fn emission(object: &[u8]) -> Result<Emission, Error> {
    let elf = Elf::parse(object)?;
    let filled_section = |wanted: fn(&Section) -> bool| {
        let mut sections = elf.sections.iter();
        let found = sections.find(|section| section.size > 0 && wanted(section))?;
        Some(text(found.name).into_owned())
    };
    let exports = elf
        .symbols
        .iter()
        .find(|symbol| !symbol.is_local() && symbol.is_defined())
        .map(|symbol| text(symbol.name).into_owned())
        .or_else(|| filled_section(acts_without_a_symbol));
    let code = filled_section(|section| section.has(elf::SHF_EXECINSTR));
    Ok(Emission { exports, code })
}

fn acts_without_a_symbol(section: &Section) -> bool {
    section.has(elf::SHF_ALLOC)
        && !section.name.starts_with(b".note.gnu.")
        && !section_name::is_unwind(section.name)
        && !section.is_ordinary()
}
