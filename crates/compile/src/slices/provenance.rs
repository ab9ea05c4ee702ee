//! Which inputs and search path produced a unit's newest baseline. Excerpts need that, and the
//! baseline cannot tell, as it serves any `-D` and `-I`.

use blake3::Hash;
use recut_cmdline::SearchPath;
use recut_files::Input;
use recut_records::baselines::{Baseline, History};
use recut_records::rules;
use recut_store::codec;
use recut_store::index::{Index, Keyspace};
use serde::{Deserialize, Serialize};

/// By the unit's key.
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

    pub fn load(index: &Index, unit: &Hash) -> Option<Self> {
        index.get(PROVENANCES, rules::key(unit).as_bytes())
    }

    pub fn save(&self, index: &Index, unit: &Hash) {
        index.put(PROVENANCES, rules::key(unit).as_bytes(), self);
    }

    pub fn baseline<'a>(&self, history: &'a History) -> Option<&'a Baseline> {
        history.iter().find(|it| codec::digest(it) == self.baseline)
    }

    pub fn had(&self, inputs: &[Input]) -> bool {
        codec::digest(&inputs) == self.inputs
    }
}
