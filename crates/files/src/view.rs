//! Looking at files, and telling later whether they have changed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::SystemTime;

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_store::index::Index;
use roaring::RoaringBitmap;

use crate::file::File;
use crate::input::{Expectation, Input};
use crate::observe;
use crate::seen::{Look, Seen};
use crate::tree::Tree;
use crate::watcher::{Marker, Watcher};

/// How often an entry may change while it is being looked at before it counts as special.
const MOST_RETRIES: usize = 64;

/// A set of paths that were seen to be as expected, and the position in the log of changes at
/// which they were. Checking it again only reads the log from there on.
pub struct Snapshot {
    pub(crate) paths: RoaringBitmap,
    pub(crate) position: AtomicU64,
    /// The id of the [`Files`] that made it. Its paths and positions mean nothing to another.
    pub(crate) issuer: u64,
}

impl Snapshot {
    /// One that never holds, for files that are yet to be written.
    pub fn expired() -> Self {
        Self {
            paths: RoaringBitmap::new(),
            position: AtomicU64::new(0),
            issuer: u64::MAX,
        }
    }
}

/// A cache of what is at each path, which a watcher or `stat` keeps up to date.
pub struct Files {
    pub(crate) tree: Arc<Mutex<Tree>>,
    watcher: Option<Watcher>,
    index: Arc<Index>,
    /// Counts views. An entry without events is checked by `stat` once for each.
    round: AtomicU64,
    pub(crate) id: u64,
}

impl Files {
    /// Checks everything by `stat`.
    pub fn polled(index: Arc<Index>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let tree = Arc::new(Mutex::new(Tree::new()));
        Self {
            tree,
            watcher: None,
            index,
            round: AtomicU64::new(0),
            id: NEXT_ID.fetch_add(1, SeqCst),
        }
    }

    /// Relies on events where they can be trusted. `marker_folder` is the watcher's to write in.
    pub fn watched(index: Arc<Index>, marker_folder: &Path) -> Self {
        let mut files = Self::polled(index);
        files.watcher = Watcher::start(Arc::clone(&files.tree), marker_folder)
            .inspect_err(|error| tracing::warn!("no watcher, so every input is checked: {error}"))
            .ok();
        files
    }

    /// Catches up with every change made before this call.
    pub fn view(&self) -> View<'_> {
        self.view_from(None)
    }

    /// Starts to catch up, without waiting.
    pub fn send_marker(&self) -> Option<Marker> {
        self.watcher.as_ref()?.send_marker()
    }

    /// Catches up with every change made before `marker` was sent or, without one, before this call.
    pub fn view_from(&self, marker: Option<Marker>) -> View<'_> {
        if let Some(watcher) = &self.watcher {
            watcher.drain(marker);
        }
        View {
            files: self,
            round: self.round.fetch_add(1, SeqCst) + 1,
        }
    }

    /// How many entries are remembered, absent ones included.
    pub fn known_paths(&self) -> usize {
        self.tree.lock().len()
    }

    pub fn has_watcher(&self) -> bool {
        self.watcher.is_some()
    }

    pub fn is_out_of_watches(&self) -> bool {
        self.watcher.as_ref().is_some_and(Watcher::has_run_out)
    }

    pub fn watches(&self) -> usize {
        self.tree.lock().watches()
    }
}

/// The file system, no older than when the view was taken. No lock is held during any I/O.
pub struct View<'a> {
    pub(crate) files: &'a Files,
    round: u64,
}

