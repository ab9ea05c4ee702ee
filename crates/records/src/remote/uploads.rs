//! Uploads run in the background, so that a slow server never delays a compile.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use blake3::Hash;
use parking_lot::MutexGuard;
use recut_remote::{Failure, Purpose};

use super::batches::Member;
use super::parallel::in_parallel;
use super::storage::Remote;
use super::units::{UnitRecord, shared_chunks};
use super::upload_queue::{UnitUpload, Upload, Uploads};
use crate::baselines::History;
use crate::manifest::Manifest;
use crate::results::{SHARED_RESULTS, StoredResult};
use crate::rules;
use crate::shared::SharedKind;

const MOST_WORKERS: usize = 4;
const FILES_AT_ONCE: usize = 4;
const MOST_WAITING: usize = 50_000;
/// An upload that always times out must not keep the server suspended for ever.
const MOST_ATTEMPTS: u8 = 3;
const WHILE_SUSPENDED: Duration = Duration::from_secs(1);
const WHILE_FLUSHING: Duration = Duration::from_millis(100);

impl Remote {
    pub(super) fn enqueue(self: &Arc<Self>, upload: Upload) {
        let mut queue = self.uploads.queue.lock();
        if queue.waiting.len() >= MOST_WAITING {
            queue.waiting.pop_front();
            self.counts.update(|it| it.write_errors += 1);
        }
        queue.waiting.push_back((upload, 0));
        if queue.workers < MOST_WORKERS {
            let remote = Arc::clone(self);
            match thread::Builder::new().spawn(move || remote.work()) {
                Ok(_) => queue.workers += 1,
                Err(_) if queue.workers == 0 => queue.waiting.clear(),
                Err(_) => {}
            }
        }
    }

    fn work(&self) {
        let Uploads { queue, changed, .. } = &self.uploads;
        let mut queue = queue.lock();
        loop {
            while !queue.waiting.is_empty() && self.server.is_suspended() {
                changed.wait_for(&mut queue, WHILE_SUSPENDED);
            }
            let Some((upload, attempts)) = queue.waiting.pop_front() else {
                queue.workers -= 1;
                return;
            };
            queue.running += 1;
            let attempt = || catch_unwind(AssertUnwindSafe(|| self.upload(&upload)));
            let sent = MutexGuard::unlocked(&mut queue, attempt);
            queue.running -= 1;
            match sent.unwrap_or(Err(Failure::Other)) {
                Ok(is_sent) => {
                    queue.last_failure = None;
                    self.counts.update(|it| it.writes += u64::from(is_sent));
                }
                Err(_) if self.server.suspension().is_some() && attempts + 1 < MOST_ATTEMPTS => {
                    queue.waiting.push_back((upload, attempts + 1));
                }
                Err(failure) => {
                    tracing::warn!(
                        "an upload to {} failed because {failure}",
                        self.setting.url()
                    );
                    queue.last_failure = Some(failure);
                    self.counts.update(|it| it.write_errors += 1);
                }
            }
            changed.notify_all();
        }
    }

    /// `false` if it has been evicted meanwhile, or is too large.
    fn upload(&self, upload: &Upload) -> Result<bool, Failure> {
        let is_sent = match upload {
            Upload::Unit(unit) => self.upload_unit(unit)?,
            Upload::File(shared, key) => self.send(shared, key)?,
        };
        let is_last = self.uploads.queue.lock().waiting.is_empty();
        let mut batches = self.uploads.batches.lock();
        for (key, batch) in batches.take_unwritten(is_last) {
            self.write_record(&key, &batch)?;
        }
        Ok(is_sent)
    }

    /// A record is written after all that it leads to.
    fn upload_unit(&self, unit: &UnitUpload) -> Result<bool, Failure> {
        let &UnitUpload { key, entry, .. } = unit;
        let local: Manifest = (self.cache.get(unit.manifests, &key)).unwrap_or_default();
        let Some(state) = local.states.iter().find(|state| state.entry == entry) else {
            return Ok(false);
        };
        let inputs: Vec<_> = local.inputs_of(state).cloned().collect();
        // First, as a read is the quickest to show that the server is gone.
        let old = self.record::<UnitRecord>(&key, Purpose::Needed)?;
        let result = StoredResult::get(&self.cache, &entry.result);
        let Some(chunks) = result.as_ref().and_then(shared_chunks) else {
            return Ok(false);
        };
        drop(result);
        if !self.send_missing(&chunks)? || !self.send(&SHARED_RESULTS, &entry.result)? {
            return Ok(false);
        }
        let folder = unit.folder.clone();
        let record = UnitRecord {
            manifest: (old.map(|old| old.manifest).unwrap_or_default()).with_state(&inputs, entry),
            batch: self.uploads.batches.lock().join(Member { key, folder }),
        };
        self.write_record(&key, &record)?;
        if self.setting.has_slices() {
            self.upload_baseline(unit)?;
        }
        Ok(true)
    }

    fn upload_baseline(&self, unit: &UnitUpload) -> Result<(), Failure> {
        let local = History::load(&self.cache, &unit.slice_key);
        let Some(baseline) = local.and_then(|it| it.into_baseline_of(&unit.entry.result)) else {
            return Ok(());
        };
        if baseline.sources(&self.cache).cut_for_remotes().is_none()
            || !self.send_missing(&baseline.packs())?
        {
            return Ok(());
        }
        let key = rules::key(&unit.slice_key);
        let old = self.record::<History>(&key, Purpose::Needed)?;
        self.write_record(&key, &old.unwrap_or_default().with(baseline))
    }

    /// Returns whether the server now has all of these files.
    fn send_missing(&self, files: &[(&SharedKind, Hash)]) -> Result<bool, Failure> {
        let send = |(shared, key): &(&SharedKind, Hash)| {
            let _claim = self.claim(key);
            Ok(self.is_present(key) || self.send(shared, key)?)
        };
        let sent = in_parallel(files, FILES_AT_ONCE, send).into_iter();
        Ok(!sent.collect::<Result<Vec<_>, Failure>>()?.contains(&false))
    }

    /// Waits for the uploads, except those that are queued for a suspended server.
    pub(super) fn flush_uploads(
        &self,
        mut keep_waiting: impl FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        let Uploads { queue, changed, .. } = &self.uploads;
        let mut queue = queue.lock();
        changed.notify_all();
        while queue.running > 0 || !queue.waiting.is_empty() && self.server.suspension().is_none() {
            changed.wait_for(&mut queue, WHILE_FLUSHING);
            MutexGuard::unlocked(&mut queue, &mut keep_waiting)?;
        }
        Ok(())
    }

    pub(super) fn drop_uploads(&self) {
        if self.server.suspension().is_some() {
            self.uploads.queue.lock().waiting.clear();
        }
    }

    pub(super) fn uploads_left(&self) -> usize {
        let queue = self.uploads.queue.lock();
        queue.running + queue.waiting.len()
    }

    pub(super) fn last_failure(&self) -> Option<Failure> {
        self.uploads.queue.lock().last_failure.clone()
    }
}
