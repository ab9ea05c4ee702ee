//! Which build folder a command belongs to, and how recently each has been in use.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use recut_system as os;
use rustc_hash::FxHashMap;

use crate::git::WorkTree;

/// No work is done for a folder that no build has used for this long, until one does.
const LONGEST_DISUSE: Duration = Duration::from_secs(7 * 24 * 3600);
const MARKS: [&str; 3] = ["CMakeCache.txt", recut_ninja::MANIFEST, "config.status"];

#[derive(Default)]
pub struct BuildFolders {
    /// By working folder. Recursive make has many of those.
    roots: FxHashMap<Vec<u8>, Arc<[u8]>>,
    last_used: FxHashMap<Arc<[u8]>, SystemTime>,
}

impl BuildFolders {
    /// The configured folder around a working folder, or else its git work tree, or else itself.
    pub fn root(&mut self, working_folder: &[u8]) -> Arc<[u8]> {
        if let Some(root) = self.roots.get(working_folder) {
            return Arc::clone(root);
        }
        let folder = os::path(working_folder);
        let is_configured = |folder: &&Path| MARKS.iter().any(|mark| folder.join(mark).exists());
        let configured = folder.ancestors().find(is_configured).map(Path::to_owned);
        let root = configured.or_else(|| Some(WorkTree::around(&folder.join(".git")).pop()?.root));
        let root = Arc::from(os::bytes(root.as_deref().unwrap_or(folder)));
        self.roots.insert(working_folder.into(), Arc::clone(&root));
        root
    }

    /// Returns the root.
    pub fn note_use(&mut self, working_folder: &[u8], when: SystemTime) -> Arc<[u8]> {
        let root = self.root(working_folder);
        let last = self.last_used.entry(Arc::clone(&root)).or_insert(when);
        *last = when.max(*last);
        root
    }

    pub fn last_used(&self, root: &[u8]) -> Option<SystemTime> {
        self.last_used.get(root).copied()
    }

    pub fn is_long_unused(&self, root: &[u8]) -> bool {
        let age = self.last_used(root).and_then(|last| last.elapsed().ok());
        age.is_some_and(|age| age > LONGEST_DISUSE)
    }
}
