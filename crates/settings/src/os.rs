//! The operating-system calls of this crate.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

pub(crate) fn text(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

pub(crate) fn is_own(file: &Metadata) -> bool {
    // SAFETY: takes no arguments and cannot fail.
    file.uid() == unsafe { libc::geteuid() }
}

pub(crate) fn is_world_writable(file: &Metadata) -> bool {
    file.mode() & 0o002 != 0
}

pub(crate) fn device(file: &Metadata) -> u64 {
    file.dev()
}