impl<'a> View<'a> {
    pub fn renewed(&self) -> View<'a> {
        self.files.view()
    }

    pub fn look(&self, absolute_path: &[u8]) -> Look {
        self.walk(absolute_path, None)
    }

    /// The digest of a file's contents, unless it is unreadable or no longer as it was seen.
    pub fn digest(&self, file: &File) -> Option<Hash> {
        let digest = file.digest(&self.files.index);
        if digest.is_none() {
            self.files.tree.lock().note_change(&file.real, false);
        }
        digest
    }

    /// A file's contents, checked against its digest.
    pub fn read(&self, file: &File) -> Option<Vec<u8>> {
        let digest = self.digest(file)?;
        let contents = file
            .read()
            .filter(|contents| blake3::hash(contents) == digest);
        if contents.is_none() {
            self.files.tree.lock().note_change(&file.real, false);
        }
        contents
    }

    /// Fails with the position of the first input that is not as expected.
    pub fn snapshot<'i>(
        &self,
        inputs: impl IntoIterator<Item = &'i Input>,
    ) -> Result<Snapshot, usize> {
        self.snapshot_if(inputs, |_, _| true)
    }

    /// Like [`Self::snapshot`], with a further test of each input.
    pub fn snapshot_if<'i>(
        &self,
        inputs: impl IntoIterator<Item = &'i Input>,
        accept: impl Fn(&Input, &Look) -> bool,
    ) -> Result<Snapshot, usize> {
        let position = self.files.tree.lock().position();
        let mut paths = RoaringBitmap::new();
        for (at, input) in inputs.into_iter().enumerate() {
            let look = self.walk(&input.path, Some(&mut paths));
            if !self.is_as_expected(input, &look.seen) || !accept(input, &look) {
                return Err(at);
            }
        }
        paths.optimize();
        Ok(Snapshot {
            paths,
            position: position.into(),
            issuer: self.files.id,
        })
    }

    /// Whether no path of the snapshot has changed. Costs one step for each change since the last
    /// call, and a `stat` for each unwatched path.
    pub fn still_holds(&self, snapshot: &Snapshot) -> bool {
        if snapshot.issuer != self.files.id {
            return false;
        }
        self.poll_unwatched(|unwatched| unwatched & &snapshot.paths);
        self.has_no_event(snapshot)
    }

    /// Like [`Self::still_holds`], but does not `stat` the unwatched paths.
    pub fn has_no_event(&self, snapshot: &Snapshot) -> bool {
        let tree = self.files.tree.lock();
        let holds = snapshot.issuer == self.files.id
            && tree.is_unchanged_since(snapshot.position.load(SeqCst), &snapshot.paths);
        if holds {
            snapshot.position.store(tree.position(), SeqCst);
        }
        holds
    }

    pub(crate) fn poll_unwatched(&self, choose: impl FnOnce(&RoaringBitmap) -> RoaringBitmap) {
        let tree = self.files.tree.lock();
        let unwatched = tree.names_of(&choose(tree.unwatched()));
        drop(tree);
        for path in unwatched {
            self.look(&path);
        }
    }

    /// Whether the input is as expected now.
    pub fn finds(&self, input: &Input) -> bool {
        self.is_as_expected(input, &self.look(&input.path).seen)
    }

    fn is_as_expected(&self, input: &Input, seen: &Seen) -> bool {
        let is_at = |expected: &Option<BString>, real: &[u8]| {
            expected.as_ref().unwrap_or(&input.path) == real
        };
        match (&input.expected, seen) {
            (Expectation::Absent, Seen::Absent { .. }) => true,
            (Expectation::Folder { real }, Seen::Folder { real: found }) => is_at(real, found),
            (Expectation::Exists { real }, Seen::File(file)) => is_at(real, &file.real),
            (Expectation::Contents { real, digest }, Seen::File(file)) => {
                is_at(real, &file.real) && self.digest(file) == Some(*digest)
            }
            (
                Expectation::Twin {
                    real,
                    other,
                    compared_by,
                    is_same,
                },
                Seen::File(file),
            ) => {
                is_at(real, &file.real)
                    && matches!(self.look(other).seen, Seen::File(other)
                        if compared_by.holds(file, &other) == *is_same)
            }
            _ => false,
        }
    }

    pub(crate) fn walk(&self, path: &[u8], mut tracked: Option<&mut RoaringBitmap>) -> Look {
        if let Some(file) = File::null_device(path) {
            return Look {
                seen: Seen::File(Arc::new(file)),
                settled: SystemTime::UNIX_EPOCH,
            };
        }
        let files = self.files;
        let mut tree = files.tree.lock();
        let mut retries = 0;
        while retries < MOST_RETRIES {
            let lookup = match tree.walk(path, self.round, tracked.as_deref_mut()) {
                Ok(look) => return look,
                Err(lookup) => lookup,
            };
            drop(tree);
            let round = files.round.load(SeqCst);
            let observation = observe::observe(&lookup, files.watcher.as_ref());
            tree = files.tree.lock();
            retries += usize::from(!tree.learn(&lookup, observation, round));
        }
        Look {
            seen: Seen::Special,
            settled: SystemTime::now(),
        }
    }
}
