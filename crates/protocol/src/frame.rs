//! Messages on a stream.
//!
//! A frame is a little-endian `u32` length, then that many bytes: the protocol version as a
//! little-endian `u32` and the encoded message. A frame of length zero is a heartbeat.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::time::Duration;

use recut_store::codec;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::VERSION;

pub const HEARTBEAT: [u8; 4] = [0; 4];
/// How often a daemon shows that it is still working on a request.
pub const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);
/// Larger values, such as most objects, bypass the buffer and are not copied.
const BUFFER: usize = 32 << 10;

pub fn write(stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let length = size_of_val(&VERSION) + codec::encode_into(io::sink(), message)?;
    if length > codec::LARGEST_VALUE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut buffered = BufWriter::with_capacity(BUFFER.min(4 + length), stream);
    let mut write = || {
        buffered.write_all(
            [length as u32, VERSION]
                .map(u32::to_le_bytes)
                .as_flattened(),
        )?;
        codec::encode_into(&mut buffered, message)?;
        buffered.flush()
    };
    let written = write();
    // Dropping it would try again, and wait for a second timeout.
    drop(buffered.into_parts());
    written
}

/// The next message, or `None` for a heartbeat.
pub fn read<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<Option<T>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length == 0 {
        return Ok(None);
    }
    if length > codec::LARGEST_VALUE {
        return Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "oversized message",
        ));
    }
    let mut body = BufReader::with_capacity(BUFFER.min(length), stream.take(length as u64));
    let mut version = [0; 4];
    body.read_exact(&mut version)?;
    if version != VERSION.to_le_bytes() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "another protocol version",
        ));
    }
    codec::decode_from(body, length - version.len()).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heartbeats_come_between_messages() {
        let mut bytes = HEARTBEAT.to_vec();
        write(&mut bytes, &"hello").unwrap();
        let mut stream = bytes.as_slice();
        assert_eq!(read::<String>(&mut stream).unwrap(), None);
        assert_eq!(read::<String>(&mut stream).unwrap().unwrap(), "hello");
    }

    #[test]
    fn a_large_message_ends_where_the_next_begins() {
        let (large, mut bytes) = ("x".repeat(3 * BUFFER), Vec::new());
        write(&mut bytes, &(&large, 7_u8)).unwrap();
        write(&mut bytes, &(1_u8, 2_u8)).unwrap();
        let cut = read::<(String, u8)>(&bytes[..2 * BUFFER]).unwrap_err();
        assert_eq!(cut.kind(), io::ErrorKind::UnexpectedEof);
        let mut stream = bytes.as_slice();
        assert_eq!(read(&mut stream).unwrap(), Some((large, 7_u8)));
        assert!(read::<u8>(&mut stream).is_err());
    }

    #[test]
    fn short_frames_and_other_versions_are_errors() {
        let mut bytes = Vec::new();
        write(&mut bytes, &"hello").unwrap();
        assert!((0..bytes.len()).all(|end| read::<String>(&bytes[..end]).is_err()));
        bytes[4] ^= 0x80;
        assert!(read::<String>(bytes.as_slice()).is_err());
    }
}
