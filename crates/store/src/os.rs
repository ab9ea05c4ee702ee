//! The store's operating-system calls.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;

/// Stamps a file by the clock that stamps writes, which is the server's in a network folder.
/// Unlike setting a time, this is also open to those who may write the file and do not own it.
pub fn touch(file: &File) {
    // SAFETY: the times may be null.
    unsafe { libc::futimens(file.as_raw_fd(), ptr::null()) };
}
