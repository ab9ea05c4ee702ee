//! The store as the daemon uses it: typed values, and a running size that triggers eviction.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use blake3::Hash;
use parking_lot::Mutex;
use recut_memory::{Reservation, Work};
use recut_store::index::{Index, Keyspace};
use recut_store::{Amount, Kind, Store, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const USAGE: Keyspace = Keyspace {
    name: "usage",
    version: 1,
};

/// Programs, libraries and archives, [stored whole](recut_store::whole) under random keys. They are
/// large and quick to make again, so they are evicted first.
pub const LINK_OUTPUTS: Kind = Kind {
    name: "link-outputs",
    version: 1,
};

pub struct Cache {
    store: Store,
    pub(crate) index: Arc<Index>,
    usage: Mutex<Usage>,
    evicting: Mutex<()>,
}

#[derive(Default)]
struct Usage {
    /// The store has been walked. Until then, `size` counts only this daemon's writes.
    is_measured: bool,
    size: u64,
    written_since_measured: u64,
    max_size: u64,
    /// Taken by precompiled includes, which lie outside the store.
    reserved: u64,
    max_files: usize,
    /// Too high where a file was replaced. `None` until the store has been looked at.
    files: Option<usize>,
    write_time: Duration,
}

impl Usage {
    fn limit(&self) -> Amount {
        Amount {
            bytes: match self.max_size {
                0 => u64::MAX,
                max_size => max_size.saturating_sub(self.reserved),
            },
            files: match self.max_files {
                0 => usize::MAX,
                max_files => max_files,
            },
        }
    }

    /// Whether the store has outgrown its limit, or may have through other hosts' writes.
    fn may_exceed_limit(&self) -> bool {
        let recorded = Amount {
            bytes: self.size,
            files: self.files.unwrap_or(usize::MAX),
        };
        !self.is_measured
            || recorded.exceeds(self.limit())
            || self.max_size != 0 && self.written_since_measured > self.max_size / 10
    }
}

impl Cache {
    /// Does not measure the store. A compute node starts every job without an index, and launchers
    /// would give up before a walk through a network folder ended.
    pub fn open(folder: &Path, index: Arc<Index>) -> Self {
        let store = Store::new(folder);
        let recorded = index.get(USAGE, b"");
        let (size, written_since_measured) = recorded.unwrap_or_default();
        let usage = Mutex::new(Usage {
            is_measured: recorded.is_some(),
            size,
            written_since_measured,
            ..Usage::default()
        });
        Self {
            store,
            index,
            usage,
            evicting: Mutex::new(()),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, kind: Kind, key: &Hash) -> Option<T> {
        let _reservation = self.reserve_for(kind, key)?;
        codec::decode(&self.store.get(kind, key)?).ok()
    }

    pub fn get_encoded(&self, kind: Kind, key: &Hash) -> Option<Vec<u8>> {
        let _reservation = self.reserve_for(kind, key)?;
        self.store.get(kind, key)
    }

    /// A value that does not fit in memory counts as missing.
    fn reserve_for(&self, kind: Kind, key: &Hash) -> Option<Reservation> {
        let length = recut_memory::is_set().then(|| self.store.plain_size(kind, key));
        recut_memory::reserve(Work::Loading, length.flatten().unwrap_or(0)).ok()
    }

    pub fn put(&self, kind: Kind, key: &Hash, value: &impl Serialize) -> io::Result<()> {
        self.put_encoded(kind, key, &codec::encode(value))
    }

    /// Stores bytes under their own digest.
    pub fn put_by_content(&self, kind: Kind, encoded: &[u8]) -> io::Result<Hash> {
        let key = blake3::hash(encoded);
        self.put_encoded(kind, &key, encoded).map(|()| key)
    }

    fn put_encoded(&self, kind: Kind, key: &Hash, encoded: &[u8]) -> io::Result<()> {
        self.write(|| self.store.put(kind, key, encoded))
    }

    /// Stores a file as it came from remote storage.
    pub fn put_sealed(&self, kind: Kind, key: &Hash, file: &[u8]) -> io::Result<()> {
        self.write(|| self.store.put_sealed(kind, key, file))
    }

    /// Stores a link's output, if that `is_unchanged` after it has been copied.
    pub fn put_whole(
        &self,
        key: &Hash,
        file: &File,
        is_unchanged: impl FnOnce() -> bool,
    ) -> io::Result<()> {
        self.write(|| self.store.put_whole(LINK_OUTPUTS, key, file, is_unchanged))
    }

    pub fn path_of_whole(&self, key: &Hash) -> PathBuf {
        self.store.path_of_whole(LINK_OUTPUTS, key)
    }

    fn write(&self, put: impl FnOnce() -> io::Result<i64>) -> io::Result<()> {
        let began = Instant::now();
        let grown = put()?;
        self.update_usage(|usage| {
            usage.write_time += began.elapsed();
            usage.files = usage.files.map(|files| files + 1);
            usage.size = usage.size.saturating_add_signed(grown);
            usage.written_since_measured =
                usage.written_since_measured.saturating_add_signed(grown);
        });
        Ok(())
    }

    /// The next eviction corrects the size.
    pub fn remove(&self, kind: Kind, key: &Hash) {
        self.store.remove(kind, key);
    }

    /// Records a use. Returns whether the file exists.
    pub fn touch(&self, kind: Kind, key: &Hash) -> bool {
        self.store.touch(kind, key)
    }

    pub fn size(&self) -> u64 {
        if !self.usage.lock().is_measured {
            let _evicting = self.evicting.lock();
            let (bytes, files) = (u64::MAX, usize::MAX);
            self.evict(Amount { bytes, files }, None);
        }
        let usage = self.usage.lock();
        usage.size + usage.reserved
    }

    pub fn set_reserved(&self, bytes: u64) {
        self.usage.lock().reserved = bytes;
    }

    pub fn set_limits(&self, max_size: u64, max_files: usize) {
        let mut usage = self.usage.lock();
        (usage.max_size, usage.max_files) = (max_size, max_files);
    }

    pub fn count_files(&self) -> usize {
        self.store.measure().files
    }

    /// The stored bytes, and how many they would be without compression.
    pub fn compression(&self) -> (u64, u64) {
        self.store.compression()
    }

    /// The time spent on writing since this was last asked.
    pub fn take_write_time(&self) -> Duration {
        std::mem::take(&mut self.usage.lock().write_time)
    }

    /// Evicts if the store may be over a limit.
    pub fn trim(&self) {
        let _evicting = self.evicting.lock();
        let usage = self.usage.lock();
        let limit = usage.may_exceed_limit().then(|| usage.limit());
        drop(usage);
        if let Some(limit) = limit {
            self.evict(limit, None);
        }
    }

    /// Looks at every file. Returns what was removed.
    pub fn clean_up(&self, cutoff: Option<SystemTime>) -> Amount {
        let _evicting = self.evicting.lock();
        let limit = self.usage.lock().limit();
        self.evict(limit, cutoff).1
    }

    /// Returns the size of what could not be removed.
    pub fn clear(&self) -> u64 {
        let _evicting = self.evicting.lock();
        self.evict(Amount::default(), None).0.bytes
    }

    fn evict(&self, limit: Amount, cutoff: Option<SystemTime>) -> (Amount, Amount) {
        self.usage.lock().written_since_measured = 0;
        let (left, removed) = self.store.evict(limit, cutoff, LINK_OUTPUTS);
        self.update_usage(|usage| {
            usage.size = left.bytes + usage.written_since_measured;
            usage.files = Some(left.files);
            usage.is_measured = true;
        });
        (left, removed)
    }

    fn update_usage(&self, change: impl FnOnce(&mut Usage)) {
        let mut usage = self.usage.lock();
        change(&mut usage);
        if usage.is_measured {
            self.index
                .put(USAGE, b"", &(usage.size, usage.written_since_measured));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_host_measures_the_store_only_when_asked() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path(), Arc::default());
        let kind = Kind {
            name: "things",
            version: 1,
        };
        let written = Store::new(folder.path()).put(kind, &blake3::hash(b""), b"another host's");
        assert_eq!(cache.size(), written.unwrap() as u64);
    }
}
