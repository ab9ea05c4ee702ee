//! Finds where one atom of a section ends and the next begins.

use std::ops::Range;

use object::{LittleEndian as LE, elf};

use super::atom::Kind;
use super::x86::{self, RelativeField};
use crate::Error;
use crate::elf::{Section, Symbol};

pub struct Piece<'a> {
    pub kind: Kind,
    pub range: Range<u64>,
    pub name: &'a [u8],
}

impl Piece<'_> {
    fn nameless(kind: Kind, range: Range<u64>) -> Self {
        Self {
            kind,
            range,
            name: &[],
        }
    }
}

pub fn whole<'a>(section: &Section) -> Vec<Piece<'a>> {
    vec![Piece::nameless(Kind::Section, 0..section.size)]
}

/// `None` unless the section is nothing but decodable functions and padding.
pub fn functions<'a>(
    section: &Section,
    symbols: &[&Symbol<'a>],
) -> Option<(Vec<Piece<'a>>, Vec<RelativeField>)> {
    let pieces = sized_symbols(Kind::Function, section, symbols)?;
    let code = |range: &Range<u64>| section.data.get(range.start as usize..range.end as usize);
    let mut fields = Vec::new();
    for piece in &pieces {
        fields.extend(x86::relative_fields(
            code(&piece.range)?,
            piece.range.start,
        )?);
    }
    let only_padding = gaps(&pieces, section.size)
        .iter()
        .all(|gap| code(gap).is_some_and(x86::is_padding));
    (only_padding && !pieces.is_empty()).then_some((pieces, fields))
}

/// Variables by their symbols, and what lies between them by the addresses in `referenced`.
pub fn data<'a>(section: &Section, symbols: &[&Symbol<'a>], referenced: &[u64]) -> Vec<Piece<'a>> {
    let Some(mut pieces) = sized_symbols(Kind::Variable, section, symbols) else {
        return whole(section);
    };
    let labels = symbols.iter().map(|symbol| symbol.value);
    let mut cuts: Vec<u64> = labels.chain(referenced.iter().copied()).collect();
    cuts.sort_unstable();
    cuts.dedup();
    for gap in gaps(&pieces, section.size) {
        let later = &cuts[cuts.partition_point(|&cut| cut <= gap.start)..];
        let inside = later.iter().copied().take_while(|&cut| cut < gap.end);
        let mut start = gap.start;
        for end in inside.chain([gap.end]) {
            pieces.push(Piece::nameless(Kind::Unnamed, start..end));
            start = end;
        }
    }
    pieces.sort_by_key(|piece| piece.range.start);
    pieces
}

pub fn literals<'a>(section: &Section) -> Vec<Piece<'a>> {
    let width = section.header.sh_entsize.get(LE) as usize;
    if width == 0 || !section.data.len().is_multiple_of(width) {
        return whole(section);
    }
    let mut pieces = Vec::new();
    let (mut start, mut end) = (0, 0);
    for entry in section.data.chunks(width) {
        end += width as u64;
        let terminator = entry.iter().all(|&byte| byte == 0);
        if terminator || !section.has(elf::SHF_STRINGS) || end == section.size {
            pieces.push(Piece::nameless(Kind::Literal, start..end));
            start = end;
        }
    }
    pieces
}

pub fn unwind_records<'a>(section: &Section) -> Result<Vec<Piece<'a>>, Error> {
    let mut pieces = Vec::new();
    let mut rest = section.data;
    while let Some((length, body)) = rest.split_first_chunk() {
        let length = u32::from_le_bytes(*length) as usize;
        let start = (section.data.len() - body.len()) as u64;
        rest = body
            .get(length..)
            .ok_or_else(|| Error::malformed("truncated .eh_frame"))?;
        pieces.push(Piece::nameless(Kind::Unwind, start..start + length as u64));
    }
    Ok(pieces)
}

/// One piece for each run of overlapping symbols. `None` if one reaches outside the section.
fn sized_symbols<'a>(
    kind: Kind,
    section: &Section,
    symbols: &[&Symbol<'a>],
) -> Option<Vec<Piece<'a>>> {
    let mut sized: Vec<_> = symbols.iter().filter(|symbol| symbol.size > 0).collect();
    sized.sort_by_key(|symbol| (symbol.value, symbol.name));
    let mut pieces: Vec<Piece> = Vec::new();
    for symbol in sized {
        let end = symbol
            .value
            .checked_add(symbol.size)
            .filter(|&end| end <= section.size)?;
        match pieces.last_mut() {
            Some(last) if symbol.value < last.range.end => last.range.end = last.range.end.max(end),
            _ => pieces.push(Piece {
                kind,
                range: symbol.value..end,
                name: symbol.name,
            }),
        }
    }
    Some(pieces)
}

fn gaps(pieces: &[Piece], size: u64) -> Vec<Range<u64>> {
    let starts = [0]
        .into_iter()
        .chain(pieces.iter().map(|piece| piece.range.end));
    let ends = pieces.iter().map(|piece| piece.range.start).chain([size]);
    starts
        .zip(ends)
        .map(|(start, end)| start..end)
        .filter(|gap| !gap.is_empty())
        .collect()
}
