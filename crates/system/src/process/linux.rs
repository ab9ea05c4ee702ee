//! Starting and ending processes on Linux.

use std::ffi::CStr;
use std::fs::{self, File};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem, ptr};

use rustix::fs::Mode;
use rustix::process::{
    Pid, PidfdFlags, Resource, Signal, getrlimit, kill_process_group, pidfd_open,
    set_parent_process_death_signal, setrlimit, setsid, umask,
};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::unix::forbid_core_dumps;
use crate::errno::check;
use crate::files::{identity, set_umask};
use crate::paths::path;

/// The bytes in one unit of `ru_maxrss`.
pub(super) const RESIDENT_SIZE_UNIT: u64 = 1024;

/// For children, which may write in the user's tree. The daemon's own umask is the cache's.
static INHERITED_UMASK: AtomicU32 = AtomicU32::new(0o077);

pub fn own_identity() -> Option<(u64, u64)> {
    identity("/proc/self/exe".as_ref())
}

/// The path by which this program was started, with any links in it.
pub fn executed_path() -> Option<&'static Path> {
    // rustix would ask the kernel for this, which is one more system call on a hit.
    // SAFETY: the kernel's string ends in a zero and lasts as long as the process.
    unsafe {
        let text = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        (!text.is_null()).then(|| path(CStr::from_ptr(text).to_bytes()))
    }
}

pub(super) fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let list: String = threads
        .flat_map(|it| fs::read_to_string(it.path().join("children")))
        .collect();
    list.split_whitespace().flat_map(str::parse).collect()
}

/// Has the command killed if this process is.
pub fn tie_to_this_process(command: &mut Command) {
    let tie = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(tie) };
}

/// A descriptor that becomes readable when the process exits, on kernels that have such.
pub fn exit_notice(pid: u32) -> Option<File> {
    let descriptor = pidfd_open(Pid::from_raw(pid as _)?, PidfdFlags::empty());
    descriptor.ok().map(File::from)
}

/// Gives the command a session of its own. It gets SIGTERM when the calling thread ends.
pub fn run_in_new_session(command: &mut Command) {
    let start_session = || {
        // A launcher passes this signal on to all that it has started.
        let _ = set_parent_process_death_signal(Some(Signal::TERM));
        // A core dump would land in the build folder.
        forbid_core_dumps();
        set_umask(INHERITED_UMASK.load(Relaxed));
        setsid()?;
        Ok(())
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(start_session) };
}

/// If the child has ended: whether it succeeded, and the processor time of it and its children.
pub fn try_reap(child: &Child) -> Option<(bool, Duration)> {
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers are to locals.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        (
            libc::wait4(child.id() as i32, &mut status, libc::WNOHANG, &mut usage),
            usage,
        )
    };
    let time = |it: libc::timeval| Duration::new(it.tv_sec as u64, it.tv_usec as u32 * 1000);
    (reaped != 0).then(|| {
        (
            reaped > 0 && status == 0,
            time(usage.ru_utime) + time(usage.ru_stime),
        )
    })
}

/// For a child that was started with [`run_in_new_session`] and has not been reaped.
pub fn kill_group(child: &Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}

/// Like [`kill_group`], but lets it clean up.
pub fn terminate_group(child: &Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::TERM);
}

/// Resets the descriptors, signals and limits that a daemon inherits from the build that started
/// it. A pipe or jobserver descriptor kept open here would keep the build from ending. Call it
/// before opening anything.
pub fn reset_inherited_state() {
    let listed = fs::read_dir("/proc/self/fd").map(|entries| {
        entries
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    });
    let descriptors: Vec<RawFd> = listed.unwrap_or_else(|_| (3..4096).collect());
    // SAFETY: nothing in this process owns a descriptor above 2 yet, and the set is initialised.
    unsafe {
        for descriptor in descriptors.into_iter().filter(|&descriptor| descriptor > 2) {
            // It may not be open, which rustix does not allow.
            libc::close(descriptor);
        }
        let mut none: libc::sigset_t = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    let inherited = umask(Mode::from_bits_retain(0o077));
    INHERITED_UMASK.store(inherited.bits() & 0o077, Relaxed);
    let mut open_files = getrlimit(Resource::Nofile);
    open_files.current = open_files.maximum;
    let _ = setrlimit(Resource::Nofile, open_files);
}

/// Continues in a child with a session of its own, while the caller's process exits with success.
/// Call it before starting any thread.
pub fn detach() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // SAFETY: there is one thread, so the child is a complete copy.
    if check(unsafe { libc::fork() })? != 0 {
        exit_now();
    }
    setsid()?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    dup2_stderr(&null)?;
    Ok(())
}

/// Exits without running RocksDB's static destructors under its live threads.
pub fn exit_now() -> ! {
    // SAFETY: always allowed.
    unsafe { libc::_exit(0) }
}
