//! Finding out whether a process could write to a file through `mmap`.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use procfs::process::{self, MMPermissions, MMapPath};

/// Linux has this number on every architecture but PA-RISC.
const F_SETSIG: libc::c_int = 10;

/// Whether any process has the file open or mapped for writing. The kernel refuses a read lease
/// for as long as that is so. It answers only the file's owner and root, so others get `None`.
pub fn has_writer(file: &File) -> Option<bool> {
    // SAFETY: none of these commands takes a pointer.
    let control =
        |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) == 0 };
    // A writer that arrives during the lease raises a signal. Unlike `SIGIO`, this one is ignored.
    control(F_SETSIG, libc::SIGURG).then_some(())?;
    if control(libc::F_SETLEASE, libc::F_RDLCK) {
        control(libc::F_SETLEASE, libc::F_UNLCK);
        return Some(false);
    }
    (io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock).then_some(true)
}

/// Writes out the file's dirty pages. The next write through a mapping then moves its timestamps.
pub fn write_back(file: &File) {
    let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE
        | libc::SYNC_FILE_RANGE_WRITE
        | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    // SAFETY: takes no pointer.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) };
}

/// The inode and name of each file that a visible process has mapped shared and writable.
pub fn writable_mappings() -> Vec<(u64, OsString)> {
    let processes = process::all_processes().into_iter().flatten().flatten();
    processes
        .flat_map(|process| process.maps().into_iter().flatten())
        .filter(|map| (map.perms).contains(MMPermissions::SHARED | MMPermissions::WRITE))
        .filter_map(|map| match map.pathname {
            MMapPath::Path(path) => Some((map.inode, path.file_name()?.to_owned())),
            _ => None,
        })
        .collect()
}
