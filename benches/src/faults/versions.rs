//! The installed programs, and swapping them for another version's as a package manager would.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::processes::Process;
use crate::files;

pub const PROGRAMS: [&str; 2] = ["recutd", "recut"];

pub struct Versions {
    installed: PathBuf,
    /// The one under test comes first.
    folders: Vec<PathBuf>,
}

impl Versions {
    pub fn set_up(root: &Path, recut: &Path, others: &[PathBuf]) -> Result<Self> {
        let own = recut.parent().context("recut is in no folder")?;
        let mut originals = vec![own];
        originals.extend(others.iter().map(PathBuf::as_path));
        originals.extend(others.is_empty().then_some(own));
        let mut folders = Vec::new();
        for (number, original) in originals.into_iter().enumerate() {
            let folder = root.join(format!("version-{number}"));
            fs::create_dir(&folder)?;
            for name in PROGRAMS {
                let (from, to) = (original.join(name), folder.join(name));
                fs::copy(&from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
                if number > 0 && others.is_empty() {
                    relabel(&to)?;
                }
            }
            folders.push(folder);
        }
        let installed = root.join("bin");
        fs::create_dir(&installed)?;
        let versions = Self { installed, folders };
        versions.install(0, &PROGRAMS).map(|()| versions)
    }

    pub fn count(&self) -> usize {
        self.folders.len()
    }

    pub fn recut(&self) -> PathBuf {
        self.installed.join("recut")
    }

    /// Version 0 is the one under test.
    pub fn install(&self, version: usize, programs: &[&str]) -> Result<()> {
        let new = self.installed.join("new");
        for name in programs {
            fs::hard_link(self.folders[version].join(name), &new)?;
            fs::rename(&new, self.installed.join(name))?;
            // Renaming one name of a file to another does nothing.
            files::if_present(fs::remove_file(&new))?;
        }
        Ok(())
    }

    pub fn is_of_other_version(&self, daemon: &Process) -> bool {
        let inode = |path: PathBuf| fs::metadata(path).ok().map(|found| found.ino());
        inode(daemon.program()).is_some_and(|it| Some(it) != inode(self.folders[0].join("recutd")))
    }
}

/// Changes the last digit of a program's version number, which names its daemon's socket.
fn relabel(program: &Path) -> Result<()> {
    let (version, mut bytes) = (env!("CARGO_PKG_VERSION").as_bytes(), files::read(program)?);
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, version).collect();
    ensure!(
        !places.is_empty(),
        "recut is of another version than recut-bench: pass --other-version"
    );
    for at in places {
        bytes[at + version.len() - 1] ^= 1;
    }
    files::write(program, bytes)
}
