//! What all compile requests share.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use blake3::Hash;
use parking_lot::Mutex;
use recut_engine::Engine;
use recut_inputs::{FactsCache, Toolchains};
use rustc_hash::FxHashSet;

use crate::prepared::{self, Prepared};
use crate::shared_patches::SharedPatches;
use crate::slices::Slices;

pub struct Compilers {
    pub prepared: Prepared,
    pub(crate) facts: FactsCache,
    pub(crate) toolchains: Toolchains,
    pub(crate) slices: Slices,
    /// Held while an edited unit is compiled here in spite of a `prefix_command`.
    pub(crate) local_edit: Mutex<()>,
    /// How many patched objects this daemon has stored.
    pub(crate) patches: AtomicU64,
    pub(crate) shared_patches: SharedPatches,
    /// Edits add up in a patch, so these units get a fresh base at their next edit.
    pub(crate) slowly_patched: Mutex<FxHashSet<Hash>>,
}

impl Compilers {
    pub fn new(engine: &Engine, cache_folder: &Path) -> Self {
        let index = &engine.records.index;
        Self {
            prepared: Prepared::new(cache_folder, &engine.runtime),
            facts: FactsCache::new(Arc::clone(index)),
            toolchains: Toolchains::default(),
            slices: Slices::new(Arc::clone(index)),
            local_edit: Mutex::default(),
            patches: AtomicU64::new(0),
            shared_patches: SharedPatches::default(),
            slowly_patched: Mutex::default(),
        }
    }

    /// Frees what has been kept only to make the next request quicker.
    pub fn release_memory(&self) {
        self.facts.clear();
        self.slices.forget_outlines();
        self.slices.excerpts.clear();
        self.shared_patches.clear();
    }

    /// Starts the thread that prepares edited units.
    pub fn start_preparing(&'static self, engine: &'static Engine) {
        prepared::start_worker(engine, &self.prepared);
    }
}
