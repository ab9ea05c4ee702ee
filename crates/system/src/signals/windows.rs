//! Signal handling on Windows.

use std::process::{Command, Stdio};

use super::Signal;

pub const KILL: Signal = libc::SIGTERM;
const SIGBREAK: Signal = 21;

/// Kills a child and all that it has started. The console has already sent them any other signal.
pub fn signal_tree(child: u32, signal: Signal) {
    if signal == KILL {
        let mut command = Command::new("taskkill");
        command.args(["/T", "/F", "/PID", &child.to_string()]);
        let _ = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
}

/// Gives `handler` the signals that would end this process, and returns them.
pub(super) fn catch_signals(handler: extern "C" fn(Signal)) -> Vec<Signal> {
    let caught = vec![libc::SIGINT, SIGBREAK];
    for &signal in &caught {
        // SAFETY: the handler has the type that the C library calls.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) };
    }
    caught
}
