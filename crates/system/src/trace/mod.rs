//! Seeing which programs a command starts, and starting another in the place of one.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod unsupported;

use std::ffi::OsString;
use std::path::PathBuf;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use linux::*;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
pub use unsupported::*;

/// A traced process that has just started a program, and waits for a [`Verdict`].
pub struct Started {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    id: u32,
    /// The path that it asked for.
    pub program: PathBuf,
    /// The file that runs, without links. For a script, that is the interpreter.
    pub executable: PathBuf,
    pub args: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    /// A path to its working folder.
    pub folder: PathBuf,
}

pub enum Verdict {
    /// Go on tracing it, and all that it starts.
    Follow,
    Release,
}
