//! Files and folders: their identity, permissions and timestamps.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use crate::paths::program_file;

/// Makes a link, or retargets one with no moment in which it is missing.
pub fn put_link(target: &Path, link: &Path) -> io::Result<()> {
    let temporary = link.with_added_extension(format!("{}.tmp", std::process::id()));
    symlink(target, &temporary)?;
    fs::rename(&temporary, link).inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// Adds to a log in one write, if that can be done without waiting.
pub fn append(log: &Path, text: &str) {
    let _ = non_blocking(File::options().append(true).create(true))
        .open(log)
        .and_then(|mut file| file.write_all(text.as_bytes()));
}

pub fn is_writable_folder(path: &Path) -> bool {
    may_write(path) && path.is_dir()
}

pub fn is_executable_file(path: &Path) -> bool {
    may_run(path) && path.is_file()
}

/// Every program called `name` in the folders of `search_path`, in the order in which `execvp`
/// tries them. An empty entry is the working folder, and links are not resolved.
pub fn programs_on_path(name: &OsStr, search_path: &OsStr) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(search_path)
        .map(move |folder| program_file(Path::new(".").join(folder).join(name)))
        .filter(|path| is_executable_file(path))
}

/// Whether replacing this file is the same as writing into it, which is what compilers may do.
pub fn is_replaceable(path: &Path) -> bool {
    match fs::symlink_metadata(path) {
        Ok(found) => found.is_file() && may_write(path),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

/// The path without links or dots at which a file is, or would be made.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MOST_LINKS {
        if let Ok(real) = fs::canonicalize(&path) {
            return Some(real);
        }
        let folder = fs::canonicalize(path.parent()?).ok()?;
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Some(folder.join(path.file_name()?)),
        }
    }
    None
}
