//! What each object's last plain compile took.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;
use parking_lot::Mutex;
use recut_files::join;
use recut_store::index::{Index, Keyspace};
use serde::{Deserialize, Serialize};

pub const COSTS: Keyspace = Keyspace {
    name: "costs",
    version: 1,
};
const RECENT_PEAKS: usize = 64;
/// The assumed peak until one has been measured: that of a medium C++ unit.
const DEFAULT_PEAK: u64 = 256 << 20;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cost {
    pub time: Duration,
    pub peak_memory: u64,
}

pub struct Costs {
    index: Arc<Index>,
    recent_peaks: Mutex<VecDeque<u64>>,
}

/// The keys leave out the flags, so that a new option keeps the known costs. The second is the
/// source alone, so a new build folder can use another's.
fn keys(folder: &[u8], source: &[u8], output: &[u8]) -> [BString; 2] {
    let source = join(folder, source);
    let both = [&source, &b"\0"[..], &join(folder, output)].concat();
    [both.into(), source]
}

impl Costs {
    pub fn new(index: Arc<Index>) -> Self {
        Self {
            index,
            recent_peaks: Mutex::default(),
        }
    }

    pub fn of(&self, folder: &[u8], source: &[u8], output: &[u8]) -> Option<Cost> {
        let keys = keys(folder, source, output);
        keys.iter().find_map(|key| self.index.get(COSTS, key))
    }

    pub fn record(&self, folder: &[u8], source: &[u8], output: &[u8], cost: Cost) {
        for key in keys(folder, source, output) {
            self.index.put(COSTS, &key, &cost);
        }
        let mut recent = self.recent_peaks.lock();
        recent.truncate(RECENT_PEAKS - 1);
        recent.push_front(cost.peak_memory);
    }

    /// The expected peak of a unit that was never compiled: the upper quartile of recent compiles.
    pub fn likely_peak(&self) -> u64 {
        let mut recent = Vec::from(self.recent_peaks.lock().clone());
        recent.sort_unstable();
        let upper_quartile = recent.get(recent.len() * 3 / 4);
        upper_quartile.copied().unwrap_or(DEFAULT_PEAK)
    }
}
