//! Seeing every path that a command and its children use, and giving them other files for some.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod unsupported;

use std::path::PathBuf;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use linux::*;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
pub use unsupported::*;

/// A system call that waits for a [`Ruling`] before it takes effect.
pub struct FileCall {
    pub thread: u32,
    pub operation: Operation,
    /// Absolute, or from the working folder. A rename has two, and other calls one.
    pub paths: Vec<PathBuf>,
    /// Otherwise a link at the end of a path is itself what the call concerns.
    pub follows_links: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `stat`, `access`, `readlink` and the like.
    Look,
    /// Asks whether the file may be executed.
    LookForProgram,
    Read,
    List,
    Run,
    /// Maps the file as executable code, as the dynamic loader does.
    Load,
    /// Opens a file for writing, so that nothing is left of what it held.
    Create,
    /// Changes a file as it is: its contents, mode or times.
    Modify,
    Append,
    Remove,
    Rename,
    /// Makes this the working folder.
    Enter,
    /// Makes a folder or a link, or cannot be read. It has no paths.
    Other,
}

pub enum Ruling {
    Allow,
    Deny,
    /// The call is made on these paths in place of its own.
    Redirect(Vec<PathBuf>),
}
