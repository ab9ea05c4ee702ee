//! Joins the objects of a unit's parts into one ordinary relocatable.
//!
//! `ld -r` would leave debug info that describes one COMDAT function several times, and cannot
//! bind a reference to a function or variable that is local to another part.
//!
//! For that, both parts define a *handle*: a local variable named [`HANDLE_PREFIX`] and an id,
//! which points at the entity. Parts must have each function and variable in its own section.

mod identity;
mod layout;
pub(crate) mod output;
mod resolution;
mod symbols;
pub(crate) mod unwind;

use object::elf;

use crate::Error;
use crate::elf::Elf;
use crate::error::text;
pub use identity::Conflict;
pub(crate) use layout::DiscardedSection;
use resolution::Resolution;
pub(crate) use resolution::{check_section, is_constant};

pub const HANDLE_PREFIX: &str = "recut.handle.";
/// For a handle on a variable that only holds the place of another part's.
pub const PLACEHOLDER_PREFIX: &str = "recut.placeholder.";

pub struct Merged {
    pub object: Vec<u8>,
    /// The ids of the handles whose entity nothing else refers to.
    pub unused_handles: Vec<String>,
}

pub enum Merge {
    Done(Merged),
    /// The parts must be cut differently.
    Conflicts(Vec<Conflict>),
}

/// Initialisers run in the order of `parts`. `is_distinct` says whether local symbols with some
/// name are different entities in different parts.
pub fn merge(parts: &[&[u8]], is_distinct: &dyn Fn(&[u8]) -> bool) -> Result<Merge, Error> {
    let parts: Vec<Elf> = parts
        .iter()
        .map(|part| Elf::parse(part))
        .collect::<Result<_, _>>()?;
    if parts.is_empty() || parts.iter().any(|part| part.machine() != elf::EM_X86_64) {
        return Err(Error::unsupported("parts for other targets than x86-64"));
    }
    let resolution = Resolution::decide(&parts)?;
    let uses = identity::Uses::trace(&parts, &resolution)?;
    let conflicts = uses.conflicts(&parts, is_distinct);
    if !conflicts.is_empty() {
        return Ok(Merge::Conflicts(conflicts));
    }
    // GCC names its own ABI only in objects that use its extensions.
    let headers = parts.iter().map(|part| part.header);
    let header = headers.max_by_key(|header| header.e_ident.os_abi.0);
    Ok(Merge::Done(Merged {
        object: layout::lay_out(&parts, &resolution)?.write(header.unwrap_or(parts[0].header)),
        unused_handles: uses.unused_handles(&parts, &resolution),
    }))
}

/// What an object of a unit's headers alone has that a program must not have twice.
pub fn unrepeatable(object: &[u8]) -> Result<Option<String>, Error> {
    identity::unrepeatable(&Elf::parse(object)?)
}

/// Whether the program itself, as opposed to its debug info, holds these bytes.
pub fn program_holds(object: &[u8], bytes: &[u8]) -> Result<bool, Error> {
    let elf = Elf::parse(object)?;
    let mut loaded = elf.sections.iter().filter(|it| it.has(elf::SHF_ALLOC));
    Ok(loaded.any(|section| memchr::memmem::find(section.data, bytes).is_some()))
}

/// The definitions that only this object may have, with their types and visibilities, sorted.
pub fn exports(object: &[u8]) -> Result<Vec<String>, Error> {
    let elf = Elf::parse(object)?;
    let mut exports: Vec<_> = identity::exclusive_definitions(&elf)
        .map(|symbol| {
            let (kind, visibility) = (symbol.raw.st_type(), symbol.raw.st_visibility());
            format!("{} {} {}", text(symbol.name), kind.0, visibility.0)
        })
        .collect();
    exports.sort_unstable();
    Ok(exports)
}

/// A section of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SectionId {
    pub part: usize,
    pub index: usize,
}

/// A symbol of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct SymbolId {
    part: usize,
    index: usize,
}
