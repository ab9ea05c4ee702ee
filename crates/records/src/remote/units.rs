//! What leads to a unit's results on a server, its manifest and its baselines, and fetching them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use blake3::Hash;
use recut_remote::Purpose;
use recut_settings::Mode;
use recut_store::Kind;
use serde::{Deserialize, Serialize};

use super::parallel::in_parallel;
use super::record::{LONGEST_PATH, Record};
use super::storage::{Fetched, Remote};
use crate::baselines::{Baseline, History};
use crate::contents::{CHUNK_LENGTH, SHARED_CHUNKS};
use crate::manifest::{MOST_STATES, Manifest};
use crate::migration::OldUnitRecord;
use crate::results::{LARGEST_SHARED_RESULT, SHARED_RESULTS, StoredResult};
use crate::rules;
use crate::shared::SharedKind;

const MOST_INPUTS: usize = 200_000;
const FILES_AT_ONCE: usize = 16;
const LARGEST_BASELINE: usize = 256 << 20;

/// Under a unit's portable key if its result serves any checkout, or else under its own.
#[derive(Serialize, Deserialize)]
pub struct UnitRecord {
    pub manifest: Manifest,
    /// The batch in which it was last uploaded.
    pub batch: Hash,
}

impl Record for UnitRecord {
    const KIND: Kind = Kind {
        name: "remote-units",
        version: 2,
    };

    fn is_valid(&self) -> bool {
        let Manifest { inputs, states } = &self.manifest;
        let is_path = |path: &[u8]| {
            path.len() <= LONGEST_PATH && (path.starts_with(b"/") || path.starts_with(b"./"))
        };
        states.len() <= MOST_STATES
            && inputs.len() <= MOST_INPUTS
            && inputs.iter().all(|input| is_path(&input.path))
            && states
                .iter()
                .all(|state| state.entry.mode == Mode::Exact && state.inputs.len() <= inputs.len())
    }
}

impl Record for OldUnitRecord {
    const KIND: Kind = Kind {
        version: 1,
        ..UnitRecord::KIND
    };

    fn is_valid(&self) -> bool {
        let (manifest, batch) = (self.manifest.plain_states(), self.batch);
        manifest.is_some_and(|manifest| UnitRecord { manifest, batch }.is_valid())
    }
}

impl Record for History {
    const KIND: Kind = Kind {
        name: "remote-baselines",
        version: 1,
    };

    fn is_valid(&self) -> bool {
        self.is_within(MOST_INPUTS)
    }
}

/// `None` if the result is too large for a remote.
pub(super) fn shared_chunks(result: &StoredResult) -> Option<Vec<(&'static SharedKind, Hash)>> {
    let chunks: Vec<_> = result.chunks().map(|key| (&SHARED_CHUNKS, *key)).collect();
    (chunks.len() * CHUNK_LENGTH <= LARGEST_SHARED_RESULT).then_some(chunks)
}

impl Remote {
    /// The first answer that `try_record` finds under one of `keys`. What was prefetched may be out
    /// of date, so if that has none the server is asked.
    pub fn find<T>(
        self: &Arc<Self>,
        keys: &[Hash],
        mut try_record: impl FnMut(&Hash, &UnitRecord) -> Option<T>,
    ) -> Option<T> {
        let prefetched = |key| try_record(key, &self.take_prefetched(key)?);
        keys.iter().find_map(prefetched).or_else(|| {
            let records = in_parallel(keys, keys.len(), |key| self.record(key, Purpose::Needed));
            let mut records = keys.iter().zip(records);
            records.find_map(|(key, record)| try_record(key, &record.ok()??))
        })
    }

    /// The remote's baselines for each key.
    pub fn histories(&self, keys: &[Hash]) -> Vec<Option<History>> {
        let read = |key: &Hash| self.record(&rules::key(key), Purpose::Needed).ok()?;
        let keys = if self.setting.has_slices() { keys } else { &[] };
        in_parallel(keys, keys.len(), read)
    }

    /// The plain results that an earlier version of recut has uploaded, for each key.
    pub fn old_manifests(&self, keys: &[Hash]) -> Vec<Option<Manifest>> {
        in_parallel(keys, keys.len(), |key| {
            let record: OldUnitRecord = self.record(key, Purpose::Needed).ok()??;
            record.manifest.plain_states()
        })
    }

    /// Puts a result in the local cache, unless it is there.
    pub fn fetch_result(&self, key: &Hash) -> Option<StoredResult> {
        let (kind, value) = match self.fetch(&SHARED_RESULTS, key)? {
            Fetched::Now(kind, value) => (kind, value),
            Fetched::Before => StoredResult::encoded(&self.cache, key)?,
        };
        let result = StoredResult::decode(kind, &value)?;
        // Chunks are delivered from the local cache, which may not have taken them.
        let is_whole = self.fetch_all(shared_chunks(&result)?, LARGEST_SHARED_RESULT + 1)
            && result.has_all_chunks(&self.cache);
        is_whole.then_some(result)
    }

    /// Returns whether all that it needs is now in the local cache.
    pub fn fetch_baseline(&self, baseline: &Baseline) -> bool {
        let mut files = baseline.packs();
        files.push((&SHARED_RESULTS, baseline.result));
        self.fetch_all(files, LARGEST_BASELINE) && self.fetch_result(&baseline.result).is_some()
    }

    /// Gives up once it has fetched `limit` bytes. Returns whether all are in the local cache.
    fn fetch_all(&self, mut files: Vec<(&SharedKind, Hash)>, limit: usize) -> bool {
        files.retain(|(shared, key)| !self.is_local(shared, key));
        let bytes = AtomicUsize::new(0);
        let fetch = |(shared, key): &(&SharedKind, Hash)| {
            if bytes.load(Relaxed) < limit {
                let length = match self.fetch(shared, key) {
                    Some(Fetched::Before) => 0,
                    Some(Fetched::Now(_, value)) => value.len(),
                    None => limit,
                };
                bytes.fetch_add(length, Relaxed);
            }
        };
        in_parallel(&files, FILES_AT_ONCE, fetch);
        bytes.into_inner() < limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Entry;
    use recut_files::{Expectation, Input};

    #[test]
    fn a_record_out_of_bounds_is_unsound() {
        let is_sound_after = |change: fn(&mut Manifest)| {
            let input = Input {
                path: "./unit.c".into(),
                expected: Expectation::Absent,
            };
            let batch = blake3::hash(b"");
            let entry = Entry::new(batch, Mode::Exact, None);
            let mut manifest = Manifest::default().with_state(&[input], entry);
            change(&mut manifest);
            let sent = recut_store::codec::encode(&UnitRecord { manifest, batch });
            recut_store::codec::decode(&sent).is_ok_and(|it: UnitRecord| it.is_valid())
        };
        assert!(is_sound_after(|_| ()));
        assert!(!is_sound_after(|it| it.states[0].inputs[0] = 1));
        assert!(!is_sound_after(|it| it.states[0].inputs.push(0)));
        assert!(!is_sound_after(|it| it.states[0].entry.mode = Mode::Code));
        assert!(!is_sound_after(|it| it.inputs[0].path = "unit.c".into()));
        assert!(!is_sound_after(
            |it| it.inputs[0].path = "/".repeat(5000).into()
        ));
    }
}
