//! What Ninja knows about a build folder, read from its files.
//!
//! Ninja itself is not asked: even its dry run makes folders and response files. Everything here
//! is a pure function of its arguments, and paths are as the manifest has them.

mod deps_log;
mod graph;
mod log;

pub use deps_log::discovered_inputs;
pub use graph::{Edge, Graph};
pub use log::{LogEntry, log_entries};

pub const MANIFEST: &str = "build.ninja";
pub const LOG: &str = ".ninja_log";
pub const DEPS_LOG: &str = ".ninja_deps";

/// A path without `.`, and with `..` resolved by its text alone, as Ninja does.
pub fn normalise(path: &[u8]) -> bstr::BString {
    let mut names: Vec<&[u8]> = Vec::new();
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if names.last().is_some_and(|last| *last != b"..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let root: &[u8] = if path.starts_with(b"/") { b"/" } else { b"" };
    [root, &names.join(&b'/')].concat().into()
}
