//! What leads to a unit's results on a server: its manifest, and its baselines.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use blake3::Hash;
use recut_remote::Purpose;
use recut_settings::Mode;
use recut_store::Kind;
use serde::{Deserialize, Serialize};

use super::storage::Record;
use super::{Fetched, Freight, Remote, in_parallel};
use crate::direct::RESULT_FREIGHT;
use crate::manifest::{MOST_STATES, Manifest};
use crate::rules;
use crate::slices::{Baseline, History};

const MOST_INPUTS: usize = 200_000;
pub(super) const LONGEST_PATH: usize = 4096;
const PACKS_AT_ONCE: usize = 16;
const LARGEST_BASELINE: usize = 256 << 20;

/// Under a unit's portable key if its result serves any checkout, or else under its own.
#[derive(Serialize, Deserialize)]
pub struct UnitRecord {
    pub manifest: Manifest,
    /// The last that it was uploaded in.
    pub batch: Hash,
}

impl Record for UnitRecord {
    const KIND: Kind = Kind {
        name: "remote-units",
        version: 2,
    };

    fn is_sound(&self) -> bool {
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

impl Record for History {
    const KIND: Kind = Kind {
        name: "remote-baselines",
        version: 1,
    };

    fn is_sound(&self) -> bool {
        self.is_within(MOST_INPUTS)
    }
}

impl Remote {
    /// The first answer that `try_record` finds under one of `keys`. What was prefetched may be out
    /// of date, so if that has none the server is asked.
    pub fn find<T>(
        self: &Arc<Self>,
        keys: &[Hash],
        mut try_record: impl FnMut(&Hash, &UnitRecord) -> Option<T>,
    ) -> Option<T> {
        let at_hand = |key| try_record(key, &self.take_prefetched(key)?);
        keys.iter().find_map(at_hand).or_else(|| {
            let records = in_parallel(keys, keys.len(), |key| self.record(key, Purpose::Needed));
            let mut records = keys.iter().zip(records);
            records.find_map(|(key, record)| try_record(key, &record.ok()??))
        })
    }

    /// One for each key.
    pub fn histories(&self, keys: &[Hash]) -> Vec<Option<History>> {
        let read = |key: &Hash| self.record(&rules::key(key), Purpose::Needed).ok()?;
        let keys = if self.setting.has_slices() { keys } else { &[] };
        in_parallel(keys, keys.len(), read)
    }

    /// Returns whether all that it needs is now in the local cache.
    pub fn fetch_baseline(&self, baseline: &Baseline) -> bool {
        let cache = &self.daemon.cache;
        let mut files = baseline.packs();
        files.push((&RESULT_FREIGHT, baseline.result));
        files.retain(|(freight, key)| !cache.touch(freight.kinds[0], key));
        let bytes = AtomicUsize::new(0);
        let fetch = |(freight, key): &(&Freight, Hash)| {
            if bytes.load(Relaxed) < LARGEST_BASELINE {
                let length = match self.fetch(freight, key) {
                    Some(Fetched::Before) => 0,
                    Some(Fetched::Now(_, value)) => value.len(),
                    None => LARGEST_BASELINE,
                };
                bytes.fetch_add(length, Relaxed);
            }
        };
        in_parallel(&files, PACKS_AT_ONCE, fetch);
        bytes.into_inner() < LARGEST_BASELINE
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::{Expectation, Input};
    use crate::manifest::Entry;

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
            recut_store::codec::decode(&sent).is_ok_and(|it: UnitRecord| it.is_sound())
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
