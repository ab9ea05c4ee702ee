//! RocksDB as the database of the index.
//!
//! RocksDB takes no more writes after some errors, and without its proofs there are few slice
//! hits. So a database that has failed or been deleted is opened again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::{Mutex, RwLock};
use recut_settings::sharing::{PRIVATE, apply_umask};
use recut_store::index;
use recut_system::{FileSystem, is_deleted, user_id};
use rocksdb::{BlockBasedOptions, DB, DBCompressionType, LogLevel, Options, WriteBatch};

/// How often a write looks whether the database has to be opened again.
const CHECK_PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct RocksIndex {
    /// Where it may lie, the best place first.
    folders: Vec<PathBuf>,
    database: RwLock<Option<Database>>,
    last_check: Mutex<Option<Instant>>,
    was_deleted: AtomicBool,
    deferred: Mutex<WriteBatch>,
}

struct Database {
    rocks: DB,
    folder: PathBuf,
    lock: File,
    has_failed: AtomicBool,
}

impl RocksIndex {
    /// Opens the index in the cache folder or, if that is remote, read-only, full or in use by
    /// another daemon, in `local_folder`.
    pub fn open(cache_folder: &Path, local_folder: &Path) -> Self {
        let name = format!("index-v1/{}", user_id());
        let index = Self {
            folders: vec![cache_folder.join(&name), local_folder.join(&name)],
            ..Self::default()
        };
        index.reopen();
        index
    }

    fn reopen(&self) {
        let mut database = self.database.write();
        // Closed first, as it holds the lock.
        *database = None;
        // A runtime folder that is gone is left to launchers, which make it private.
        let _ = self
            .folders
            .first()
            .and_then(|it| it.parent())
            .map(fs::create_dir_all);
        *database = self.folders.iter().find_map(|folder| {
            Database::open(folder)
                .inspect_err(|error| tracing::warn!("no index in {}: {error:#}", folder.display()))
                .ok()
        });
    }

    fn reopen_if_lost(&self) {
        let Some(mut last_check) = self.last_check.try_lock() else {
            return;
        };
        if last_check.is_some_and(|last| last.elapsed() < CHECK_PERIOD) {
            return;
        }
        // Called to set `was_deleted` before a new database hides the deletion.
        self.is_deleted();
        let is_healthy = |it: &Database| !it.has_failed.load(Relaxed) && !is_deleted(&it.lock);
        if !self.database.read().as_ref().is_some_and(is_healthy) {
            self.reopen();
        }
        *last_check = Some(Instant::now());
    }

    pub fn folder(&self) -> Option<PathBuf> {
        Some(self.database.read().as_ref()?.folder.clone())
    }

    /// Whether its folder has been removed at any time since it was first opened.
    pub fn is_deleted(&self) -> bool {
        let database = self.database.read();
        let is_gone = database.as_ref().is_some_and(|it| is_deleted(&it.lock));
        self.was_deleted.fetch_or(is_gone, Relaxed) || is_gone
    }
}

impl index::Database for RocksIndex {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        let database = self.database.read();
        let database = database.as_ref()?;
        let found = database.rocks.get(key);
        let found = found.inspect_err(|error| database.note(error, !is_out_of_resources(error)));
        found.ok()?
    }

    fn put(&self, key: Vec<u8>, value: Vec<u8>) {
        self.reopen_if_lost();
        if let Some(database) = &*self.database.read()
            && let Err(error) = database.rocks.put(key, value)
        {
            database.note(&error, error.kind() == rocksdb::ErrorKind::Corruption);
        }
    }

    fn put_later(&self, key: Vec<u8>, value: Vec<u8>) {
        self.deferred.lock().put(key, value);
    }

    fn flush(&self) {
        // Held to the end, so that batches keep their order and a reader waits for its own.
        let mut deferred = self.deferred.lock();
        if deferred.is_empty() {
            return;
        }
        let batch = std::mem::take(&mut *deferred);
        self.reopen_if_lost();
        if let Some(database) = &*self.database.read()
            && let Err(error) = database.rocks.write(batch)
        {
            database.note(&error, error.kind() == rocksdb::ErrorKind::Corruption);
        }
    }
}

impl Database {
    /// Left in a database that turned out to be damaged after it had been opened.
    const DAMAGE_MARK: &str = "DAMAGED";

    fn open(folder: &Path) -> anyhow::Result<Self> {
        let parent = folder.parent().context("no parent folder")?;
        fs::create_dir(parent).or_else(|error| parent.is_dir().then_some(()).ok_or(error))?;
        ensure!(FileSystem::at(parent).is_on_this_host(), "not a local disk");
        // With this lock held, a failure to open is not due to another daemon.
        let lock = File::create(folder.with_extension("lock"))?;
        lock.try_lock().context("in use")?;
        let rebuild = |why: &str| {
            tracing::warn!("rebuilding the index: {why}");
            fs::remove_dir_all(folder).or_else(|_| fs::remove_file(folder))?;
            anyhow::Ok(DB::open(&options(), folder)?)
        };
        let rocks = match folder.join(Self::DAMAGE_MARK).exists() {
            true => rebuild("found damaged in use")?,
            false => match DB::open(&options(), folder) {
                Err(error) if !is_out_of_resources(&error) => rebuild(error.as_ref())?,
                opened => opened?,
            },
        };
        // It names this user's files and commands, and is of no use to those who share the store.
        apply_umask(folder, PRIVATE);
        Ok(Self {
            rocks,
            folder: folder.into(),
            lock,
            has_failed: AtomicBool::new(false),
        })
    }

    fn note(&self, error: &rocksdb::Error, is_damage: bool) {
        if !self.has_failed.swap(true, Relaxed) {
            tracing::warn!("index: {error}");
        }
        if is_damage {
            let _ = File::create(self.folder.join(Self::DAMAGE_MARK));
        }
    }
}

/// Whether an error is a lack of disk space or descriptors, and so no damage. RocksDB gives its
/// cause only as text.
fn is_out_of_resources(error: &rocksdb::Error) -> bool {
    let causes = [
        "No space left",
        "quota exceeded",
        "open files",
        "No file descriptors",
    ];
    causes.iter().any(|cause| error.as_ref().contains(cause))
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
    // The log would otherwise take the disk space of a full buffer from the start.
    options.set_max_total_wal_size(256 << 10);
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
    use std::sync::Arc;

    use recut_store::index::{Index, Keyspace};

    use super::*;

    const NOTES: Keyspace = Keyspace {
        name: "notes",
        version: 1,
    };

    #[test]
    fn records_outlive_a_restart_but_not_a_new_version() {
        let (cache, local) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let open = || Index::new(Arc::new(RocksIndex::open(cache.path(), local.path())));
        open().put(NOTES, b"key", &7_u32);
        let index = open();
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
        let folder = RocksIndex::open(cache.path(), local.path())
            .folder()
            .unwrap();
        fs::write(folder.join("CURRENT"), "rubbish").unwrap();
        let first = RocksIndex::open(cache.path(), local.path());
        assert_eq!(first.folder(), Some(folder));
        let second = RocksIndex::open(cache.path(), local.path());
        assert!(second.folder().unwrap().starts_with(local.path()));
    }
}
