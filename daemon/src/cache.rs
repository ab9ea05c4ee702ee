//! The store as the daemon uses it: typed values, and a running size that triggers eviction.

use std::io;
use std::path::Path;
use std::sync::Arc;

use blake3::Hash;
use parking_lot::Mutex;
use recut_store::{Kind, Store, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::index::{Index, Keyspace};

const USAGE: Keyspace = Keyspace {
    name: "usage",
    version: 1,
};

pub struct Cache {
    store: Store,
    index: Arc<Index>,
    usage: Mutex<Usage>,
    evicting: Mutex<()>,
}

#[derive(Default)]
struct Usage {
    size: u64,
    written_since_measured: u64,
    max_size: u64,
    /// Taken by precompiled includes, which lie outside the store.
    reserved: u64,
}

impl Cache {
    pub fn open(folder: &Path, index: Arc<Index>) -> Self {
        let store = Store::new(folder);
        let (size, written_since_measured) = index
            .get(USAGE, b"")
            .unwrap_or_else(|| (store.measure(), 0));
        let usage = Mutex::new(Usage {
            size,
            written_since_measured,
            max_size: 0,
            reserved: 0,
        });
        Self {
            store,
            index,
            usage,
            evicting: Mutex::new(()),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, kind: Kind, key: &Hash) -> Option<T> {
        codec::decode(&self.store.get(kind, key)?).ok()
    }

    pub fn put(&self, kind: Kind, key: &Hash, value: &impl Serialize) -> io::Result<()> {
        self.put_encoded(kind, key, &codec::encode(value))
    }

    /// Stores a value under its own digest.
    pub fn put_by_content(&self, kind: Kind, value: &impl Serialize) -> io::Result<Hash> {
        let encoded = codec::encode(value);
        let key = blake3::hash(&encoded);
        self.put_encoded(kind, &key, &encoded).map(|()| key)
    }

    fn put_encoded(&self, kind: Kind, key: &Hash, encoded: &[u8]) -> io::Result<()> {
        let grown = self.store.put(kind, key, encoded)?;
        self.update_usage(|usage| {
            usage.size = usage.size.saturating_add_signed(grown);
            usage.written_since_measured =
                usage.written_since_measured.saturating_add_signed(grown);
        });
        Ok(())
    }

    /// Records a use. Returns whether the file exists.
    pub fn touch(&self, kind: Kind, key: &Hash) -> bool {
        self.store.touch(kind, key)
    }

    pub fn size(&self) -> u64 {
        let usage = self.usage.lock();
        usage.size + usage.reserved
    }

    pub fn set_reserved(&self, bytes: u64) {
        self.usage.lock().reserved = bytes;
    }

    pub fn set_max_size(&self, max_size: u64) {
        self.usage.lock().max_size = max_size;
    }

    /// Evicts if the store has outgrown its limit, or may have through other hosts' writes.
    pub fn trim(&self) {
        let _evicting = self.evicting.lock();
        let Usage {
            size,
            written_since_measured,
            max_size,
            reserved,
        } = *self.usage.lock();
        let room = max_size.saturating_sub(reserved);
        if max_size != 0 && (size > room || written_since_measured > max_size / 10) {
            self.evict(room);
        }
    }

    /// Returns the size of what could not be removed.
    pub fn clear(&self) -> u64 {
        let _evicting = self.evicting.lock();
        self.evict(0)
    }

    fn evict(&self, max_size: u64) -> u64 {
        self.usage.lock().written_since_measured = 0;
        let left = self.store.evict(max_size);
        self.update_usage(|usage| usage.size = left + usage.written_since_measured);
        left
    }

    fn update_usage(&self, change: impl FnOnce(&mut Usage)) {
        let mut usage = self.usage.lock();
        change(&mut usage);
        self.index
            .put(USAGE, b"", &(usage.size, usage.written_since_measured));
    }
}
