//! The units that are prepared, within the limits on their number and size.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use blake3::Hash;
use parking_lot::Mutex;
use recut_protocol::{Options, RuntimeDir};
use recut_records::Cache;
use recut_splice::Refusal;

use super::audit::Audit;
use super::includes::Includes;
use super::parts::Parts;
use super::queue::{Job, Queue};
use super::whole::VerifiedIncludes;

const MOST_UNITS: usize = 16;
const MOST_PART_BYTES: usize = 512 << 20;
/// Another daemon's folder that has not changed for this long was left behind.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// `None` if it was never tried.
type Attempt<T> = Option<Result<Arc<T>, Refusal>>;

pub struct Prepared {
    pub(super) folder: PathBuf,
    /// The most recently used comes last.
    units: Mutex<Vec<Unit>>,
    pub(super) queue: Queue,
}

#[derive(Clone)]
pub(super) struct Unit {
    key: Hash,
    pub whole: Attempt<VerifiedIncludes>,
    pub parts: Attempt<Parts>,
    /// How many jobs in a row were refused, and how many have been skipped since.
    pub refusals: u32,
    pub skipped: u32,
}

impl Unit {
    fn includes(&self) -> impl Iterator<Item = &Arc<Includes>> {
        let whole = self
            .whole
            .iter()
            .flatten()
            .map(|verified| &verified.includes);
        whole.chain(self.parts.iter().flatten().map(|parts| &parts.includes))
    }
}

impl Prepared {
    pub(crate) fn new(cache_folder: &Path, runtime: &RuntimeDir) -> Self {
        let parent = cache_folder.join("prepared");
        let folder = parent.join(runtime.path().file_name().unwrap_or_default());
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let age = entry
                .metadata()
                .ok()
                .and_then(|it| it.modified().ok()?.elapsed().ok());
            if entry.path() == folder || age > Some(ABANDONED_AFTER) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Self {
            folder,
            units: Mutex::default(),
            queue: Queue::default(),
        }
    }

    fn use_unit(&self, key: &Hash) -> Option<Unit> {
        let mut units = self.units.lock();
        let at = units.iter().position(|unit| unit.key == *key)?;
        units[at..].rotate_left(1);
        units.last().cloned()
    }

    pub(crate) fn whole(&self, key: &Hash) -> Attempt<VerifiedIncludes> {
        self.use_unit(key)?.whole
    }

    pub(crate) fn parts(&self, key: &Hash) -> Attempt<Parts> {
        self.use_unit(key)?.parts
    }

    pub(crate) fn update_parts(&self, key: &Hash, parts: Parts, cache: &Cache) {
        let mut units = self.units.lock();
        if let Some(unit) = units.iter_mut().find(|unit| unit.key == *key) {
            unit.parts = Some(Ok(Arc::new(parts)));
        }
        cache.set_reserved(disk_size(&units));
    }

    pub(crate) fn forget(&self, key: &Hash, cache: &Cache) {
        let mut units = self.units.lock();
        units.retain(|unit| unit.key != *key);
        cache.set_reserved(disk_size(&units));
    }

    /// A unit that was refused several times is tried again less and less often.
    pub(crate) fn submit(&self, job: Job) {
        if let Some(unit) = self
            .units
            .lock()
            .iter_mut()
            .find(|unit| unit.key == job.unit)
        {
            unit.skipped += 1;
            if unit.skipped < 1 << unit.refusals.saturating_sub(2).min(4) {
                return;
            }
        }
        self.queue.push(job);
    }

    pub(crate) fn submit_audit(&self, audit: Audit) {
        self.queue.push_audit(audit);
    }

    pub(super) fn shared_includes(&self, key: &Hash) -> Vec<Arc<Includes>> {
        let units = self.units.lock();
        let all = units.iter().rev().flat_map(Unit::includes);
        all.filter(|includes| includes.key == *key)
            .cloned()
            .collect()
    }

    /// Changes a unit's entry, and drops the least recently used ones to keep within the budgets.
    pub(super) fn record(&self, job: &Job, cache: &Cache, change: impl FnOnce(&mut Unit)) {
        let mut units = self.units.lock();
        let position = units.iter().position(|unit| unit.key == job.unit);
        let mut unit = position.map(|at| units.remove(at)).unwrap_or(Unit {
            key: job.unit,
            whole: None,
            parts: None,
            refusals: 0,
            skipped: 0,
        });
        change(&mut unit);
        units.push(unit);
        let part_bytes = |units: &[Unit]| -> usize {
            let all = units.iter().flat_map(|unit| unit.parts.iter().flatten());
            all.map(|parts| parts.bytes()).sum()
        };
        while units.len() > MOST_UNITS
            || disk_size(&units) > budget(&job.options)
            || part_bytes(&units) > MOST_PART_BYTES
        {
            let mut oldest = units.remove(0);
            if units.is_empty() {
                let too_large = || Refusal("it needs more room than `prepare_size` allows".into());
                oldest.whole = Some(Err(too_large()));
                if oldest.includes().any(|it| it.size > budget(&job.options))
                    || part_bytes(std::slice::from_ref(&oldest)) > MOST_PART_BYTES
                {
                    oldest.parts = Some(Err(too_large()));
                }
                units.push(oldest);
            }
        }
        cache.set_reserved(disk_size(&units));
    }

    pub fn is_busy(&self) -> bool {
        self.queue.is_busy()
    }

    /// Calls `keep_waiting` about once a second until it fails or all work is done.
    pub fn wait(&self, keep_waiting: impl Fn() -> io::Result<()>) -> io::Result<()> {
        self.queue.wait(keep_waiting)
    }

    pub fn clear(&self, cache: &Cache) {
        self.queue.cancel();
        self.units.lock().clear();
        cache.set_reserved(0);
    }

    /// Stops the background compilers and removes their files.
    pub fn close(&self) {
        self.queue.close();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The disk space for precompiled includes. Stored results keep at least half of the cache.
fn budget(options: &Options) -> u64 {
    let limits = [options.prepare_size, options.max_size / 2];
    limits
        .into_iter()
        .filter(|&limit| limit != 0)
        .min()
        .unwrap_or(u64::MAX)
}

fn disk_size(units: &[Unit]) -> u64 {
    let mut all: Vec<_> = units.iter().flat_map(Unit::includes).collect();
    all.sort_unstable_by_key(|includes| Arc::as_ptr(includes));
    all.dedup_by_key(|includes| Arc::as_ptr(includes));
    all.iter().map(|includes| includes.size).sum()
}
