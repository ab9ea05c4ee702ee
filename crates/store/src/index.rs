//! What a daemon has learned, as typed records in a key-value database.
//!
//! The index is only memory: any of it may be lost at any time. So no operation fails. A read
//! finds nothing, and a write is dropped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec;

/// A family of records. Raise the version whenever the layout or meaning of its values changes.
#[derive(Clone, Copy)]
pub struct Keyspace {
    pub name: &'static str,
    pub version: u16,
}

impl Keyspace {
    pub fn key(self, key: &[u8]) -> Vec<u8> {
        [
            self.name.as_bytes(),
            b"\0",
            &self.version.to_le_bytes(),
            key,
        ]
        .concat()
    }
}

/// Where an index keeps its bytes. The daemon supplies RocksDB, which no library has to link.
pub trait Database: Send + Sync {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>>;

    fn put(&self, key: Vec<u8>, value: Vec<u8>);

    fn put_later(&self, key: Vec<u8>, value: Vec<u8>) {
        self.put(key, value);
    }

    fn flush(&self) {}
}

/// By default it lives in memory.
pub struct Index(Arc<dyn Database>);

impl Index {
    pub fn new(database: Arc<dyn Database>) -> Self {
        Self(database)
    }

    pub fn get<T: DeserializeOwned>(&self, keyspace: Keyspace, key: &[u8]) -> Option<T> {
        codec::decode(&self.0.get(&keyspace.key(key))?).ok()
    }

    pub fn put(&self, keyspace: Keyspace, key: &[u8], value: &impl Serialize) {
        self.0.put(keyspace.key(key), codec::encode(value));
    }

    /// For a record that no launcher should wait for. It may be neither readable nor durable before
    /// the next [`Self::flush`]. A keyspace takes either this or [`Self::put`], which would
    /// overtake it.
    pub fn put_later(&self, keyspace: Keyspace, key: &[u8], value: &impl Serialize) {
        self.0.put_later(keyspace.key(key), codec::encode(value));
    }

    pub fn flush(&self) {
        self.0.flush();
    }
}

impl Default for Index {
    fn default() -> Self {
        Self(Arc::new(InMemory::default()))
    }
}

#[derive(Default)]
struct InMemory(Mutex<HashMap<Vec<u8>, Vec<u8>>>);

impl Database for InMemory {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        let records = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        records.get(key).cloned()
    }

    fn put(&self, key: Vec<u8>, value: Vec<u8>) {
        let mut records = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        records.insert(key, value);
    }
}
