//! Messages on a stream.
//!
//! A frame is a little-endian `u32` length, then that many bytes: the protocol version as a
//! little-endian `u32` and the encoded message. A frame of length zero is a heartbeat.

use std::io::{self, Read, Write};
use std::time::Duration;

use recut_store::codec;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::VERSION;

pub const HEARTBEAT: [u8; 4] = [0; 4];
/// How often a daemon shows that it is still working on a request.
pub const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);

pub fn write(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = codec::encode_after([[0; 4], VERSION.to_le_bytes()].concat(), message);
    let length = frame.len() - 4;
    if length > codec::LARGEST_VALUE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    frame[..4].copy_from_slice(&(length as u32).to_le_bytes());
    stream.write_all(&frame)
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
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    match body.strip_prefix(&VERSION.to_le_bytes()) {
        Some(message) => codec::decode(message).map(Some),
        None => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "another protocol version",
        )),
    }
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
    fn short_frames_and_other_versions_are_errors() {
        let mut bytes = Vec::new();
        write(&mut bytes, &"hello").unwrap();
        assert!((0..bytes.len()).all(|end| read::<String>(&bytes[..end]).is_err()));
        bytes[4] ^= 0x80;
        assert!(read::<String>(bytes.as_slice()).is_err());
    }
}
