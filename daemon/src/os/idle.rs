//! Children that run only when the machine has nothing else to do.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, mem};

use recut_protocol::os::{check, path, process_tree};

const IO_PRIORITY_OF_PROCESS: libc::c_int = 1;
const IDLE_IO_CLASS: libc::c_int = 3 << 13;
const DEFAULT_IO_CLASS: libc::c_int = 0;

/// Makes the command yield processor and disk to all else, in a session of its own that ends
/// with the calling thread.
pub fn run_idly(command: &mut Command, name: &[u8]) {
    // SAFETY: only system calls, on initialised values. The priorities are hints, and may fail.
    let lower = || unsafe {
        // A launcher passes this signal on to all that it has started.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
        // A core would land in the build folder.
        libc::setrlimit(libc::RLIMIT_CORE, &mem::zeroed());
        check(libc::setsid())?;
        // Where sessions are scheduled as groups, a process's own priority counts only within its.
        let group = libc::open(
            c"/proc/self/autogroup".as_ptr(),
            libc::O_WRONLY | libc::O_CLOEXEC,
        );
        libc::write(group, c"19".as_ptr().cast(), 2);
        libc::setpriority(libc::PRIO_PROCESS, 0, 19);
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &mem::zeroed());
        libc::syscall(
            libc::SYS_ioprio_set,
            IO_PRIORITY_OF_PROCESS,
            0,
            IDLE_IO_CLASS,
        );
        Ok(())
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.arg0(path(name)).pre_exec(lower) };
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

/// For a child started with [`run_idly`] that has not been reaped.
pub fn kill_group(child: &Child) {
    // SAFETY: always allowed.
    unsafe { libc::kill(-(child.id() as i32), libc::SIGKILL) };
}

/// The kernel lets ordinary users change one session's priority every 100 ms, so that of
/// [`run_idly`] may not have taken.
pub fn keep_idle(child: &Child) {
    set_session_priority(child, 19);
}

/// Undoes [`run_idly`] as far as this user may, which is often not at all.
pub fn raise(child: &Child) {
    set_session_priority(child, 0);
    for pid in process_tree(child.id()) {
        // SAFETY: all zeroes is a valid `sched_param`.
        unsafe {
            libc::setpriority(
                libc::PRIO_PROCESS,
                pid,
                libc::getpriority(libc::PRIO_PROCESS, 0),
            );
            libc::sched_setscheduler(pid as _, libc::SCHED_OTHER, &mem::zeroed());
            libc::syscall(
                libc::SYS_ioprio_set,
                IO_PRIORITY_OF_PROCESS,
                pid,
                DEFAULT_IO_CLASS,
            );
        }
    }
}

fn set_session_priority(child: &Child, nice: u8) {
    let file = format!("/proc/{}/autogroup", child.id());
    if fs::read_to_string(&file).is_ok_and(|now| !now.ends_with(&format!(" nice {nice}\n"))) {
        let _ = fs::write(file, nice.to_string());
    }
}
