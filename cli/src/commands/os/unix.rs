use std::ffi::CString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::mem;
use std::os::fd::AsFd;
use std::path::Path;

use recut_system::check;

use crate::os::bytes;

/// Where keys come from, unbuffered so that it can be polled.
pub fn keyboard() -> io::Result<File> {
    match io::stdin().is_terminal() {
        true => Ok(io::stdin().as_fd().try_clone_to_owned()?.into()),
        false => File::open("/dev/tty"),
    }
}

/// The bytes that an ordinary user may still write on this path's file system.
pub fn free_space(path: &Path) -> io::Result<u64> {
    let path = CString::new(bytes(path))?;
    // SAFETY: all zeroes is a valid `statvfs`, and the path ends in a zero.
    unsafe {
        let mut found: libc::statvfs = mem::zeroed();
        check(libc::statvfs(path.as_ptr(), &mut found))?;
        Ok(found.f_bavail as u64 * found.f_frsize as u64)
    }
}

/// Whether this user may make files in the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    let folder = CString::new(bytes(folder))?;
    // SAFETY: the path ends in a zero.
    check(unsafe { libc::access(folder.as_ptr(), libc::W_OK | libc::X_OK) }).map(drop)
}

/// A number of the kernel's, by the name that `sysctl` gives it.
#[cfg(target_os = "linux")]
pub fn kernel_setting(name: &str) -> Option<usize> {
    let text = std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")));
    text.ok()?.trim().parse().ok()
}

#[cfg(target_os = "linux")]
pub fn may_make_inotify_instance() -> bool {
    use std::os::fd::{FromRawFd, OwnedFd};
    // SAFETY: takes no pointers, and the descriptor is new.
    unsafe { check(libc::inotify_init1(libc::IN_CLOEXEC)).map(|new| OwnedFd::from_raw_fd(new)) }
        .is_ok()
}
