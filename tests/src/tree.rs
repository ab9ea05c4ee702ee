//! Snapshots of a folder. Comparing whole folders finds outputs that nobody thought to look for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Clone, PartialEq, Eq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub mode: u32,
    pub links: u64,
    pub modified: SystemTime,
}

/// What a command did to each regular file that it touched. `None` is a removal.
pub type Changes = BTreeMap<PathBuf, Option<File>>;

pub struct Tree(BTreeMap<PathBuf, File>);

impl Tree {
    pub fn read(root: &Path) -> Tree {
        let mut files = BTreeMap::new();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                let metadata = path.symlink_metadata().unwrap();
                if metadata.is_dir() {
                    folders.push(path);
                } else if metadata.is_file() {
                    let file = File {
                        bytes: fs::read(&path).unwrap(),
                        mode: metadata.mode() & 0o7777,
                        links: metadata.nlink(),
                        modified: metadata.modified().unwrap(),
                    };
                    files.insert(path, file);
                }
            }
        }
        Tree(files)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn changes_since(&self, before: &Tree) -> Changes {
        let paths: BTreeSet<_> = self.0.keys().chain(before.0.keys()).collect();
        paths
            .into_iter()
            .filter(|&path| self.0.get(path) != before.0.get(path))
            .map(|path| (path.clone(), self.0.get(path).cloned()))
            .collect()
    }

    /// Puts the changed files back as this snapshot has them.
    pub fn undo(&self, changes: &Changes) {
        for path in changes.keys() {
            let Some(file) = self.0.get(path) else {
                fs::remove_file(path).unwrap();
                continue;
            };
            crate::process::write_file(path, &file.bytes);
            let restored = fs::File::open(path).unwrap();
            restored.set_modified(file.modified).unwrap();
            let mode = fs::Permissions::from_mode(file.mode);
            restored.set_permissions(mode).unwrap();
        }
    }
}
