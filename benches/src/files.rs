//! Scratch folders and the files in them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

pub fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("recut-bench-").context("cannot make a temporary folder")
}

/// The folder that the user asked to keep, or else one that is removed at the end.
pub struct Folder {
    pub path: PathBuf,
    _scratch: Option<TempDir>,
}

impl Folder {
    pub fn kept_or_scratch(kept: Option<&Path>) -> Result<Self> {
        let (path, _scratch) = match kept {
            Some(path) => (path.to_owned(), None),
            None => scratch().map(|folder| (folder.path().to_owned(), Some(folder)))?,
        };
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self {
            path: path.canonicalize()?,
            _scratch,
        })
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads and removes a file, so that the next program to run has to write it afresh.
pub fn take(path: &Path) -> Result<Option<Vec<u8>>> {
    let contents = if_present(fs::read(path))?;
    if_present(fs::remove_file(path))?;
    Ok(contents)
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, contents))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn make_empty(folder: &Path) -> Result<()> {
    if_present(fs::remove_dir_all(folder))?;
    Ok(fs::create_dir_all(folder)?)
}

/// Links are followed, so that an edit to the copy can never reach the original.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    let entries = WalkDir::new(from).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            write(&target, read(entry.path())?)?;
        }
    }
    Ok(())
}

/// The C and C++ sources below `folder`, relative to it and sorted.
pub fn sources_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if is_source(&path) {
            sources.push(path.strip_prefix(folder)?.to_owned());
        }
    }
    Ok(sources)
}

pub fn is_source(path: &Path) -> bool {
    is_cxx(path) || path.extension().is_some_and(|extension| extension == "c")
}

pub fn is_cxx(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("cc" | "cpp" | "cxx" | "c++" | "C"))
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
