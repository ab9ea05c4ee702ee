//! Checksummed files by kind and key.
//!
//! Any number of processes and hosts may share a folder without locks: a file is published by
//! rename, checked on every read, and may vanish at any moment.

pub mod codec;
mod envelope;
mod eviction;
pub mod index;
pub mod transfer;
pub mod whole;

use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use blake3::Hash;
use recut_system as os;

pub use eviction::Amount;

const TEMPORARY_SUFFIX: &str = "tmp";

/// A family of stored files. Raise the version whenever the layout of their values changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub name: &'static str,
    pub version: u16,
}

#[derive(Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// Touches no file: folders are made when they are needed, also after being deleted.
    pub fn new(cache_folder: &Path) -> Self {
        Self {
            root: cache_folder.join("store"),
        }
    }

    /// The value, unless it is missing or damaged. A damaged file is removed.
    pub fn get(&self, kind: Kind, key: &Hash) -> Option<Vec<u8>> {
        let file = fs::File::open(self.path(kind, key)).ok()?;
        let size = file.metadata().ok()?.len();
        let mut bytes = Vec::new();
        if size <= envelope::LARGEST_FILE {
            bytes.try_reserve_exact(size as usize).ok()?;
            file.take(size).read_to_end(&mut bytes).ok()?;
        }
        let value = envelope::open(kind, key, bytes);
        if value.is_none() {
            self.remove(kind, key);
        }
        value
    }

    /// About how long the value is, without reading it.
    pub fn plain_size(&self, kind: Kind, key: &Hash) -> Option<u64> {
        envelope::plain_size(fs::File::open(self.path(kind, key)).ok()?)
    }

    /// Publishes a value and returns by how many bytes the store grew.
    pub fn put(&self, kind: Kind, key: &Hash, value: &[u8]) -> io::Result<i64> {
        if value.len() > codec::LARGEST_VALUE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.put_sealed(kind, key, &envelope::seal(kind, key, value))
    }

    /// The same for a file from [`transfer`].
    pub fn put_sealed(&self, kind: Kind, key: &Hash, file: &[u8]) -> io::Result<i64> {
        self.publish(kind, key, |mut target| target.write_all(file))
    }

    fn publish(
        &self,
        kind: Kind,
        key: &Hash,
        write: impl FnOnce(&fs::File) -> io::Result<()>,
    ) -> io::Result<i64> {
        let path = self.path(kind, key);
        let unique = RandomState::new().hash_one(std::process::id());
        let temporary = path.with_extension(format!("{unique:x}.{TEMPORARY_SUFFIX}"));
        let replaced = fs::metadata(&path).map_or(0, |old| old.len());
        let published = create_with_folders(&temporary).and_then(|file| {
            write(&file)?;
            let length = file.metadata()?.len();
            // A network file system sends the bytes when the file is closed.
            drop(file);
            fs::rename(&temporary, &path).map(|()| length as i64 - replaced as i64)
        });
        published.inspect_err(|_| drop(fs::remove_file(&temporary)))
    }

    /// Records a use, where the folder allows it. Returns whether the file exists.
    pub fn touch(&self, kind: Kind, key: &Hash) -> bool {
        os::touch(&self.path(kind, key))
    }

    pub fn remove(&self, kind: Kind, key: &Hash) {
        let _ = fs::remove_file(self.path(kind, key));
    }

    /// Every key of a kind, with the time of its last use.
    pub fn list(&self, kind: Kind) -> Vec<(Hash, SystemTime)> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let mut listed = Vec::new();
        for shard in entries(self.folder(kind)) {
            listed.extend(entries(shard.path()).filter_map(|file| {
                let hex = [shard.file_name().to_str()?, file.file_name().to_str()?].concat();
                let used = file.metadata().and_then(|it| it.modified());
                Hash::from_hex(hex).ok().zip(used.ok())
            }));
        }
        listed
    }

    fn folder(&self, kind: Kind) -> PathBuf {
        self.root.join(format!("{}-v{}", kind.name, kind.version))
    }

    fn path(&self, kind: Kind, key: &Hash) -> PathBuf {
        let hex = key.to_hex();
        self.folder(kind).join(&hex[..2]).join(&hex[2..])
    }
}

fn create_with_folders(path: &Path) -> io::Result<fs::File> {
    match (fs::File::create_new(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            fs::File::create_new(path)
        }
        (created, _) => created,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: Kind = Kind {
        name: "things",
        version: 1,
    };

    #[test]
    fn the_store_survives_losing_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(&folder.path().join("cache"));
        let key = blake3::hash(b"key");
        store.put(KIND, &key, b"first").unwrap();
        fs::remove_dir_all(folder.path().join("cache")).unwrap();
        assert_eq!(store.get(KIND, &key), None);
        let grown = store.put(KIND, &key, b"second").unwrap();
        assert_eq!(store.measure().bytes, grown as u64);
        assert_eq!(store.put(KIND, &key, b"third").unwrap(), -1);
        assert_eq!(store.get(KIND, &key).unwrap(), b"third");
    }

    #[test]
    fn a_damaged_file_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let key = blake3::hash(b"key");
        store.put(KIND, &key, b"value").unwrap();
        fs::write(store.path(KIND, &key), b"RCUT").unwrap();
        assert_eq!(store.get(KIND, &key), None);
        assert!(!store.touch(KIND, &key));
    }

    #[test]
    fn an_oversized_file_is_removed_unread() {
        let folder = tempfile::tempdir().unwrap();
        let (store, key) = (Store::new(folder.path()), blake3::hash(b"key"));
        store.put(KIND, &key, b"value").unwrap();
        let file = fs::File::options().write(true).open(store.path(KIND, &key));
        file.unwrap().set_len(1 << 40).unwrap();
        assert_eq!(store.get(KIND, &key), None);
        assert!(!store.touch(KIND, &key));
    }
}
