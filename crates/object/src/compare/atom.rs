//! The smallest parts of an object that can change places.

use std::borrow::Cow;
use std::ops::Range;

use object::elf::RelocationType;

pub type AtomId = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    Variable,
    /// Data between symbols, from one referenced address to the next. It may end in padding.
    Unnamed,
    /// An entry of a section that the linker merges, so its address means nothing.
    Literal,
    /// A CIE or an FDE, without its length.
    Unwind,
    /// A whole section that cannot safely be cut.
    Section,
}

pub struct Atom<'a> {
    pub kind: Kind,
    pub section: usize,
    pub range: Range<u64>,
    /// For messages and as a hint. Local names never decide a verdict.
    pub name: &'a [u8],
    /// With zeros in the fields that `references` describe. Empty in `.bss`.
    pub bytes: Cow<'a, [u8]>,
    pub references: Vec<Reference<'a>>,
    /// Listed in Clang's table of symbols that the linker must not fold.
    pub address_significant: bool,
    /// Code may reach it through an address that seems to point at a neighbour.
    pub maybe_used: bool,
}

pub struct Reference<'a> {
    /// From the start of the referring atom.
    pub offset: u64,
    pub via: Via,
    pub target: Target<'a>,
    pub addend: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Via {
    Relocation(RelocationType),
    /// A distance that the assembler filled in.
    Distance,
    /// From a function to its FDE.
    Unwind,
}

#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// Left to the linker, which goes by name.
    Symbol(&'a [u8]),
    Atom(AtomId),
}

impl Atom<'_> {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Signed, as a reference may point ahead of its target.
    pub fn distance_to(&self, section_offset: u64) -> i64 {
        section_offset.wrapping_sub(self.range.start) as i64
    }
}
