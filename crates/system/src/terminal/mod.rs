//! Terminals and the standard streams.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fmt;
use std::io::{self, Write};

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// The widths by which a compiler lays out its warnings.
#[derive(Clone, Copy)]
pub struct TerminalWidths {
    /// Of the terminal on standard error. Zero if it is not known.
    pub columns: u16,
    /// Of the terminal on standard input, if there is one.
    pub input_columns: Option<u16>,
}

/// Prints a message of recut's own. Unlike `eprintln!`, it survives a closed pipe.
pub fn complain(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("recut: {message}\n").as_bytes());
}
