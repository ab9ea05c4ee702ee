//! Starting and ending processes on macOS.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, ptr};

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::process::Pid;

use crate::files::identity;

/// The bytes in one unit of `ru_maxrss`.
pub(super) const RESIDENT_SIZE_UNIT: u64 = 1;

pub fn own_identity() -> Option<(u64, u64)> {
    identity(executed_path()?)
}

/// The path by which this program was started, with any links in it.
pub fn executed_path() -> Option<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::current_exe().ok());
    PATH.as_deref()
}

pub(super) fn children(pid: u32) -> Vec<u32> {
    let mut list = [0_u32; 1024];
    let size = size_of_val(&list) as _;
    // SAFETY: the buffer is as long as stated.
    unsafe { libc::proc_listchildpids(pid as _, list.as_mut_ptr().cast(), size) };
    list.into_iter().take_while(|&child| child != 0).collect()
}

/// macOS cannot do it: a compiler outlives a launcher that gets SIGKILL, as it would a shell.
pub fn tie_to_this_process(_command: &mut Command) {}

/// A descriptor that becomes readable when the process exits.
pub fn exit_notice(pid: u32) -> Option<File> {
    let queue = kqueue().ok()?;
    let filter = EventFilter::Proc {
        pid: Pid::from_raw(pid as _)?,
        flags: ProcessEvents::EXIT,
    };
    let exit = Event::new(filter, EventFlags::ADD, ptr::null_mut());
    let no_events: &mut [Event] = &mut [];
    // SAFETY: the event names no descriptor that could be closed.
    unsafe { kevent(&queue, &[exit], no_events, None) }.ok()?;
    Some(queue.into())
}
