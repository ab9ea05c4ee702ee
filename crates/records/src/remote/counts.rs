//! The statistics of all remotes together.

use std::sync::Arc;

use parking_lot::Mutex;
use recut_protocol::RemoteCounts;
use recut_store::index::{Index, Keyspace};

pub const REMOTE_COUNTS: Keyspace = Keyspace {
    name: "remote-counts",
    version: 1,
};

pub struct Counts {
    counts: Mutex<RemoteCounts>,
    index: Arc<Index>,
}

impl Counts {
    pub(super) fn open(index: Arc<Index>) -> Self {
        Self {
            counts: Mutex::new(index.get(REMOTE_COUNTS, b"").unwrap_or_default()),
            index,
        }
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut RemoteCounts) -> T) -> T {
        let mut counts = self.counts.lock();
        let returned = change(&mut counts);
        self.index.put(REMOTE_COUNTS, b"", &*counts);
        returned
    }
}
