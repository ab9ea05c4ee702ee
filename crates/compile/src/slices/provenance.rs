//! Which inputs and search path produced a baseline. Excerpts need that, and the
//! baseline cannot tell, as it serves any `-D` and `-I`.

use blake3::Hash;
use recut_cmdline::SearchPath;
use recut_files::Input;
use recut_records::baselines::{Baseline, MOST_BASELINES};
use recut_records::rules;
use recut_store::codec;
use recut_store::index::{Index, Keyspace};
use serde::{Deserialize, Serialize};

pub const PROVENANCES: Keyspace = Keyspace {
    name: "provenances",
    version: 1,
};

/// Stored only for preprocessor runs that gave no diagnostic.
#[derive(Serialize, Deserialize)]
pub struct Provenance {
    baseline: Hash,
    inputs: Hash,
    pub search_path: SearchPath,
}

impl Provenance {
    pub fn new(baseline: &Baseline, inputs: &[Input], search_path: SearchPath) -> Self {
        Self {
            baseline: codec::digest(baseline),
            inputs: codec::digest(&inputs),
            search_path,
        }
    }

    pub fn load(index: &Index, unit: &Hash, baseline: &Baseline) -> Option<Self> {
        let baseline = codec::digest(baseline);
        Self::all_of(index, unit).find(|it| it.baseline == baseline)
    }

    pub fn save(self, index: &Index, unit: &Hash) {
        let older = Self::all_of(index, unit).filter(|it| it.baseline != self.baseline);
        let older: Vec<_> = older.collect();
        for (key, provenance) in keys(unit).zip([self].iter().chain(&older)) {
            index.put(PROVENANCES, key.as_bytes(), provenance);
        }
    }

    fn all_of(index: &Index, unit: &Hash) -> impl Iterator<Item = Self> {
        keys(unit).map_while(|key| index.get(PROVENANCES, key.as_bytes()))
    }

    pub fn had(&self, inputs: &[Input]) -> bool {
        codec::digest(&inputs) == self.inputs
    }
}

/// One for each baseline that a unit can have, the newest first.
fn keys(unit: &Hash) -> impl Iterator<Item = Hash> {
    (0..MOST_BASELINES).map(move |age| rules::key(&codec::digest(&(unit, age))))
}
