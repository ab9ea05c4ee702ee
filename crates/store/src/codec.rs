//! The one encoding of stored values and messages.

use std::io;

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// No stored file or message is larger, so a damaged length cannot exhaust memory.
pub const LARGEST_VALUE: usize = 1 << 31;
const SMALL_VALUE: usize = 1 << 20;

fn limited<const LIMIT: usize>() -> impl Config {
    config::standard().with_limit::<LIMIT>()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    encode_after(Vec::new(), value)
}

/// Appends the encoding of `value` to `bytes`.
pub fn encode_after(mut bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_into_std_write(value, &mut bytes, config::standard())
        .expect("plain data can always be encoded into memory");
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    // The limit counts decoded sizes, and a one-byte number may decode to eight.
    let decoded = if bytes.len() <= SMALL_VALUE / 16 {
        bincode::serde::decode_from_slice(bytes, limited::<SMALL_VALUE>())
    } else {
        bincode::serde::decode_from_slice(bytes, limited::<LARGEST_VALUE>())
    };
    match decoded {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok(_) => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "bytes left after the value",
        )),
        Err(error) => Err(io::Error::new(io::ErrorKind::InvalidData, error)),
    }
}

/// The digest of a value's encoding.
pub fn digest(value: &impl Serialize) -> blake3::Hash {
    blake3::hash(&encode(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_false_length_is_an_error_not_an_allocation() {
        assert!(decode::<String>(&encode(&(1_u64 << 40))).is_err());
    }

    #[test]
    fn trailing_bytes_are_an_error() {
        assert!(decode::<u8>(&[1, 2]).is_err());
        assert_eq!(decode::<u8>(&[1]).unwrap(), 1);
    }
}
