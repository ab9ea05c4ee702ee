use std::ffi::CStr;
use std::fs::File;
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use recut_system::check;

use super::{identity, path};

pub const RESIDENT_SIZE_UNIT: u64 = 1024;

pub fn own_identity() -> Option<(u64, u64)> {
    identity("/proc/self/exe".as_ref())
}

/// The path by which this program was started, with any links in it.
pub fn executed_path() -> Option<&'static Path> {
    // SAFETY: the kernel's string ends in a zero and lasts as long as the process.
    unsafe {
        let text = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        (!text.is_null()).then(|| path(CStr::from_ptr(text).to_bytes()))
    }
}

/// Has the command killed if this process is.
pub fn tie_to_this_process(command: &mut Command) {
    // SAFETY: `prctl` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)).map(drop))
    };
}

/// A descriptor that becomes readable when the process exits, on kernels that have such.
pub fn exit_notice(pid: u32) -> Option<File> {
    // SAFETY: the descriptor is new.
    unsafe {
        let descriptor = libc::syscall(libc::SYS_pidfd_open, pid, 0);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor as _))
    }
}

/// The clock that stamps files.
pub fn file_clock() -> SystemTime {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_REALTIME_COARSE, &mut now) };
    SystemTime::UNIX_EPOCH + Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}
