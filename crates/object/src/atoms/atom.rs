//! The smallest parts of an object that can change places.

use std::borrow::Cow;
use std::ops::Range;

use object::elf::RelocationType;

use super::unrelaxed::Unrelaxed;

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
    /// For a function that jumps to another. `bytes` and all offsets are then in this form.
    pub unrelaxed: Option<Unrelaxed>,
    pub references: Vec<Reference<'a>>,
    /// Listed in Clang's table of symbols that the linker must not fold.
    pub address_significant: bool,
    /// Code may reach it through an address that seems to point at a neighbour.
    pub maybe_used: bool,
}

pub struct Reference<'a> {
    /// From the start of the referring atom.
    pub offset: i64,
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

    /// Like [`Self::distance_to`], but comparable between objects.
    pub fn offset_of(&self, section_offset: u64) -> i64 {
        let real = self.distance_to(section_offset);
        self.unrelaxed
            .as_ref()
            .map_or(real, |unrelaxed| unrelaxed.offset(real))
    }

    /// Like [`Self::size`], but comparable between objects.
    pub fn content_size(&self) -> u64 {
        if self.bytes.is_empty() {
            self.size()
        } else {
            self.bytes.len() as u64
        }
    }
}
