//! The launcher's operating-system calls.

#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
mod entry;
#[cfg(unix)]
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    path = "untraced.rs"
)]
mod trace;
mod trap;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use recut_system::{Stream, bytes, path};
pub use trace::{trace, variables_of};
pub use trap::SignalTrap;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

pub type Signal = libc::c_int;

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

/// Whether a program's name is a path, rather than something to look for on `PATH`.
pub fn names_folder(name: &OsStr) -> bool {
    (bytes(name).iter()).any(|&byte| std::path::is_separator(byte.into()))
}

/// Prints a message of recut's own. Unlike `eprintln!`, it survives a closed pipe.
pub fn complain(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("recut: {message}\n").as_bytes());
}

pub fn is_own_program(path: &Path) -> bool {
    identity(path).is_some_and(|found| Some(found) == own_identity())
}

/// Call it only before any thread is started.
pub fn set_variable(name: &str, value: &str) {
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var(name, value) };
}

/// Makes a link, or retargets one with no moment in which it is missing.
pub fn put_link(target: &Path, link: &Path) -> io::Result<()> {
    let temporary = link.with_added_extension(format!("{}.tmp", std::process::id()));
    symlink(target, &temporary)?;
    fs::rename(&temporary, link).inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// Adds to a log in one write, if that can be done without waiting.
pub fn append(log: &Path, text: &str) {
    let _ = never_wait(File::options().append(true).create(true))
        .open(log)
        .and_then(|mut file| file.write_all(text.as_bytes()));
}

pub fn is_writable_folder(path: &Path) -> bool {
    may_write(path) && path.is_dir()
}

pub fn is_executable_file(path: &Path) -> bool {
    may_run(path) && path.is_file()
}

/// Whether replacing this file is the same as writing into it, which is what compilers may do.
pub fn is_replaceable(path: &Path) -> bool {
    match fs::symlink_metadata(path) {
        Ok(found) => found.is_file() && may_write(path),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

/// A moment such that files written before it have a timestamp no later, and files written after
/// this returns have a later one. Timestamps come from a clock that lags by up to a tick.
pub fn timestamp_boundary() -> SystemTime {
    let boundary = SystemTime::now();
    // Bounded, as the clock may be set back.
    for _ in 0..200 {
        if file_clock() > boundary {
            break;
        }
        std::thread::sleep(Duration::from_micros(250));
    }
    boundary
}
