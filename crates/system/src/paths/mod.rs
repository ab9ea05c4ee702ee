//! Paths and other strings of the system, as the bytes that recut stores and sends.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsStr;
use std::path::Path;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

pub fn bytes(text: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    text.as_ref().as_encoded_bytes()
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(text(bytes))
}

/// Whether a program's name is a path, rather than something to look for on `PATH`.
pub fn names_folder(name: &OsStr) -> bool {
    (bytes(name).iter()).any(|&byte| std::path::is_separator(byte.into()))
}
