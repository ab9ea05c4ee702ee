//! Finding the result for a unit's present inputs.

use std::io;
use std::sync::Arc;

use blake3::Hash;
use parking_lot::Mutex;
use recut_files::{Input, Snapshot, View};
use recut_settings::Mode;
use rustc_hash::FxHashMap;

use crate::cache::Cache;
use crate::manifest::{Entry, MANIFESTS, Manifest};
use crate::migration;
use crate::results::StoredResult;

const MOST_UNITS: usize = 100_000;

/// The manifests of all units, by the unit's key.
pub struct Manifests {
    cache: Arc<Cache>,
    /// For each unit, the entry that answered last. While its inputs are unchanged, a hit reads no
    /// manifest and looks at no input.
    latest: Mutex<FxHashMap<Hash, (Entry, Arc<Snapshot>)>>,
}

impl Manifests {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            cache,
            latest: Mutex::default(),
        }
    }

    fn load(&self, unit: &Hash) -> Manifest {
        self.cache.get(MANIFESTS, unit).unwrap_or_default()
    }

    /// The newest `wanted` entry for the present inputs, with what `open` makes of its result.
    pub fn find<T>(
        &self,
        view: &View,
        unit: &Hash,
        wanted: impl Fn(&Entry) -> bool,
        open: impl Fn(StoredResult) -> Option<T>,
    ) -> Option<(Entry, T)> {
        let open =
            |entry: Entry| Some((entry, open(StoredResult::get(&self.cache, &entry.result)?)?));
        let latest = self.latest.lock().get(unit).cloned();
        let latest = latest.filter(|(entry, inputs)| wanted(entry) && view.still_holds(inputs));
        latest.and_then(|(entry, _)| open(entry)).or_else(|| {
            let (found, inputs) = (self.load(unit).current(view, &wanted))
                .find_map(|(entry, inputs)| Some((open(entry)?, inputs)))?;
            self.remember(unit, found.0, inputs);
            Some(found)
        })
    }

    /// The key of the newest `wanted` result for which every input `will_hold`.
    pub fn find_expected(
        &self,
        unit: &Hash,
        wanted: impl Fn(&Entry) -> bool,
        will_hold: impl Fn(&Input) -> bool,
    ) -> Option<Hash> {
        let manifest = self.load(unit);
        let states = manifest.states.iter();
        states
            .filter(|state| wanted(&state.entry) && manifest.inputs_of(state).all(&will_hold))
            .map(|state| state.entry.result)
            .find(|result| StoredResult::get(&self.cache, result).is_some())
    }

    /// Whether a `wanted` entry is listed for the present inputs.
    pub fn has(&self, view: &View, unit: &Hash, wanted: impl Fn(&Entry) -> bool) -> bool {
        self.load(unit).current(view, wanted).next().is_some()
    }

    pub fn add(&self, unit: &Hash, inputs: &[Input], entry: Entry) -> io::Result<()> {
        // Two writers may race here. The loser's state costs one more compile some day.
        let manifest = self.load(unit).with_state(inputs, entry);
        self.cache.put(MANIFESTS, unit, &manifest)
    }

    /// Answers with `entry` for as long as `inputs` are unchanged.
    pub fn remember(&self, unit: &Hash, entry: Entry, inputs: Snapshot) {
        let mut latest = self.latest.lock();
        if latest.len() >= MOST_UNITS {
            latest.clear();
        }
        latest.insert(*unit, (entry, Arc::new(inputs)));
    }

    /// Never answers this unit with `result` again.
    pub fn withdraw(&self, unit: &Hash, result: &Hash) {
        self.latest.lock().remove(unit);
        migration::withdraw(&self.cache, MANIFESTS, unit);
        let mut manifest = self.load(unit);
        manifest
            .states
            .retain(|state| state.entry.result != *result);
        if let Err(error) = self.cache.put(MANIFESTS, unit, &manifest) {
            tracing::error!("cannot withdraw a wrong result: {error}");
        }
    }

    /// Keeps both from being evicted soon.
    pub fn record_use(&self, unit: &Hash, result: &Hash) {
        StoredResult::touch(&self.cache, result);
        self.cache.touch(MANIFESTS, unit);
    }

    /// The inputs of the unit's latest hit or stored result, which may have changed since.
    pub fn latest_snapshot(&self, unit: &Hash) -> Option<Arc<Snapshot>> {
        Some(Arc::clone(&self.latest.lock().get(unit)?.1))
    }

    /// The inputs of the unit's latest hit or, in a new daemon, of its last stored result.
    pub fn last_inputs(&self, unit: &Hash) -> Vec<Input> {
        let manifest = self.load(unit);
        let latest = self.latest.lock().get(unit).map(|(entry, _)| *entry);
        let used = manifest.states.iter().find(|it| Some(it.entry) == latest);
        let inputs = used
            .or(manifest.states.first())
            .into_iter()
            .flat_map(|state| manifest.inputs_of(state));
        inputs.cloned().collect()
    }

    /// The inputs as they are now, if a result for them is stored.
    pub fn current_inputs(&self, view: &View, unit: &Hash, mode: Mode) -> Option<Snapshot> {
        let manifest = self.load(unit);
        let mut current = manifest.current(view, |entry| entry.satisfies(mode));
        let is_stored = |(entry, _): &(Entry, _)| StoredResult::touch(&self.cache, &entry.result);
        current.find(is_stored).map(|(_, inputs)| inputs)
    }

    pub fn forget_latest(&self) {
        self.latest.lock().clear();
    }

    pub fn remembered_units(&self) -> usize {
        self.latest.lock().len()
    }
}
