//! The one encoding of stored values and messages.

use std::io::{self, Read, Write};

use bincode::config::{self, Config};
use bincode::error::{DecodeError, EncodeError};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// No stored file or message is larger, so a damaged length cannot exhaust memory.
pub const LARGEST_VALUE: usize = 1 << 31;
const SMALL_VALUE: usize = 1 << 20;

fn limited<const LIMIT: usize>() -> impl Config {
    config::standard().with_limit::<LIMIT>()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(&mut bytes, value).expect("plain data can always be encoded into memory");
    bytes
}

/// Returns the length of the encoding.
pub fn encode_into(mut stream: impl Write, value: &impl Serialize) -> io::Result<usize> {
    let encoded = bincode::serde::encode_into_std_write(value, &mut stream, config::standard());
    encoded.map_err(|error| match error {
        EncodeError::Io { inner, .. } => inner,
        other => io::Error::new(io::ErrorKind::InvalidData, other),
    })
}

/// The limit counts decoded sizes, and a one-byte number may decode to eight.
fn is_small(length: usize) -> bool {
    length <= SMALL_VALUE / 16
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let decoded = match is_small(bytes.len()) {
        true => bincode::serde::decode_from_slice(bytes, limited::<SMALL_VALUE>()),
        false => bincode::serde::decode_from_slice(bytes, limited::<LARGEST_VALUE>()),
    };
    whole(decoded.map(|(value, used)| (value, bytes.len() - used)))
}

/// Reads a value whose encoding has this length.
pub fn decode_from<T: DeserializeOwned>(stream: impl Read, length: usize) -> io::Result<T> {
    let mut stream = stream.take(length as u64);
    let decoded = match is_small(length) {
        true => bincode::serde::decode_from_std_read(&mut stream, limited::<SMALL_VALUE>()),
        false => bincode::serde::decode_from_std_read(&mut stream, limited::<LARGEST_VALUE>()),
    };
    whole(decoded.map(|value| (value, stream.limit() as usize)))
}

/// From a value and the number of bytes left after it.
fn whole<T>(decoded: Result<(T, usize), DecodeError>) -> io::Result<T> {
    match decoded {
        Ok((value, 0)) => Ok(value),
        Ok(_) => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "bytes left after the value",
        )),
        Err(DecodeError::Io { inner, .. }) => Err(inner),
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
