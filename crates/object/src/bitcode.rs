//! The symbol table that LLVM appends to bitcode, for linkers.

use crate::{Error, Symbol};

pub const MAGIC: &[u8] = b"BC\xc0\xde";
const STRING_TABLE: u32 = 23;
const SYMBOL_TABLE: u32 = 25;
/// The versions of the table whose layout is known.
const VERSIONS: std::ops::RangeInclusive<usize> = 2..=4;
const SYMBOL_WORDS: usize = 6;
const UNDEFINED: usize = 1 << 3;
const GLOBAL: usize = 1 << 10;

pub fn symbols(bitcode: &[u8]) -> Result<Vec<Symbol>, Error> {
    read(bitcode).ok_or_else(|| Error::unsupported("bitcode without a known symbol table"))
}

fn word(bytes: &[u8], index: usize) -> Option<usize> {
    let word = bytes.get(index.checked_mul(4)?..)?.first_chunk()?;
    Some(u32::from_le_bytes(*word) as usize)
}

fn read(bitcode: &[u8]) -> Option<Vec<Symbol>> {
    let (strings, table) = (blob(bitcode, STRING_TABLE)?, blob(bitcode, SYMBOL_TABLE)?);
    VERSIONS.contains(&word(table, 0)?).then_some(())?;
    // After the version come the producer, the modules and the COMDATs, two words each.
    let (start, count) = (word(table, 7)?, word(table, 8)?);
    let records = table.get(start..)?.get(..count * SYMBOL_WORDS * 4)?;
    let symbol = |record: &[u8]| {
        let name = strings.get(word(record, 0)?..)?.get(..word(record, 1)?)?;
        let flags = word(record, 5)?;
        Some(Symbol {
            name: name.to_vec(),
            defined: flags & UNDEFINED == 0,
            local: flags & GLOBAL == 0,
        })
    };
    records.chunks(SYMBOL_WORDS * 4).map(symbol).collect()
}

/// The bytes of the only record in the top-level block with this id.
fn blob(bitcode: &[u8], id: u32) -> Option<&[u8]> {
    // A block starts with a word that has its id from bit 2 on, and then its length in words.
    let mut rest = bitcode.strip_prefix(MAGIC)?;
    let block = loop {
        let (head, length) = (word(rest, 0)?, word(rest, 1)?);
        let (block, later) = rest.get(8..)?.split_at_checked(length * 4)?;
        if (head >> 2 & 0xff) as u32 == id {
            break block;
        }
        rest = later;
    };
    // The record's abbreviation and its own code take 24 bits. Its length follows in groups of five.
    let bits = u64::from_le_bytes(*block.first_chunk()?) >> 24;
    let (mut length, mut groups) = (0, 0);
    loop {
        let group = bits.checked_shr(6 * groups)? & 0x3f;
        length |= (group & 0x1f) << (5 * groups);
        groups += 1;
        if group & 0x20 == 0 {
            break;
        }
    }
    let start = (24 + 6 * groups as usize).next_multiple_of(32) / 8;
    block.get(start..)?.get(..length as usize)
}
