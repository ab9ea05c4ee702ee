//! One remote: typed values in the store's envelopes, and files on their way to the local cache.

use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use parking_lot::{Condvar, Mutex};
use recut_memory::Work;
use recut_protocol::RemoteStatus;
use recut_remote::{Failure, Purpose, Server};
use recut_store::{Kind, codec, transfer};
use rustc_hash::{FxHashMap, FxHashSet};

use super::counts::Counts;
use super::prefetched::Prefetched;
use super::record::Record;
use super::upload_queue::Uploads;
use crate::cache::Cache;
use crate::shared::SharedKind;

/// For manifests, baselines and batches.
const LARGEST_RECORD: usize = 32 << 20;
/// After this, the server may have evicted a file.
const PRESENCE_LASTS: Duration = Duration::from_secs(3600);
const MOST_PRESENT: usize = 200_000;

/// When a file came into the local cache.
pub(super) enum Fetched {
    Before,
    /// With its encoded value, which need not be unpacked again.
    Now(Kind, Vec<u8>),
}

/// One server, with its prefetched files and its upload queue.
pub struct Remote {
    pub setting: recut_settings::Remote,
    pub(super) server: Server,
    pub(super) cache: Arc<Cache>,
    pub(super) counts: Arc<Counts>,
    pub(super) prefetched: Prefetched,
    pub(super) uploads: Uploads,
    /// Files that the server was seen to have.
    present: Mutex<FxHashMap<Hash, Instant>>,
    claimed: Mutex<FxHashSet<Hash>>,
    released: Condvar,
}

/// While this lives, nobody else asks for its key.
pub(super) struct Claim<'a>(&'a Remote, Hash);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.claimed.lock().remove(&self.1);
        self.0.released.notify_all();
    }
}

fn name(kind: Kind, key: &Hash) -> Hash {
    codec::digest(&(kind.name, kind.version, key))
}

impl Remote {
    pub(super) fn new(
        setting: recut_settings::Remote,
        cache: Arc<Cache>,
        counts: Arc<Counts>,
    ) -> Self {
        Self {
            server: Server::new(&setting),
            setting,
            cache,
            counts,
            prefetched: Prefetched::default(),
            uploads: Uploads::default(),
            present: Mutex::default(),
            claimed: Mutex::default(),
            released: Condvar::new(),
        }
    }

