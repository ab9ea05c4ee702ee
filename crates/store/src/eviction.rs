//! Keeping the store within its size. A file's mtime is its last use by any host.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::{Store, TEMPORARY_SUFFIX};

/// A temporary file this old has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

struct StoredFile {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

impl Store {
    /// The total length of the stored files, by looking at each.
    pub fn measure(&self) -> u64 {
        self.files().iter().map(|file| file.size).sum()
    }

    /// If more than `max_size` is stored, removes the least recently used files until a tenth of
    /// it is free. Returns the size that is left.
    pub fn evict(&self, max_size: u64) -> u64 {
        let mut files = self.files();
        let mut size: u64 = files.iter().map(|file| file.size).sum();
        if size <= max_size {
            return size;
        }
        files.sort_unstable_by_key(|file| file.used);
        for file in files {
            if size <= max_size - max_size / 10 {
                break;
            }
            if fs::remove_file(&file.path).is_ok() || !file.path.exists() {
                size -= file.size;
            }
        }
        size
    }

    fn files(&self) -> Vec<StoredFile> {
        let shards = children(&self.root).flat_map(|kind| children(&kind.path()));
        let entries = shards.flat_map(|shard| children(&shard.path()));
        entries.filter_map(|entry| published(&entry)).collect()
    }
}

fn children(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Describes a finished file, and removes an abandoned temporary one.
fn published(entry: &fs::DirEntry) -> Option<StoredFile> {
    let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
    let file = StoredFile {
        path: entry.path(),
        size: metadata.len(),
        used: metadata.modified().ok()?,
    };
    if file
        .path
        .extension()
        .is_none_or(|extension| extension != TEMPORARY_SUFFIX)
    {
        return Some(file);
    }
    if file.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
        let _ = fs::remove_file(&file.path);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    const KIND: Kind = Kind {
        name: "things",
        version: 1,
    };

    #[test]
    fn the_least_recently_used_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let keys: Vec<_> = (0..10_u8).map(|number| blake3::hash(&[number])).collect();
        for (age, key) in keys.iter().enumerate() {
            store.put(KIND, key, &[0; 953]).unwrap();
            let used = SystemTime::UNIX_EPOCH + Duration::from_secs(age as u64);
            fs::File::open(store.path(KIND, key))
                .unwrap()
                .set_modified(used)
                .unwrap();
        }
        store.touch(KIND, &keys[0]);

        assert_eq!(store.evict(10_000), 10_000);
        assert_eq!(store.evict(5_000), 4_000);
        let kept: Vec<_> = (0..10)
            .filter(|&at| store.get(KIND, &keys[at]).is_some())
            .collect();
        assert_eq!(kept, [0, 7, 8, 9]);
        assert_eq!(store.evict(0), 0);
        assert_eq!(store.measure(), 0);
    }
}
