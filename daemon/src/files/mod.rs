//! What is at a path, remembered for as long as events or `stat` show that it has not changed.

mod changes;
pub mod file;
mod observe;
mod tree;
mod watcher;
mod writers;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::SystemTime;

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::index::Index;
pub use file::File;
use tree::Tree;
pub use watcher::Marker;
use watcher::Watcher;

/// How often an entry may change while it is being looked at before it counts as special.
const MOST_RETRIES: usize = 64;

/// What a path leads to.
#[derive(Clone, Debug)]
pub enum Seen {
    Absent {
        /// The length of the path up to and including its first missing component.
        missing_length: usize,
        /// When something of that name was last seen to be removed.
        removed: Option<SystemTime>,
    },
    Folder {
        real: Arc<[u8]>,
    },
    File(Arc<File>),
    /// A device, a FIFO, anything in `/proc`, a file that is open for writing, or something that
    /// cannot be looked at.
    Special,
}

pub struct Look {
    pub seen: Seen,
    /// Neither the entry nor the way to it has changed after this moment.
    pub settled: SystemTime,
}

/// A path on which a result depends.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    /// Absolute, but otherwise as the compiler spelled it.
    pub path: BString,
    pub expected: Expectation,
}

/// `real` is the path without links or dots, where that differs. Compilers tell by it whether
/// two names are one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expectation {
    Absent,
    Folder {
        real: Option<BString>,
    },
    /// A file whose contents do not matter.
    Exists {
        real: Option<BString>,
    },
    Contents {
        real: Option<BString>,
        digest: Hash,
    },
    /// Whether the compiler takes this file and one with equal contents for the same header, as it
    /// must decide for `#pragma once`. Both are also inputs by their contents.
    Twin {
        real: Option<BString>,
        /// The real path of the other file.
        other: BString,
        compared_by: Sameness,
        is_same: bool,
    },
}

/// What makes two files with equal contents one header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sameness {
    /// Their mtimes fall in the same second.
    Mtime,
    Inode,
}

impl Sameness {
    pub fn holds(self, one: &File, other: &File) -> bool {
        match self {
            Self::Mtime => one.stamp.modified_second() == other.stamp.modified_second(),
            Self::Inode => one.stamp.identity() == other.stamp.identity(),
        }
    }
}

impl Input {
    /// What was seen at `path`, disregarding a file's contents. `None` for something special.
    pub fn presence(path: &[u8], seen: &Seen) -> Option<Self> {
        let (path, expected) = match seen {
            Seen::Absent { missing_length, .. } => (&path[..*missing_length], Expectation::Absent),
            Seen::Folder { real } => (
                path,
                Expectation::Folder {
                    real: unless_same(real, path),
                },
            ),
            Seen::File(file) => (
                path,
                Expectation::Exists {
                    real: unless_same(&file.real, path),
                },
            ),
            Seen::Special => return None,
        };
        Some(Self {
            path: path.into(),
            expected,
        })
    }

    pub fn is_read(&self) -> bool {
        matches!(self.expected, Expectation::Contents { .. })
    }

    /// By path, without what another says too.
    pub fn sorted(mut inputs: Vec<Self>) -> Vec<Self> {
        inputs
            .sort_by(|one, other| (&one.path, other.is_read()).cmp(&(&other.path, one.is_read())));
        inputs.dedup_by(|later, first| {
            later == first
                || later.path == first.path
                    && first.is_read()
                    && matches!(later.expected, Expectation::Exists { .. })
        });
        inputs
    }

    pub fn contents(path: &[u8], file: &File, digest: Hash) -> Self {
        Self {
            path: path.into(),
            expected: Expectation::Contents {
                real: unless_same(&file.real, path),
                digest,
            },
        }
    }

    pub fn twin(path: &[u8], file: &File, other: &File, compared_by: Sameness) -> Self {
        Self {
            path: path.into(),
            expected: Expectation::Twin {
                real: unless_same(&file.real, path),
                other: other.real.clone(),
                compared_by,
                is_same: compared_by.holds(file, other),
            },
        }
    }
}

