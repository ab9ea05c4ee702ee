//! Statistics. A request is counted before its launcher can exit, and recounted if that changes.

use std::sync::Arc;

use parking_lot::Mutex;
use recut_protocol::{Outcome, RuntimeDir, Savings, Stats, spill};

use crate::index::{Index, Keyspace};

const STATS: Keyspace = Keyspace {
    name: "stats",
    version: 1,
};

const SAVINGS: Keyspace = Keyspace {
    name: "savings",
    version: 1,
};

pub struct Counters {
    stats: Mutex<Stats>,
    savings: Mutex<Savings>,
    index: Arc<Index>,
    runtime: RuntimeDir,
}

impl Counters {
    pub fn open(index: Arc<Index>, runtime: RuntimeDir) -> Self {
        let stats = Mutex::new(index.get(STATS, b"").unwrap_or_default());
        let counters = Self {
            stats,
            savings: Mutex::new(index.get(SAVINGS, b"").unwrap_or_default()),
            index,
            runtime,
        };
        // Keeps the spill file short where nobody asks for statistics.
        counters.read(false);
        counters
    }

    /// The counts so far, including bypasses that launchers have noted on their own.
    pub fn read(&self, then_zero: bool) -> Stats {
        self.update(|stats| {
            for reason in spill::take(&self.runtime).unwrap_or_default() {
                stats.add_bypass(&reason, 1);
            }
            if then_zero {
                std::mem::take(stats)
            } else {
                stats.clone()
            }
        })
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Stats) -> T) -> T {
        let mut stats = self.stats.lock();
        let returned = change(&mut stats);
        self.index.put(STATS, b"", &*stats);
        returned
    }

    pub fn update_savings<T>(&self, change: impl FnOnce(&mut Savings) -> T) -> T {
        let mut savings = self.savings.lock();
        let returned = change(&mut savings);
        self.index.put(SAVINGS, b"", &*savings);
        returned
    }

    pub fn tally(&self) -> Tally<'_> {
        Tally {
            counters: Some(self),
            counted: None,
        }
    }
}

/// The one count of one request. By default it shows in no counter.
#[derive(Default)]
pub struct Tally<'a> {
    counters: Option<&'a Counters>,
    counted: Option<Outcome>,
}

impl Tally<'_> {
    /// Replaces the earlier count. `None` leaves the counting to the launcher.
    pub fn set(&mut self, outcome: Option<Outcome>) {
        let earlier = std::mem::replace(&mut self.counted, outcome);
        let Some(counters) = self.counters else {
            return;
        };
        counters.update(|stats| {
            earlier
                .into_iter()
                .for_each(|earlier| stats.add(earlier, -1));
            outcome
                .into_iter()
                .for_each(|outcome| stats.add(outcome, 1));
        });
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.counted
    }
}
