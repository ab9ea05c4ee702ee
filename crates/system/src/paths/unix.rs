//! Paths as bytes on Unix.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub fn text(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

/// The file that a shell would run for this name.
pub fn program_file(path: PathBuf) -> PathBuf {
    path
}
