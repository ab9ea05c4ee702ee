//! What work ahead remembers across restarts.
//!
//! These files name commands that the daemon will run. So they are read only from a folder that
//! this user alone can enter, never from the index or the store, which others may share.

use std::path::{Path, PathBuf};
use std::{fs, io};

use blake3::Hash;
use recut_protocol::ahead_folder;
use recut_store::{Kind, Store, codec};
use recut_system::ensure_private_folder;
use serde::Serialize;
use serde::de::DeserializeOwned;

const SCRATCH: &str = "scratch";

/// A value that is kept in the private folder of work ahead.
pub trait Record: Serialize + DeserializeOwned {
    const KIND: Kind;
}

pub struct Records {
    folder: PathBuf,
    store: Store,
}

impl Records {
    pub fn new(cache_folder: &Path) -> Self {
        let folder = ahead_folder(cache_folder);
        Self {
            store: Store::new(&folder),
            folder,
        }
    }

    fn to_read(&self) -> Option<&Store> {
        self.folder.exists().then(|| self.to_write())?
    }

    fn to_write(&self) -> Option<&Store> {
        let _ = self.folder.parent().map(fs::create_dir_all);
        let checked = ensure_private_folder(&self.folder);
        let checked = checked.inspect_err(|error| tracing::warn!("nothing is remembered: {error}"));
        checked.ok().map(|()| &self.store)
    }

    /// For the files of links, which may be too large for the runtime folder.
    pub fn scratch_folder(&self) -> io::Result<PathBuf> {
        self.to_write().ok_or(io::ErrorKind::PermissionDenied)?;
        let folder = self.folder.join(SCRATCH);
        fs::create_dir_all(&folder)?;
        fs::canonicalize(folder)
    }

    /// Removes what a daemon that was killed has left.
    pub fn clear_scratch_folder(&self) {
        if self.to_read().is_some() {
            let _ = fs::remove_dir_all(self.folder.join(SCRATCH));
        }
    }

    pub fn get<T: Record>(&self, key: &Hash) -> Option<T> {
        codec::decode(&self.to_read()?.get(T::KIND, key)?).ok()
    }

    pub fn all<T: Record>(&self) -> Vec<(Hash, T)> {
        let listed = self.to_read().map(|store| store.list(T::KIND));
        let load = |(key, _)| Some((key, self.get(&key)?));
        listed.into_iter().flatten().filter_map(load).collect()
    }

    /// Returns whether it is stored.
    pub fn put<T: Record>(&self, key: &Hash, record: &T) -> bool {
        let put = |store: &Store| store.put(T::KIND, key, &codec::encode(record)).is_ok();
        self.to_write().is_some_and(put)
    }

    pub fn remove<T: Record>(&self, key: &Hash) {
        self.store.remove(T::KIND, key);
    }
}
