//! Children that run only when the machine has nothing else to do.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, mem};

use crate::{check, path, process_tree};

use super::{INHERITED_UMASK, Process};

const IO_PRIORITY_OF_PROCESS: libc::c_int = 1;

#[derive(Clone, Copy)]
struct Priority {
    nice: libc::c_int,
    policy: libc::c_int,
    io_class: libc::c_int,
}

const IDLE: Priority = Priority {
    nice: 19,
    policy: libc::SCHED_IDLE,
    io_class: 3 << 13,
};

impl Priority {
    /// The daemon's own.
    fn normal() -> Self {
        Self {
            // SAFETY: always allowed.
            nice: unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) },
            policy: libc::SCHED_OTHER,
            io_class: 0,
        }
    }

    /// A hint, which may fail. It neither allocates nor locks.
    fn apply(self, pid: u32) {
        // SAFETY: all zeroes is a valid `sched_param`.
        unsafe {
            libc::setpriority(libc::PRIO_PROCESS, pid, self.nice);
            libc::sched_setscheduler(pid as _, self.policy, &mem::zeroed());
            let call = libc::SYS_ioprio_set;
            libc::syscall(call, IO_PRIORITY_OF_PROCESS, pid, self.io_class);
        }
    }
}

/// Gives the command a session of its own, which ends with the calling thread.
pub fn run_apart(command: &mut Command) {
    // SAFETY: only system calls, on initialised values.
    let part = || unsafe {
        // A launcher passes this signal on to all that it has started.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
        // A core would land in the build folder.
        libc::setrlimit(libc::RLIMIT_CORE, &mem::zeroed());
        libc::umask(INHERITED_UMASK.load(Relaxed));
        check(libc::setsid()).map(drop)
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(part) };
}

/// Like [`run_apart`], and the command yields processor and disk to all else from its start.
pub fn run_idly(command: &mut Command) {
    run_apart(command);
    let lower = || {
        let flags = libc::O_WRONLY | libc::O_CLOEXEC;
        // SAFETY: the strings are as long as stated.
        unsafe {
            let session = libc::open(c"/proc/self/autogroup".as_ptr(), flags);
            libc::write(session, c"19".as_ptr().cast(), 2);
        }
        IDLE.apply(0);
        Ok(())
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(lower) };
}

/// Sets the command's first word.
pub fn name_program(command: &mut Command, name: &[u8]) {
    command.arg0(path(name));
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

/// Makes a child that runs apart, and all that it has started, yield to all else.
pub fn lower(child: &Child) {
    keep_session_idle(child);
    let tree = process_tree(child.id());
    tree.into_iter().for_each(|pid| IDLE.apply(pid));
}

/// Undoes [`lower`] as far as this user may, which is often not at all.
pub fn raise(child: &Child) {
    set_session_priority(child, 0);
    let (tree, normal) = (process_tree(child.id()), Priority::normal());
    tree.into_iter().for_each(|pid| normal.apply(pid));
}

/// The kernel lets ordinary users change one session's priority every 100 ms, so that of
/// [`lower`] may not have taken.
pub fn keep_session_idle(child: &Child) {
    set_session_priority(child, IDLE.nice);
}

/// Where sessions are scheduled as groups, a process's own priority counts only within its.
fn set_session_priority(child: &Child, nice: libc::c_int) {
    // One that was killed before it had a session of its own is still in the daemon's.
    // SAFETY: always allowed.
    if unsafe { libc::getsid(child.id() as _) } != child.id() as i32 {
        return;
    }
    let file = format!("/proc/{}/autogroup", child.id());
    if fs::read_to_string(&file).is_ok_and(|now| !now.ends_with(&format!(" nice {nice}\n"))) {
        let _ = fs::write(file, nice.to_string());
    }
}

/// For a child that runs apart and has not been reaped.
pub fn kill_group(child: &Child) {
    signal(-(child.id() as i32), libc::SIGKILL);
}

/// Like [`kill_group`], but lets it clean up.
pub fn terminate_group(child: &Child) {
    signal(-(child.id() as i32), libc::SIGTERM);
}

/// Also reaches those in groups of their own, as Ninja's commands are. It may follow the reaping:
/// a session's id is not given out again while the session has members.
pub fn kill_session(child: &Child) {
    let members = Process::all().filter(|process| process.session() == child.id());
    members.for_each(|member| signal(member.id() as i32, libc::SIGKILL));
}

fn signal(target: i32, signal: libc::c_int) {
    // SAFETY: always allowed.
    unsafe { libc::kill(target, signal) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_that_never_got_a_session_does_not_lower_its_parents() {
        let own_session = || fs::read_to_string("/proc/self/autogroup").ok();
        let before = own_session();
        let mut child = Command::new("true").spawn().unwrap();
        lower(&child);
        child.wait().unwrap();
        assert_eq!(own_session(), before);
    }
}
