//! Paths as bytes on Windows.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

/// Bytes that are not Unicode give a text that no path or variable may hold.
pub fn text(bytes: &[u8]) -> &OsStr {
    str::from_utf8(bytes).unwrap_or("\0").as_ref()
}

/// The file that a shell would run for this name.
pub fn program_file(path: PathBuf) -> PathBuf {
    let endings = env::var("PATHEXT").unwrap_or_else(|_| ".EXE".into());
    let mut candidates = endings
        .split(';')
        .map(|ending| path.with_added_extension(ending.trim_start_matches('.')));
    candidates.find(|file| file.is_file()).unwrap_or(path)
}
