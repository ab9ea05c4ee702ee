//! Values in pieces of under a megabyte. One short timeout then suits every operation, no read
//! needs a limit but one, and servers accept them as they come: nginx takes no larger body unasked.
//!
//! The piece under the value's own name is written last. It starts with a header:
//!
//! | Bytes | |
//! |---|---|
//! | 8 | the length of the value, little-endian |
//! | 32 | its BLAKE3, from which the other pieces have their names; only if there are others |

use blake3::Hash;

const PIECE: usize = 1_000_000;
pub(crate) const LARGEST_STORED: usize = PIECE + 8 + 32;
pub(crate) const AT_ONCE: usize = 4;

fn name_of(digest: &Hash, number: usize) -> Hash {
    blake3::keyed_hash(digest.as_bytes(), &(number as u64).to_le_bytes())
}

/// In the order in which they are to be written.
pub(crate) fn split(name: &Hash, value: &[u8]) -> impl Iterator<Item = (Hash, Vec<u8>)> {
    let (first, rest) = value.split_at(value.len().min(PIECE));
    let digest = (!rest.is_empty()).then(|| blake3::hash(value));
    let mut head = (value.len() as u64).to_le_bytes().to_vec();
    head.extend(digest.iter().flat_map(Hash::as_bytes));
    head.extend_from_slice(first);
    let others = rest.chunks(PIECE).zip(1..);
    let others =
        others.filter_map(move |(piece, at)| Some((name_of(&digest?, at), piece.to_vec())));
    others.chain([(*name, head)])
}

/// What follows the first piece.
pub(crate) struct Rest {
    length: usize,
    digest: Option<Hash>,
}

impl Rest {
    /// Also returns the start of the value.
    pub fn after(mut head: Vec<u8>, limit: usize) -> Option<(Vec<u8>, Self)> {
        let (length, rest) = head.split_first_chunk()?;
        let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
        let digest = match length {
            _ if length > limit => return None,
            0..=PIECE => None,
            _ => Some(Hash::from_bytes(*rest.first_chunk()?)),
        };
        head.drain(..8 + digest.map_or(0, |_| 32));
        Some((head, Self { length, digest }))
    }

    pub fn names(&self) -> Vec<Hash> {
        let numbers = 1..self.length.div_ceil(PIECE);
        let name = |number| Some(name_of(&self.digest?, number));
        numbers.filter_map(name).collect()
    }

    pub fn completes(&self, value: &[u8]) -> bool {
        value.len() == self.length
    }
}
