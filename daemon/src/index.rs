//! What this daemon has learned, in RocksDB. Any of it may be lost at any time, so no operation
//! fails: a read finds nothing, a write is dropped.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use recut_protocol::os::user_id;
use recut_store::codec;
use rocksdb::{BlockBasedOptions, DB, DBCompressionType, LogLevel, Options};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::os::FileSystem;

/// A family of records. Raise the version whenever the layout or meaning of its values changes.
#[derive(Clone, Copy)]
pub struct Keyspace {
    pub name: &'static str,
    pub version: u16,
}

impl Keyspace {
    fn key(self, key: &[u8]) -> Vec<u8> {
        [
            self.name.as_bytes(),
            b"\0",
            &self.version.to_le_bytes(),
            key,
        ]
        .concat()
    }
}

#[derive(Default)]
pub struct Index(Option<Database>);

struct Database {
    rocks: DB,
    folder: PathBuf,
    lock: File,
}

impl Index {
    /// Opens the index in the cache folder or, if that is remote, read-only or in use by another
    /// daemon, in `local_folder`.
    pub fn open(cache_folder: &Path, local_folder: &Path) -> Self {
        let name = format!("index-v1/{}", user_id());
        let opened = [cache_folder, local_folder].into_iter().find_map(|base| {
            Database::open(&base.join(&name))
                .inspect_err(|error| tracing::warn!("no index in {}: {error:#}", base.display()))
                .ok()
        });
        Self(opened)
    }

    pub fn folder(&self) -> Option<&Path> {
        self.0.as_ref().map(|database| database.folder.as_path())
    }

    /// Whether its folder has been removed since it was opened.
    pub fn is_deleted(&self) -> bool {
        let database = self.0.as_ref();
        database.is_some_and(|database| recut_protocol::os::is_deleted(&database.lock))
    }

    pub fn get<T: DeserializeOwned>(&self, keyspace: Keyspace, key: &[u8]) -> Option<T> {
        let database = self.0.as_ref()?;
        let found = database.rocks.get_pinned(keyspace.key(key));
        codec::decode(&found.inspect_err(|error| database.note(error)).ok()??).ok()
    }

    pub fn put(&self, keyspace: Keyspace, key: &[u8], value: &impl Serialize) {
        if let Some(database) = &self.0
            && let Err(error) = database.rocks.put(keyspace.key(key), codec::encode(value))
        {
            database.note(&error);
        }
    }
}

impl Database {
    /// Left in a database that turned out to be damaged after it had been opened.
    const DAMAGE_MARK: &str = "DAMAGED";

    fn open(folder: &Path) -> anyhow::Result<Self> {
        let parent = folder.parent().context("no parent folder")?;
        fs::create_dir_all(parent)?;
        ensure!(FileSystem::at(parent).is_on_this_host(), "not a local disk");
        // With this lock held, a failure to open means damage and not another daemon.
        let lock = File::create(folder.with_extension("lock"))?;
        lock.try_lock().context("in use")?;
        let reopen = || {
            ensure!(
                !folder.join(Self::DAMAGE_MARK).exists(),
                "found damaged in use"
            );
            Ok(DB::open(&options(), folder)?)
        };
        let rocks = reopen().or_else(|error| {
            tracing::warn!("rebuilding the index: {error}");
            fs::remove_dir_all(folder).or_else(|_| fs::remove_file(folder))?;
            reopen()
        })?;
        Ok(Self {
            rocks,
            folder: folder.into(),
            lock,
        })
    }

    fn note(&self, error: &rocksdb::Error) {
        tracing::debug!("index: {error}");
        if error.kind() == rocksdb::ErrorKind::Corruption {
            let _ = File::create(self.folder.join(Self::DAMAGE_MARK));
        }
    }
}

/// Small in memory and on disk: hot records are in the daemon's own tables.
fn options() -> Options {
    let mut blocks = BlockBasedOptions::default();
    blocks.set_block_cache(&rocksdb::Cache::new_lru_cache(8 << 20));
    blocks.set_bloom_filter(10.0, false);
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&blocks);
    options.set_write_buffer_size(4 << 20);
    options.set_compression_type(DBCompressionType::None);
    options.set_manifest_preallocation_size(64 << 10);
    options.set_max_open_files(128);
    options.set_max_file_opening_threads(1);
    options.set_log_level(LogLevel::Error);
    options.set_keep_log_file_num(1);
    options.set_stats_dump_period_sec(0);
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTES: Keyspace = Keyspace {
        name: "notes",
        version: 1,
    };

    #[test]
    fn records_outlive_a_restart_but_not_a_new_version() {
        let (cache, local) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        Index::open(cache.path(), local.path()).put(NOTES, b"key", &7_u32);
        let index = Index::open(cache.path(), local.path());
        assert_eq!(index.get(NOTES, b"key"), Some(7_u32));
        assert_eq!(
            index.get::<u32>(
                Keyspace {
                    version: 2,
                    ..NOTES
                },
                b"key"
            ),
            None
        );
    }

    #[test]
    fn a_damaged_index_is_rebuilt_and_a_busy_one_is_left_alone() {
        let (cache, local) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let folder = Index::open(cache.path(), local.path())
            .folder()
            .unwrap()
            .to_owned();
        fs::write(folder.join("CURRENT"), "rubbish").unwrap();
        let first = Index::open(cache.path(), local.path());
        assert_eq!(first.folder(), Some(folder.as_path()));
        let second = Index::open(cache.path(), local.path());
        assert!(second.folder().unwrap().starts_with(local.path()));
    }
}
