//! All that the daemon stores: results, the manifests that lead to them, baselines and counters,
//! locally and on remotes. Nothing here knows how a result was made.

pub mod baselines;
mod cache;
mod contents;
mod costs;
mod counters;
mod decisions;
mod lookup;
mod manifest;
pub mod migration;
mod origins;
pub mod portable;
pub mod remote;
mod results;
pub mod rules;
mod shared;

use std::path::Path;
use std::sync::Arc;

use recut_protocol::RuntimeDir;
use recut_store::index::Index;

pub use cache::{Cache, LINK_OUTPUTS, USAGE};
pub use contents::{CHUNKS, Contents, StoredContents};
pub use costs::{COSTS, Cost, Costs};
pub use counters::{
    Counters, DETAILS, LINK_COUNTS, OVERHEADS, RequestCount, SAVINGS, STATS, Tally,
};
pub use decisions::{BUILDS, BuildHeader, BuildTool, Decisions, LAST_DECISIONS};
pub use lookup::Manifests;
pub use manifest::{Entry, MANIFESTS, Manifest, PORTABLE_MANIFESTS, scope, scope_on};
pub use origins::{ORIGINS, Origin, PrecompiledFiles, PrecompiledInput, mtimes};
pub use results::{RESULTS, ResultDetails, StoredResult};
pub use shared::SharedKind;

/// The records of one cache folder.
pub struct Records {
    pub index: Arc<Index>,
    pub cache: Arc<Cache>,
    pub manifests: Manifests,
    pub remotes: remote::Remotes,
    pub costs: Costs,
    pub decisions: Decisions,
    pub counters: Counters,
}

impl Records {
    /// Cannot fail: a folder that cannot be used holds nothing.
    pub fn open(cache_folder: &Path, runtime: &RuntimeDir, index: Arc<Index>) -> Self {
        let cache = Arc::new(Cache::open(cache_folder, Arc::clone(&index)));
        Self {
            manifests: Manifests::new(Arc::clone(&cache)),
            remotes: remote::Remotes::new(Arc::clone(&cache), Arc::clone(&index)),
            costs: Costs::new(Arc::clone(&index)),
            decisions: Decisions::new(Arc::clone(&index)),
            counters: Counters::open(Arc::clone(&index), runtime.clone()),
            cache,
            index,
        }
    }
}
