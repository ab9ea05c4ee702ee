//! Starting and ending processes on Unix.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::{io, mem};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::{RESIDENT_SIZE_UNIT, children};
use crate::paths::text;

pub fn set_first_argument(command: &mut Command, name: &OsStr) {
    command.arg0(name);
}

/// Like [`set_first_argument`], for a name that was stored as bytes.
pub fn name_program(command: &mut Command, name: &[u8]) {
    set_first_argument(command, text(name));
}

/// Becomes the command. Returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Leaves `file` open in the command alone, with its number in a variable.
pub fn pass_descriptor(command: &mut Command, variable: &str, file: File) {
    command.env(variable, file.as_raw_fd().to_string());
    let keep_open = move || Ok(fcntl_setfd(&file, FdFlags::empty())?);
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(keep_open) };
}

/// Ends as a child did: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // A core dump of the launcher would only overwrite the child's.
    forbid_core_dumps();
    // SAFETY: takes no pointers.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

/// It neither allocates nor locks.
pub(super) fn forbid_core_dumps() {
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, none);
}

/// The most resident bytes of any descendant that has been waited for.
pub fn peak_memory_of_children() -> u64 {
    // SAFETY: all zeroes is a valid `rusage`, which is what the call fills in.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage.ru_maxrss as u64 * RESIDENT_SIZE_UNIT
    }
}

/// A process and all that it has started, parents first.
pub fn process_tree(top: u32) -> Vec<u32> {
    let mut tree = vec![top];
    let mut next = 0;
    while let Some(&pid) = tree.get(next) {
        tree.extend(children(pid));
        next += 1;
    }
    tree
}