    /// Waits until no other thread is transferring `key`. That is bounded, as every transfer has a
    /// timeout.
    pub(super) fn claim(&self, key: &Hash) -> Claim<'_> {
        let mut claimed = self.claimed.lock();
        self.released
            .wait_while(&mut claimed, |it| !it.insert(*key));
        Claim(self, *key)
    }

    pub(super) fn note_failure(&self, failure: &Failure) {
        if *failure != Failure::Suspended {
            tracing::warn!(
                "a read from {} failed because {failure}",
                self.setting.url()
            );
            self.counts.update(|counts| match failure.is_timeout() {
                true => counts.timeouts += 1,
                false => counts.read_errors += 1,
            });
        }
    }

    fn read(
        &self,
        name: &Hash,
        limit: usize,
        purpose: Purpose,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let limit = limit.min(recut_memory::largest_for(Work::Storing));
        let read = self.server.get(name, limit, purpose);
        let file = read.inspect_err(|failure| self.note_failure(failure))?;
        self.counts.update(|counts| match file {
            Some(_) => counts.reads += 1,
            None => counts.read_misses += 1,
        });
        Ok(file)
    }

    /// Downloads a record without unpacking or checking it.
    pub(super) fn read_record(
        &self,
        kind: Kind,
        key: &Hash,
        purpose: Purpose,
    ) -> Result<Option<Vec<u8>>, Failure> {
        self.read(&name(kind, key), LARGEST_RECORD, purpose)
    }

    pub(super) fn open_record<T: Record>(&self, key: &Hash, file: &[u8]) -> Option<T> {
        let value = transfer::open(T::KIND, key, file, LARGEST_RECORD);
        let record = value.and_then(|value| codec::decode(&value).ok());
        let record = record.filter(T::is_valid);
        if record.is_none() {
            self.note_failure(&Failure::Damaged);
        }
        record
    }

    /// A damaged record counts as none, and so is replaced by the next upload.
    pub(super) fn record<T: Record>(
        &self,
        key: &Hash,
        purpose: Purpose,
    ) -> Result<Option<T>, Failure> {
        match self.read_record(T::KIND, key, purpose) {
            Err(Failure::Damaged) => Ok(None),
            read => Ok(read?.and_then(|file| self.open_record(key, &file))),
        }
    }

    pub(super) fn write_record<T: Record>(&self, key: &Hash, record: &T) -> Result<(), Failure> {
        self.write(T::KIND, T::KIND, key, &codec::encode(record))
    }

    fn write(
        &self,
        kind_in_name: Kind,
        kind: Kind,
        key: &Hash,
        value: &[u8],
    ) -> Result<(), Failure> {
        let file = transfer::seal(kind, key, value);
        self.server.put(&name(kind_in_name, key), &file)
    }

    /// Puts a file in the local cache, unless it is there.
    pub(super) fn fetch(&self, shared: &SharedKind, key: &Hash) -> Option<Fetched> {
        let _claim = self.claim(key);
        if self.is_local(shared, key) {
            return Some(Fetched::Before);
        }
        let read = || self.read_file(shared, key, Purpose::Needed).ok()?;
        self.verify_and_store(shared, key, &self.prefetched.take(key).or_else(read)?)
    }

    pub(super) fn is_local(&self, shared: &SharedKind, key: &Hash) -> bool {
        let mut layouts = shared.layouts.iter();
        layouts.any(|&kind| self.cache.touch(kind, key))
    }

    pub(super) fn read_file(
        &self,
        shared: &SharedKind,
        key: &Hash,
        purpose: Purpose,
    ) -> Result<Option<Vec<u8>>, Failure> {
        self.present.lock().remove(key);
        self.read(&name(shared.kind_in_name(), key), shared.limit, purpose)
    }

    /// Checks a download and stores it. Nothing from a server enters the local cache any other way.
    pub(super) fn verify_and_store(
        &self,
        shared: &SharedKind,
        key: &Hash,
        file: &[u8],
    ) -> Option<Fetched> {
        let length = transfer::plain_size(file).unwrap_or(0);
        let _reservation = recut_memory::reserve(Work::Storing, length).ok()?;
        let opened = shared.layouts.iter().find_map(|&kind| {
            let value = transfer::open(kind, key, file, shared.limit)?;
            (shared.matches_key)(key, &value).then_some((kind, value))
        });
        let Some((kind, value)) = opened else {
            self.note_failure(&Failure::Damaged);
            return None;
        };
        self.note_present(key);
        let _ = self.cache.put_sealed(kind, key, file);
        Some(Fetched::Now(kind, value))
    }

    /// Uploads a local file. Returns whether there is one that the server may be given.
    pub(super) fn send(&self, shared: &SharedKind, key: &Hash) -> Result<bool, Failure> {
        let found = |&kind: &Kind| Some((kind, self.cache.get_encoded(kind, key)?));
        let found = shared.layouts.iter().find_map(found);
        let Some((kind, value)) = found.filter(|it| it.1.len() <= shared.limit) else {
            return Ok(false);
        };
        self.write(shared.kind_in_name(), kind, key, &value)?;
        self.note_present(key);
        Ok(true)
    }

    pub(super) fn is_present(&self, key: &Hash) -> bool {
        let seen = self.present.lock().get(key).copied();
        seen.is_some_and(|seen| seen.elapsed() < PRESENCE_LASTS)
    }

    fn note_present(&self, key: &Hash) {
        let mut present = self.present.lock();
        if present.len() >= MOST_PRESENT {
            present.clear();
        }
        present.insert(*key, Instant::now());
    }

    pub(super) fn status(&self) -> RemoteStatus {
        let suspension = self.server.suspension();
        RemoteStatus {
            url: self.setting.url(),
            is_read_only: self.setting.is_read_only(),
            suspension: suspension.map(|it| {
                let pause = it.retry.saturating_duration_since(Instant::now());
                (it.failure.to_string(), pause)
            }),
            uploads: self.uploads_left(),
            last_failure: self.last_failure().map(|it| it.to_string()),
        }
    }
}
