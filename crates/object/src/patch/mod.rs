//! Replaces some functions and variables of an x86-64 object, the *base*, with those of
//! another, the *patch*.
//!
//! The caller says which definitions of the base are stale. For every other name the base's
//! definition stays, so the patch may have a stub for it, and state exists only once. Whatever
//! nothing refers to any more is removed. The patch must have each function and variable in a
//! section of its own.

mod base;
mod callers;
mod checks;
mod exceptions;
mod layout;
mod numbering;
mod optimised;
mod relocations;
mod resolution;
mod sanitizers;
mod side;
mod symbols;

use crate::elf::Elf;
pub use base::{Base, Definition};
pub use callers::{Assumptions, Dependence};
pub use numbering::is_numbered;
pub use resolution::{Replacement, Resolution, Shortfall};
pub use sanitizers::Position;
pub use side::{Atoms, Parsed};

/// An empty section that linkers discard, by which a patched object is known.
const MARK: &str = ".recut.patched";

pub fn is_patched(object: &[u8]) -> bool {
    Elf::parse(object).is_ok_and(|elf| has_mark(&elf))
}

pub(crate) fn has_mark(elf: &Elf) -> bool {
    elf.section_named(MARK).is_some()
}
