//! Process priorities on Linux.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::{fs, mem};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, getpriority_process, setpriority_process};

use crate::process::{process_tree, run_in_new_session};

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
            nice: getpriority_process(None).unwrap_or(0),
            policy: libc::SCHED_OTHER,
            io_class: 0,
        }
    }

    /// Zero stands for this process. This is a hint, which may fail. It neither allocates nor locks.
    fn apply(self, pid: u32) {
        let _ = setpriority_process(Pid::from_raw(pid as _), self.nice);
        // SAFETY: all zeroes is a valid `sched_param`.
        unsafe {
            libc::sched_setscheduler(pid as _, self.policy, &mem::zeroed());
            let call = libc::SYS_ioprio_set;
            libc::syscall(call, IO_PRIORITY_OF_PROCESS, pid, self.io_class);
        }
    }
}

/// Like [`run_in_new_session`], and the command yields processor and disk to all else from its start.
pub fn run_at_idle_priority(command: &mut Command) {
    run_in_new_session(command);
    let lower = || {
        let flags = OFlags::WRONLY | OFlags::CLOEXEC;
        if let Ok(session) = rustix::fs::open(c"/proc/self/autogroup", flags, Mode::empty()) {
            let _ = rustix::io::write(session, b"19");
        }
        IDLE.apply(0);
        Ok(())
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(lower) };
}

/// Makes a child that was started with [`run_in_new_session`], and all that it has started, yield to all else.
pub fn lower_priority(child: &Child) {
    keep_session_idle(child);
    let tree = process_tree(child.id());
    tree.into_iter().for_each(|pid| IDLE.apply(pid));
}

/// Undoes [`lower_priority`] as far as this user may, which is often not at all.
pub fn raise_priority(child: &Child) {
    set_session_priority(child, 0);
    let (tree, normal) = (process_tree(child.id()), Priority::normal());
    tree.into_iter().for_each(|pid| normal.apply(pid));
}

/// The kernel lets ordinary users change one session's priority every 100 ms, so the change
/// that [`lower_priority`] made may have been refused. This makes it again.
pub fn keep_session_idle(child: &Child) {
    set_session_priority(child, IDLE.nice);
}

/// With autogroups, the kernel shares the processor between sessions first, and a process's own
/// priority counts only within its session.
fn set_session_priority(child: &Child, nice: libc::c_int) {
    // A child that was killed before it had a session of its own is still in the daemon's. That one
    // has the id 0 if it began in another PID namespace, which the type in rustix cannot hold.
    // SAFETY: always allowed.
    if unsafe { libc::getsid(child.id() as _) } != child.id() as i32 {
        return;
    }
    let file = format!("/proc/{}/autogroup", child.id());
    if fs::read_to_string(&file).is_ok_and(|now| !now.ends_with(&format!(" nice {nice}\n"))) {
        let _ = fs::write(file, nice.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_that_never_got_a_session_does_not_lower_its_parents() {
        let own_session = || fs::read_to_string("/proc/self/autogroup").ok();
        let before = own_session();
        let mut child = Command::new("true").spawn().unwrap();
        lower_priority(&child);
        child.wait().unwrap();
        assert_eq!(own_session(), before);
    }
}
