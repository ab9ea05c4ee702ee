//! What has been fetched before a request asked for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// After this long, the same prefetch may be done again.
const REPEAT_AFTER: Duration = Duration::from_secs(60);
const MOST_STEPS: usize = 10_000;
const MOST_KEPT_BYTES: usize = 96 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    /// A hit has led to this batch.
    Batch(Hash),
    /// This unit's record has been asked for.
    Unit(Hash),
}

#[derive(Default)]
pub struct Prefetched {
    taken: Mutex<FxHashMap<Step, Instant>>,
    /// Records and results, unchecked and in their envelopes, with their total length.
    kept: Mutex<(FxHashMap<Hash, Vec<u8>>, usize)>,
    /// Which of those are results.
    pub results: Mutex<Vec<Hash>>,
    pub running: Arc<()>,
}

impl Prefetched {
    /// Marks a step as begun. Returns false if it was begun recently.
    pub fn begin_once(&self, step: Step) -> bool {
        let mut taken = self.taken.lock();
        if taken.len() >= MOST_STEPS {
            taken.clear();
        }
        let is_new = taken
            .get(&step)
            .is_none_or(|it| it.elapsed() > REPEAT_AFTER);
        is_new.then(|| taken.insert(step, Instant::now())).is_some()
    }

    pub fn keep(&self, key: Hash, file: Vec<u8>) {
        let (files, bytes) = &mut *self.kept.lock();
        if *bytes > MOST_KEPT_BYTES {
            (*files, *bytes) = Default::default();
        }
        *bytes += file.len();
        *bytes -= files.insert(key, file).map_or(0, |old| old.len());
    }

    /// Results may take only half of the buffer, which leaves the rest to records.
    pub fn has_room_for(&self, result: &[u8]) -> bool {
        self.kept.lock().1 + result.len() <= MOST_KEPT_BYTES / 2
    }

    pub fn take(&self, key: &Hash) -> Option<Vec<u8>> {
        let (files, bytes) = &mut *self.kept.lock();
        files.remove(key).inspect(|file| *bytes -= file.len())
    }

    pub fn running(&self) -> usize {
        Arc::strong_count(&self.running) - 1
    }
}
