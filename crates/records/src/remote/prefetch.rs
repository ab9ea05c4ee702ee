//! After a hit, fetching what the build will ask for next.
//!
//! This decides nothing. A request checks a prefetched record as it would any other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{io, thread};

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_cmdline::relative_path;
use recut_files::{Files, View, join};
use recut_ninja::normalise;
use recut_remote::{Failure, Purpose};

use super::batches::{Batch, Member};
use super::parallel::in_parallel;
use super::prefetched::Step;
use super::record::Record;
use super::storage::Remote;
use super::units::UnitRecord;
use crate::portable;
use crate::results::SHARED_RESULTS;

const WIDTH: usize = 32;
const MOST_AT_ONCE: usize = 4;
/// How long a prefetched result stays in memory. Its request has to unpack it anyway, so taking it
/// from there saves unpacking it twice.
const HOLDING_TIME: Duration = Duration::from_secs(10);
const POLLING_PERIOD: Duration = Duration::from_millis(5);

impl Remote {
    /// Waits for a record that is on its way.
    pub(super) fn take_prefetched(&self, key: &Hash) -> Option<UnitRecord> {
        let _claim = self.claim(key);
        self.prefetched.begin_once(Step::Unit(*key));
        self.open_record(key, &self.prefetched.take(key)?)
    }

    /// Starts prefetching the other units of a batch, after a request in `folder` has hit the
    /// record under `key`.
    pub fn prefetch_around(
        self: &Arc<Self>,
        key: Hash,
        batch: Hash,
        folder: &BString,
        files: &Arc<Files>,
    ) {
        let prefetched = &self.prefetched;
        if prefetched.running() >= MOST_AT_ONCE || !prefetched.begin_once(Step::Batch(batch)) {
            return;
        }
        let (remote, running) = (Arc::clone(self), Arc::clone(&prefetched.running));
        let (folder, files) = (folder.clone(), Arc::clone(files));
        let _ = thread::Builder::new().spawn(move || {
            remote.prefetch(&key, &batch, &folder, &files);
            drop(running);
            thread::sleep(HOLDING_TIME);
            remote.store_prefetched();
        });
    }

    /// Takes in the next batch too, so as to stay ahead of the build.
    fn prefetch(&self, key: &Hash, batch: &Hash, folder: &[u8], files: &Files) -> Option<()> {
        let read = |key| self.record::<Batch>(key, Purpose::Prefetch).ok()?;
        let Batch { mut members, next } = read(batch)?;
        let own = members.iter().position(|it| it.key == *key).unwrap_or(0);
        members.rotate_left(own);
        // Assume that this build's folders have the same layout as the uploader's.
        let theirs = &members.first()?.folder;
        let locate =
            |member: &Member| normalise(&join(folder, &relative_path(theirs, &member.folder)));
        let view = files.view();
        self.prefetch_all(&members, &view, locate);
        self.prefetch_all(&read(next.as_ref()?)?.members, &view, locate);
        Some(())
    }

    /// Drops one worker for each slow or failed fetch, to leave a slow network free for requests
    /// that are waiting.
    fn prefetch_all(
        &self,
        members: &[Member],
        view: &View,
        locate: impl Fn(&Member) -> BString + Sync,
    ) {
        let (queue, workers) = (Mutex::new(members.iter()), AtomicUsize::new(WIDTH));
        let next = || queue.lock().next();
        in_parallel(&[(); WIDTH], WIDTH.min(members.len()), |()| {
            while let Some(member) = next() {
                let began = Instant::now();
                let fetched = self.prefetch_unit(&member.key, view, &locate(member));
                let is_slow = began.elapsed() > self.setting.timeout() / 2;
                let leave = |left| (left > 1).then(|| left - 1);
                if (is_slow || fetched.is_err())
                    && workers.fetch_update(SeqCst, SeqCst, leave).is_ok()
                {
                    return;
                }
            }
        });
    }

    fn prefetch_unit(&self, key: &Hash, view: &View, folder: &[u8]) -> Result<(), Failure> {
        let claim = self.claim(key);
        if !self.prefetched.begin_once(Step::Unit(*key)) {
            return Ok(());
        }
        let Some(file) = self.read_record(UnitRecord::KIND, key, Purpose::Prefetch)? else {
            return Ok(());
        };
        let Some(record) = self.open_record::<UnitRecord>(key, &file) else {
            return Ok(());
        };
        self.prefetched.keep(*key, file);
        drop(claim);
        match portable::likeliest(&record.manifest, view, folder) {
            Some(result) => self.prefetch_result(&result),
            None => Ok(()),
        }
    }

    fn prefetch_result(&self, key: &Hash) -> Result<(), Failure> {
        let _claim = self.claim(key);
        if self.is_local(&SHARED_RESULTS, key) {
            return Ok(());
        }
        match self.read_file(&SHARED_RESULTS, key, Purpose::Prefetch)? {
            Some(file) if self.prefetched.has_room_for(&file) => {
                self.prefetched.keep(*key, file);
                self.prefetched.results.lock().push(*key);
            }
            Some(file) => drop(self.verify_and_store(&SHARED_RESULTS, key, &file)),
            None => {}
        }
        Ok(())
    }

    /// Moves the results that no request has taken to the local cache.
    fn store_prefetched(&self) {
        let keys = std::mem::take(&mut *self.prefetched.results.lock());
        for key in keys {
            let _claim = self.claim(&key);
            if let Some(file) = self.prefetched.take(&key) {
                self.verify_and_store(&SHARED_RESULTS, &key, &file);
            }
        }
        self.cache.trim();
    }

    pub(super) fn finish_prefetching(
        &self,
        mut keep_waiting: impl FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        while self.prefetched.running() > 0 {
            keep_waiting()?;
            thread::sleep(POLLING_PERIOD);
        }
        self.store_prefetched();
        Ok(())
    }
}
