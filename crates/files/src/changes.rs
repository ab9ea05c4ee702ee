//! The change log, for work ahead, which has to learn of changes before anyone asks about an input.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use recut_system::{self as os, FileSystem};
use roaring::RoaringBitmap;

use crate::notifier::Notifier;
use crate::observe::RACY_MARGIN;
use crate::seen::Seen;
use crate::view::{Files, Snapshot, View};

/// The paths that may have changed between two points of the log.
pub struct Changes {
    from: u64,
    pub until: u64,
    /// `None` stands for all.
    paths: Option<RoaringBitmap>,
}

impl Changes {
    pub fn count(&self) -> u64 {
        self.paths.as_ref().map_or(u64::MAX, RoaringBitmap::len)
    }
}

impl Snapshot {
    pub fn position(&self) -> u64 {
        self.position.load(SeqCst)
    }
}

impl Files {
    /// Is notified whenever a path of some snapshot may have changed.
    pub fn notifier(&self) -> Arc<Notifier> {
        Arc::clone(&self.tree.lock().notifier)
    }
}

impl View<'_> {
    pub fn position(&self) -> u64 {
        self.files.tree.lock().position()
    }

    /// A snapshot that holds until any of the paths changes, whatever is there now.
    pub fn follow<'p>(&self, paths: impl IntoIterator<Item = &'p [u8]>) -> Snapshot {
        let position = self.position().into();
        let mut followed = RoaringBitmap::new();
        for path in paths {
            self.walk(path, Some(&mut followed));
        }
        followed.optimize();
        Snapshot {
            paths: followed,
            position,
            issuer: self.files.id,
        }
    }

    /// How long until these files are old enough for a new write to change their timestamps. A
    /// compile that starts sooner cannot be stored.
    pub fn time_until_settled<'p>(&self, paths: impl IntoIterator<Item = &'p [u8]>) -> Duration {
        let time_left = |path| match self.look(path).seen {
            Seen::File(file) if file.is_racy => {
                let changed = file.stamp.changed_by(FileSystem::at(os::path(&file.real)));
                Some(changed.duration_since(SystemTime::now()).ok()? + RACY_MARGIN)
            }
            _ => None,
        };
        paths
            .into_iter()
            .filter_map(time_left)
            .max()
            .unwrap_or_default()
    }

    /// Checks every unwatched path with `stat`, and logs those that have changed.
    pub fn poll_all_unwatched(&self) {
        self.poll_unwatched(RoaringBitmap::clone);
    }

    pub fn changes_since(&self, position: u64) -> Changes {
        let tree = self.files.tree.lock();
        Changes {
            from: position,
            until: tree.position(),
            paths: tree.changed_since(position),
        }
    }

    pub fn changed_paths(&self, changes: &Changes) -> Vec<Arc<[u8]>> {
        let names = |paths| self.files.tree.lock().names_of(paths);
        changes.paths.as_ref().map(names).unwrap_or_default()
    }

    /// Like [`Self::has_no_event`], but cheap for many snapshots after many changes.
    pub fn is_unaffected(&self, snapshot: &Snapshot, changes: &Changes) -> bool {
        let is_apart = |changed: &RoaringBitmap| changed.is_disjoint(&snapshot.paths);
        if snapshot.position() >= changes.from && changes.paths.as_ref().is_some_and(is_apart) {
            snapshot.position.fetch_max(changes.until, SeqCst);
            return true;
        }
        self.has_no_event(snapshot)
    }
}