fn unless_same(real: &[u8], path: &[u8]) -> Option<BString> {
    (real != path).then(|| real.into())
}

/// `path` as seen from the absolute `folder`.
pub fn join(folder: &[u8], path: &[u8]) -> BString {
    match (folder.ends_with(b"/"), path.starts_with(b"/")) {
        (_, true) => path.into(),
        (true, false) => [folder, path].concat().into(),
        (false, false) => [folder, b"/", path].concat().into(),
    }
}

/// An absolute path without its last component.
pub fn parent(path: &[u8]) -> &[u8] {
    &path[..memchr::memrchr(b'/', path).unwrap_or(0).max(1)]
}

/// A set of paths and a point of the change log, at which they were seen to be as expected.
pub struct Vouch {
    paths: RoaringBitmap,
    position: AtomicU64,
    /// Paths and positions mean nothing to another [`Files`].
    issuer: u64,
}

pub struct Files {
    tree: Arc<Mutex<Tree>>,
    watcher: Option<Watcher>,
    index: Arc<Index>,
    /// Counts views. An entry without events is checked by `stat` once for each.
    round: AtomicU64,
    id: u64,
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
    pub fn len(&self) -> usize {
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
    files: &'a Files,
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
    pub fn vouch_for<'i>(
        &self,
        inputs: impl IntoIterator<Item = &'i Input>,
    ) -> Result<Vouch, usize> {
        self.vouch_if(inputs, |_, _| true)
    }

    /// Like [`Self::vouch_for`], with a further test of each input.
    pub fn vouch_if<'i>(
        &self,
        inputs: impl IntoIterator<Item = &'i Input>,
        accept: impl Fn(&Input, &Look) -> bool,
    ) -> Result<Vouch, usize> {
        let position = self.files.tree.lock().position();
        let mut paths = RoaringBitmap::new();
        for (at, input) in inputs.into_iter().enumerate() {
            let look = self.walk(&input.path, Some(&mut paths));
            if !self.is_as_expected(input, &look.seen) || !accept(input, &look) {
                return Err(at);
            }
        }
        paths.optimize();
        Ok(Vouch {
            paths,
            position: position.into(),
            issuer: self.files.id,
        })
    }

    /// Costs one step for each change since the last call, and a `stat` for each unwatched path.
    pub fn still_holds(&self, vouch: &Vouch) -> bool {
        if vouch.issuer != self.files.id {
            return false;
        }
        self.look_at_unwatched(|unwatched| unwatched & &vouch.paths);
        self.has_no_event(vouch)
    }

    /// Like [`Self::still_holds`], but blind to unwatched paths at which nobody has looked.
    pub fn has_no_event(&self, vouch: &Vouch) -> bool {
        let tree = self.files.tree.lock();
        let holds = vouch.issuer == self.files.id
            && tree.is_unchanged_since(vouch.position.load(SeqCst), &vouch.paths);
        if holds {
            vouch.position.store(tree.position(), SeqCst);
        }
        holds
    }

    fn look_at_unwatched(&self, choose: impl FnOnce(&RoaringBitmap) -> RoaringBitmap) {
        let tree = self.files.tree.lock();
        let unwatched = tree.names_of(&choose(tree.unwatched()));
        drop(tree);
        for path in unwatched {
            self.look(&path);
        }
    }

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

    fn walk(&self, path: &[u8], mut tracked: Option<&mut RoaringBitmap>) -> Look {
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
            let question = match tree.walk(path, self.round, tracked.as_deref_mut()) {
                Ok(look) => return look,
                Err(question) => question,
            };
            drop(tree);
            let round = files.round.load(SeqCst);
            let observation = observe::observe(&question, files.watcher.as_ref());
            tree = files.tree.lock();
            retries += usize::from(!tree.learn(&question, observation, round));
        }
        Look {
            seen: Seen::Special,
            settled: SystemTime::now(),
        }
    }
}

#[cfg(test)]
mod tests;
