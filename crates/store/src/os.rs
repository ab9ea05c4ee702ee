//! The store's operating-system calls.

use std::fs::File;
use std::path::Path;

/// Stamps a file by the clock that stamps writes, which is the server's in a network folder.
/// Unlike setting a time, this is also open to those who may write the file and do not own it.
/// Returns whether the file exists.
#[cfg(unix)]
pub fn touch(path: &Path) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: the times may be null.
    let stamp = |file: File| unsafe { libc::futimens(file.as_raw_fd(), std::ptr::null()) };
    File::open(path).map(stamp).is_ok()
}

/// Stamps a file by this host's clock. Returns whether the file exists.
#[cfg(windows)]
pub fn touch(path: &Path) -> bool {
    let file = File::options().write(true).open(path);
    let stamped = file.and_then(|file| file.set_modified(std::time::SystemTime::now()));
    stamped.is_ok() || path.is_file()
}
