//! What all requests share.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use recut_files::Files;
use recut_protocol::{Options, RuntimeDir};
use recut_records::Records;
use recut_store::index::Index;
use tempfile::TempDir;

use crate::active::ActiveRequests;
use crate::builds::Builds;

pub struct Engine {
    pub runtime: RuntimeDir,
    pub records: Records,
    pub active: ActiveRequests,
    pub builds: Builds,
    pub watched_files: Arc<Files>,
    /// For requests that have turned the watcher off.
    polled_files: Arc<Files>,
}

impl Engine {
    /// Never fails: the engine works without any part that is unusable, such as the watcher.
    pub fn open(cache_folder: &Path, runtime: &RuntimeDir, index: Index) -> Self {
        let _ = fs::remove_dir_all(runtime.scratch());
        let index = Arc::new(index);
        Self {
            runtime: runtime.clone(),
            active: ActiveRequests::default(),
            builds: Builds::default(),
            watched_files: Files::watched(Arc::clone(&index), &new_marker_folder(runtime)).into(),
            polled_files: Files::polled(Arc::clone(&index)).into(),
            records: Records::open(cache_folder, runtime, index),
        }
    }

    pub fn files(&self, options: &Options) -> &Arc<Files> {
        match options.watch {
            true => &self.watched_files,
            false => &self.polled_files,
        }
    }

    /// A folder for temporary files, which is removed when it is dropped.
    pub fn scratch_folder(&self) -> io::Result<TempDir> {
        let parent = self.runtime.scratch();
        let _ = fs::create_dir(&parent);
        TempDir::with_prefix_in("r", parent)
    }

    pub fn known_paths(&self) -> usize {
        self.watched_files.known_paths() + self.polled_files.known_paths()
    }

    /// For an engine that has no watcher: whether a new one would.
    pub fn could_start_watcher(&self) -> bool {
        Files::watched(Arc::default(), &new_marker_folder(&self.runtime)).has_watcher()
    }
}

/// A marker folder of this daemon's own. An earlier daemon may still run, and its markers would end
/// this one's waits for events early.
fn new_marker_folder(runtime: &RuntimeDir) -> PathBuf {
    const PREFIX: &str = "marker";
    for entry in fs::read_dir(runtime.path()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let unique = RandomState::new().hash_one(std::process::id());
    runtime.path().join(format!("{PREFIX}-{unique:x}"))
}
