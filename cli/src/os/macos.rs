use std::env;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;
use std::{mem, ptr};

use recut_system::check;

use super::identity;

pub const RESIDENT_SIZE_UNIT: u64 = 1;

pub fn own_identity() -> Option<(u64, u64)> {
    identity(executed_path()?)
}

/// The path by which this program was started, with any links in it.
pub fn executed_path() -> Option<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::current_exe().ok());
    PATH.as_deref()
}

/// macOS cannot do it: a compiler outlives a launcher that gets SIGKILL, as it would a shell.
pub fn tie_to_this_process(_command: &mut Command) {}

/// A descriptor that becomes readable when the process exits.
pub fn exit_notice(pid: u32) -> Option<File> {
    // SAFETY: the descriptor is new, all zeroes is a valid `kevent`, and there is one, as stated.
    unsafe {
        let queue = File::from_raw_fd(check(libc::kqueue()).ok()?);
        let exit = libc::kevent {
            ident: pid as _,
            filter: libc::EVFILT_PROC,
            flags: libc::EV_ADD,
            fflags: libc::NOTE_EXIT,
            ..mem::zeroed()
        };
        let added = libc::kevent(queue.as_raw_fd(), &exit, 1, ptr::null_mut(), 0, ptr::null());
        check(added).ok().map(|_| queue)
    }
}

/// The clock that stamps files.
pub fn file_clock() -> SystemTime {
    SystemTime::now()
}
