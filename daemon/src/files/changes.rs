//! The change log, for those who want to hear of changes rather than ask about inputs.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use roaring::RoaringBitmap;

use super::observe::RACY_MARGIN;
use super::{Files, Seen, View, Vouch};
use crate::bell::Bell;
use crate::os::{self, FileSystem};

/// The paths that may have changed between two points of the log.
pub struct Changes {
    from: u64,
    pub until: u64,
    /// `None` stands for all.
    paths: Option<RoaringBitmap>,
}

impl Changes {
    pub fn len(&self) -> u64 {
        self.paths.as_ref().map_or(u64::MAX, RoaringBitmap::len)
    }
}

impl Vouch {
    pub fn position(&self) -> u64 {
        self.position.load(SeqCst)
    }
}

impl Files {
    /// Rings whenever a path of some vouch may have changed.
    pub fn bell(&self) -> Arc<Bell> {
        Arc::clone(&self.tree.lock().bell)
    }
}

impl View<'_> {
    pub fn position(&self) -> u64 {
        self.files.tree.lock().position()
    }

    /// Holds until any of the paths changes, whatever is there now.
    pub fn follow<'p>(&self, paths: impl IntoIterator<Item = &'p [u8]>) -> Vouch {
        let position = self.position().into();
        let mut followed = RoaringBitmap::new();
        for path in paths {
            self.walk(path, Some(&mut followed));
        }
        followed.optimize();
        Vouch {
            paths: followed,
            position,
            issuer: self.files.id,
        }
    }

    /// Where timestamps are coarse, a compile that starts sooner than this cannot be stored.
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

    /// Brings changes that raise no event into the log.
    pub fn look_at_all_unwatched(&self) {
        self.look_at_unwatched(RoaringBitmap::clone);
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

    /// Like [`Self::has_no_event`], but cheap for many vouches after many changes.
    pub fn is_spared(&self, vouch: &Vouch, changes: &Changes) -> bool {
        let is_apart = |changed: &RoaringBitmap| changed.is_disjoint(&vouch.paths);
        if vouch.position() >= changes.from && changes.paths.as_ref().is_some_and(is_apart) {
            vouch.position.fetch_max(changes.until, SeqCst);
            return true;
        }
        self.has_no_event(vouch)
    }
}
