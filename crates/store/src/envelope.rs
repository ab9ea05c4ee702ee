//! The bytes of one stored file.
//!
//! A file may be cut short by a crash, edited through a hard link, or copied to another name, and
//! none of that may be served. So the checksum covers the kind, the key and all that follows it.
//!
//! | Offset | Bytes | |
//! |---|---|---|
//! | 0 | 4 | `RCUT` |
//! | 4 | 32 | BLAKE3 of the kind's name, the key and the rest of the file |
//! | 36 | 2 | the kind's version, little-endian |
//! | 38 | 1 | 0 for a plain body, 1 for zstd |
//! | 39 | 8 | the length of the plain body, little-endian |
//! | 47 | | the body |

use std::io::Read;

use blake3::Hash;

use crate::Kind;
use crate::codec::LARGEST_VALUE;

const MAGIC: &[u8; 4] = b"RCUT";
const CHECKED_FROM: usize = 36;
pub(crate) const BODY_FROM: usize = 47;
pub(crate) const LARGEST_FILE: u64 = (BODY_FROM + LARGEST_VALUE) as u64;
const PLAIN: u8 = 0;
const ZSTD: u8 = 1;
/// A file this small fills one disk block either way.
const SMALLEST_COMPRESSED: usize = 4096 - BODY_FROM;
/// zstd's default. Faster levels take a seventh more space, and unpack hardly faster.
const LEVEL: i32 = 3;

pub fn seal(kind: Kind, key: &Hash, value: &[u8]) -> Vec<u8> {
    let compressed = (value.len() > SMALLEST_COMPRESSED)
        .then(|| zstd::bulk::compress(value, LEVEL).ok())
        .flatten()
        .filter(|compressed| compressed.len() < value.len() - value.len() / 8);
    let body = compressed.as_deref().unwrap_or(value);
    let mut file = Vec::with_capacity(BODY_FROM + body.len());
    file.extend_from_slice(MAGIC);
    file.resize(CHECKED_FROM, 0);
    file.extend_from_slice(&kind.version.to_le_bytes());
    file.push(if compressed.is_some() { ZSTD } else { PLAIN });
    file.extend_from_slice(&(value.len() as u64).to_le_bytes());
    file.extend_from_slice(body);
    let checksum = checksum(kind, key, &file[CHECKED_FROM..]);
    file[MAGIC.len()..CHECKED_FROM].copy_from_slice(checksum.as_bytes());
    file
}

/// The value, or `None` if the file is not exactly what [`seal`] made for this kind and key.
pub(crate) fn open(kind: Kind, key: &Hash, mut file: Vec<u8>) -> Option<Vec<u8>> {
    let (claimed, checked) = file.strip_prefix(MAGIC)?.split_first_chunk::<32>()?;
    let (version, rest) = checked.split_first_chunk()?;
    let (&compression, rest) = rest.split_first()?;
    let (length, body) = rest.split_first_chunk()?;
    let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
    if checksum(kind, key, checked) != *claimed
        || u16::from_le_bytes(*version) != kind.version
        || length > LARGEST_VALUE
    {
        return None;
    }
    let value = match compression {
        PLAIN => file.split_off(BODY_FROM),
        ZSTD => zstd::bulk::decompress(body, length).ok()?,
        _ => return None,
    };
    (value.len() == length).then_some(value)
}

/// How long the file would be with a plain body, by its header alone.
pub(crate) fn plain_size(mut file: impl Read) -> Option<u64> {
    let mut header = [0; BODY_FROM];
    file.read_exact(&mut header).ok()?;
    let length = u64::from_le_bytes(*header.strip_prefix(MAGIC)?.last_chunk()?);
    (length <= LARGEST_VALUE as u64).then(|| BODY_FROM as u64 + length)
}

fn checksum(kind: Kind, key: &Hash, checked: &[u8]) -> Hash {
    blake3::Hasher::new()
        .update(kind.name.as_bytes())
        .update(key.as_bytes())
        .update(checked)
        .finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: Kind = Kind {
        name: "things",
        version: 1,
    };

    #[test]
    fn no_truncation_or_flipped_byte_is_served() {
        let key = blake3::hash(b"key");
        for value in [b"short".to_vec(), b"compressible ".repeat(1000)] {
            let file = seal(KIND, &key, &value);
            assert!(file.len() < 200);
            assert_eq!(
                plain_size(&file[..]),
                Some((BODY_FROM + value.len()) as u64)
            );
            assert_eq!(open(KIND, &key, file.clone()), Some(value));
            for at in 0..file.len() {
                assert_eq!(open(KIND, &key, file[..at].to_vec()), None, "cut at {at}");
                let mut flipped = file.clone();
                flipped[at] ^= 1;
                assert_eq!(open(KIND, &key, flipped), None, "flipped at {at}");
            }
        }
    }

    #[test]
    fn a_file_answers_only_to_its_kind_version_and_key() {
        let key = blake3::hash(b"key");
        let file = seal(KIND, &key, b"value");
        assert_eq!(open(KIND, &blake3::hash(b"other"), file.clone()), None);
        assert_eq!(
            open(
                Kind {
                    name: "others",
                    ..KIND
                },
                &key,
                file.clone()
            ),
            None
        );
        assert_eq!(open(Kind { version: 2, ..KIND }, &key, file), None);
    }
}
