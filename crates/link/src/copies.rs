//! Copying a link's outputs into the cache. A fast linker takes hardly longer than that, so a large
//! output is copied after its launcher has exited.

use std::io;
use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use parking_lot::{Condvar, Mutex};
use recut_records::Cache;
use rustc_hash::FxHashSet;

use crate::outputs::OpenOutput;

/// A build is made to wait for so many bytes for each second of its link. That takes about a
/// hundredth of the second.
const BYTES_COPIED_AT_ONCE: f64 = 8e6;
const TICK: Duration = Duration::from_millis(100);

/// What all links share.
#[derive(Default)]
pub struct Copies {
    /// The keys of the links whose results are listed but not yet complete.
    pending: Mutex<Vec<Hash>>,
    ended: Condvar,
    /// Outputs that a build changes right after the link, as `strip` does.
    short_lived: Mutex<FxHashSet<BString>>,
}

/// A copy that lookups wait for, until this is dropped.
pub(crate) struct PendingCopy<'a> {
    copies: &'a Copies,
    key: Hash,
}

impl Copies {
    pub(crate) fn can_wait(&self, main: &BString, bytes: u64, link_time: Duration) -> bool {
        bytes as f64 > link_time.as_secs_f64() * BYTES_COPIED_AT_ONCE
            && !self.short_lived.lock().contains(main)
    }

    pub(crate) fn announce(&self, key: Hash) -> PendingCopy<'_> {
        self.pending.lock().push(key);
        PendingCopy { copies: self, key }
    }

    /// Waits for those of one link or, without a key, of all.
    pub fn wait(&self, key: Option<Hash>, keep_alive: impl Fn()) {
        let mut pending = self.pending.lock();
        while pending.iter().any(|it| key.is_none_or(|key| key == *it)) {
            self.ended.wait_for(&mut pending, TICK);
            keep_alive();
        }
    }
}

impl PendingCopy<'_> {
    /// After a failure, the result lacks a file and so is a miss.
    pub fn run(self, cache: &Cache, main: BString, outputs: &[OpenOutput]) {
        if let Err(error) = outputs.iter().try_for_each(|output| output.store(cache)) {
            if error.kind() != io::ErrorKind::Interrupted {
                tracing::warn!("cannot store {main}: {error}");
            }
            // Next time the launcher waits, and a full disk then counts as `store_failed`.
            self.copies.short_lived.lock().insert(main);
        }
        cache.trim();
    }
}

impl Drop for PendingCopy<'_> {
    fn drop(&mut self) {
        let mut pending = self.copies.pending.lock();
        if let Some(at) = pending.iter().position(|key| *key == self.key) {
            pending.swap_remove(at);
        }
        self.copies.ended.notify_all();
    }
}
