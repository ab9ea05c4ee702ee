//! Keeping the store within its size. A file's mtime is its last use by any host.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::{Kind, Store, TEMPORARY_SUFFIX, envelope};

/// A temporary file this old has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A file that is quick to make again for its size goes before all others that have been used
/// within this time of it.
const HANDICAP: Duration = Duration::from_secs(14 * 24 * 3600);

struct StoredFile {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub bytes: u64,
    pub files: usize,
}

impl Amount {
    fn of(files: &[StoredFile]) -> Self {
        Self {
            bytes: files.iter().map(|file| file.size).sum(),
            files: files.len(),
        }
    }

    pub fn exceeds(self, limit: Self) -> bool {
        self.bytes > limit.bytes || self.files > limit.files
    }
}

impl Store {
    /// All that is stored, by looking at each file.
    pub fn measure(&self) -> Amount {
        Amount::of(&self.files())
    }

    /// The stored bytes, and how many they would be without compression.
    pub fn compression(&self) -> (u64, u64) {
        let files = self.files();
        let plain = |file: &StoredFile| {
            let opened = fs::File::open(&file.path).ok();
            opened.and_then(envelope::plain_size).unwrap_or(file.size)
        };
        (Amount::of(&files).bytes, files.iter().map(plain).sum())
    }

    /// Removes the files that were last used before `cutoff`. If more than `limit` is stored, also
    /// removes the least recently used until a tenth of it is free. Returns what is left, and
    /// what was removed. Files of the `expendable` kind do not push out others that are in use.
    pub fn evict(
        &self,
        limit: Amount,
        cutoff: Option<SystemTime>,
        expendable: Kind,
    ) -> (Amount, Amount) {
        let mut files = self.files();
        let (mut left, mut removed) = (Amount::of(&files), Amount::default());
        let mut goal = limit;
        if left.bytes > limit.bytes {
            goal.bytes -= limit.bytes / 10;
        }
        if left.files > limit.files {
            goal.files -= limit.files / 10;
        }
        let folder = self.folder(expendable);
        let is_expendable = |file: &StoredFile| file.path.starts_with(&folder);
        let expendable_bytes: u64 = files
            .iter()
            .filter(|it| is_expendable(it))
            .map(|it| it.size)
            .sum();
        let others_fit = left.bytes - expendable_bytes <= limit.bytes && left.files <= limit.files;
        files.sort_by_cached_key(|file| match is_expendable(file) {
            true => file.used,
            false => file.used + HANDICAP,
        });
        for file in files {
            let is_spared = || {
                others_fit
                    && !is_expendable(&file)
                    && !file.used.elapsed().is_ok_and(|age| age > HANDICAP)
            };
            let is_needed = left.exceeds(goal) && !is_spared();
            if !is_needed && cutoff.is_none_or(|cutoff| file.used >= cutoff) {
                continue;
            }
            // Listing a large network folder takes long, and other hosts do not wait for it.
            let used = fs::metadata(&file.path).and_then(|now| now.modified());
            if goal != Amount::default() && used.is_ok_and(|used| used > file.used) {
                continue;
            }
            if fs::remove_file(&file.path).is_ok() || !file.path.exists() {
                (left.bytes, left.files) = (left.bytes - file.size, left.files - 1);
                (removed.bytes, removed.files) = (removed.bytes + file.size, removed.files + 1);
            }
        }
        (left, removed)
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

    const KIND: Kind = Kind {
        name: "things",
        version: 1,
    };

    const LINKS: Kind = Kind {
        name: "links",
        version: 1,
    };

    #[test]
    fn expendable_files_push_out_only_those_that_are_long_unused() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let key = |number: u8| blake3::hash(&[number]);
        let add = |kind, number| store.put(kind, &key(number), &[0; 953]).unwrap();
        let (bytes, files) = (10_000, usize::MAX);
        let kept = || {
            store.evict(Amount { bytes, files }, None, LINKS);
            [KIND, LINKS].map(|kind| store.list(kind).len())
        };
        (0..10).for_each(|number| _ = add(KIND, number));
        add(LINKS, 0);
        assert_eq!(kept(), [10, 0]);
        for number in 0..3 {
            let file = fs::File::open(store.path(KIND, &key(number))).unwrap();
            file.set_modified(SystemTime::now() - HANDICAP * 2).unwrap();
        }
        add(LINKS, 0);
        assert_eq!(kept(), [8, 1]);
    }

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

        let left =
            |bytes, files, cutoff| store.evict(Amount { bytes, files }, cutoff, LINKS).0.bytes;
        let kept = || -> Vec<_> {
            (0..10)
                .filter(|&at| store.get(KIND, &keys[at]).is_some())
                .collect()
        };
        assert_eq!(left(10_000, 10, None), 10_000);
        assert_eq!(left(5_000, 10, None), 4_000);
        assert_eq!(kept(), [0, 7, 8, 9]);
        assert_eq!(left(5_000, 3, None), 3_000);
        let cutoff = SystemTime::UNIX_EPOCH + Duration::from_secs(9);
        assert_eq!(left(5_000, 3, Some(cutoff)), 2_000);
        assert_eq!(kept(), [0, 9]);
        assert_eq!(left(0, 10, None), 0);
        assert_eq!(store.measure(), Amount::default());
    }
}
