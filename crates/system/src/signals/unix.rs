//! Signal handling on Unix.

use std::{mem, ptr};

use rustix::process::{Pid, kill_process};

use super::Signal;
use crate::process::process_tree;

pub const KILL: Signal = libc::SIGKILL;

/// Signals a child and all that it has started. A compiler driver does not pass signals on.
pub fn signal_tree(child: u32, signal: Signal) {
    let Some(signal) = rustix::process::Signal::from_named_raw(signal) else {
        return;
    };
    let tree = process_tree(child).into_iter();
    for pid in tree.filter_map(|pid| Pid::from_raw(pid as _)) {
        let _ = kill_process(pid, signal);
    }
}

/// Gives `handler` the signals that would end this process, and returns them.
pub(super) fn catch_signals(handler: extern "C" fn(Signal)) -> Vec<Signal> {
    let mut caught = vec![libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
    // SAFETY: all zeroes is a valid `sigaction`.
    unsafe {
        caught.retain(|&signal| {
            let mut current: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut current);
            current.sa_sigaction != libc::SIG_IGN
        });
        for &signal in &caught {
            libc::signal(signal, handler as libc::sighandler_t);
        }
        // If this is inherited as ignored, children leave no exit status.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    caught
}
