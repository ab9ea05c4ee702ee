//! File operations on Linux.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, MemfdFlags, StatxFlags, memfd_create, statx};

use super::open_without_blocking;

/// Has a network file system ask its server about a file, as it does when a compiler opens one.
/// A plain `stat` may be answered from memory for a minute after another host's write.
pub fn revalidate(path: &Path) {
    let flags = AtFlags::STATX_FORCE_SYNC | AtFlags::SYMLINK_NOFOLLOW;
    // A sandbox may forbid the call.
    if statx(CWD, path, flags, StatxFlags::BASIC_STATS).is_err() {
        let _ = open_without_blocking(path);
    }
}

/// A file that has no path and is held in memory.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"recut", MemfdFlags::CLOEXEC)?.into())
}
