//! Statistics. A request is counted before its launcher can exit, and recounted if that changes.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use recut_protocol::spill::{self, Note};
use recut_protocol::{
    Details, Dialect, LinkCounts, Options, Outcome, Overheads, RuntimeDir, Savings, Stats,
};
use recut_store::index::{Index, Keyspace};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const STATS: Keyspace = Keyspace {
    name: "stats",
    version: 1,
};

pub const SAVINGS: Keyspace = Keyspace {
    name: "savings",
    version: 1,
};

pub const DETAILS: Keyspace = Keyspace {
    name: "details",
    version: 2,
};

pub const LINK_COUNTS: Keyspace = Keyspace {
    name: "link-counts",
    version: 1,
};

pub const OVERHEADS: Keyspace = Keyspace {
    name: "overheads",
    version: 1,
};

/// A value that is written to the index with its next flush.
pub struct Tally<T> {
    value: Mutex<T>,
    keyspace: Keyspace,
    index: Arc<Index>,
}

impl<T: Copy + Default + Serialize + DeserializeOwned> Tally<T> {
    fn open(index: &Arc<Index>, keyspace: Keyspace) -> Self {
        Self {
            value: Mutex::new(index.get(keyspace, b"").unwrap_or_default()),
            keyspace,
            index: Arc::clone(index),
        }
    }

    pub fn update(&self, change: impl FnOnce(&mut T)) {
        let mut value = self.value.lock();
        change(&mut value);
        self.index.put_later(self.keyspace, b"", &*value);
    }

    pub fn read(&self, then_zero: bool) -> T {
        let mut read = *self.value.lock();
        if then_zero {
            self.update(|value| read = std::mem::take(value));
        }
        read
    }
}

pub struct Counters {
    pub savings: Tally<Savings>,
    pub overheads: Tally<Overheads>,
    pub links: Tally<LinkCounts>,
    stats: Mutex<Stats>,
    details: Mutex<Details>,
    index: Arc<Index>,
    runtime: RuntimeDir,
}

impl Counters {
    pub fn open(index: Arc<Index>, runtime: RuntimeDir) -> Self {
        let stats = Mutex::new(index.get(STATS, b"").unwrap_or_default());
        let counters = Self {
            stats,
            savings: Tally::open(&index, SAVINGS),
            overheads: Tally::open(&index, OVERHEADS),
            links: Tally::open(&index, LINK_COUNTS),
            details: Mutex::new(index.get(DETAILS, b"").unwrap_or_default()),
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
            for note in spill::take(&self.runtime).unwrap_or_default() {
                let mut details = self.details.lock();
                details.updated = Some(SystemTime::now());
                match note {
                    Note::Bypass(reason) => stats.add_bypass(&reason, 1),
                    Note::Failure(dialect) => {
                        let score = details.dialects.entry(dialect).or_default();
                        score.misses = score.misses.saturating_sub(1);
                    }
                    Note::Refinement(own, finer) => {
                        *details.refinements.entry((own, finer)).or_default() += 1;
                    }
                }
            }
            self.update_details(|details| {
                if then_zero {
                    *details = Details::default();
                    details.zeroed = Some(SystemTime::now());
                }
            });
            if then_zero {
                std::mem::take(stats)
            } else {
                stats.clone()
            }
        })
    }

    pub fn details(&self, more_write_time: Duration) -> Details {
        self.update_details(|details| {
            details.write_time += more_write_time;
            details.clone()
        })
    }

    fn update_details<T>(&self, change: impl FnOnce(&mut Details) -> T) -> T {
        let mut details = self.details.lock();
        let returned = change(&mut details);
        self.index.put_later(DETAILS, b"", &*details);
        returned
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Stats) -> T) -> T {
        let mut stats = self.stats.lock();
        let returned = change(&mut stats);
        self.index.put(STATS, b"", &*stats);
        returned
    }

    /// A link has no `dialect`.
    pub fn count_request(&self, dialect: Option<Dialect>, options: Options) -> RequestCount<'_> {
        RequestCount {
            counters: options.stats.then_some(self),
            counted: None,
            request: dialect.map(|dialect| Request {
                dialect,
                options,
                timed_until: Instant::now(),
            }),
        }
    }
}

/// The one count of a request, which may be changed while the request lasts. The default value
/// counts nowhere.
#[derive(Default)]
pub struct RequestCount<'a> {
    counters: Option<&'a Counters>,
    counted: Option<Outcome>,
    /// `None` for a link.
    request: Option<Request>,
}

/// What [`Details`] needs to know about a request.
struct Request {
    dialect: Dialect,
    options: Options,
    timed_until: Instant,
}

impl RequestCount<'_> {
    /// Replaces the earlier count. `None` leaves the counting to the launcher.
    pub fn set(&mut self, outcome: Option<Outcome>) {
        let earlier = std::mem::replace(&mut self.counted, outcome);
        let Some(counters) = self.counters else {
            return;
        };
        let changes = [(earlier, -1), (outcome, 1)];
        let changes = changes.map(|(outcome, change)| outcome.zip(Some(change)));
        counters.update(|stats| {
            for (outcome, change) in changes.into_iter().flatten() {
                match is_hit(outcome).filter(|_| self.request.is_none()) {
                    Some(is_hit) => counters.links.update(|links| links.add(is_hit, change)),
                    None => stats.add(outcome, change),
                }
            }
        });
        if let Some(request) = &mut self.request {
            counters.update_details(|details| {
                details.updated = Some(SystemTime::now());
                for (outcome, change) in changes.into_iter().flatten() {
                    request.add(details, outcome, change);
                }
                request.add_time(details, outcome);
            });
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.counted
    }
}

impl Request {
    fn add(&self, details: &mut Details, outcome: Outcome, change: i64) {
        let Some(is_hit) = is_hit(outcome) else {
            return;
        };
        let add = |counter: &mut u64| *counter = counter.saturating_add_signed(change);
        let score = details.dialects.entry(self.dialect.clone()).or_default();
        add(if is_hit {
            &mut score.hits
        } else {
            &mut score.misses
        });
        if !self.options.direct {
            add(&mut details.indirect);
            if outcome == Outcome::Direct {
                add(&mut details.direct_all_the_same);
            }
        }
        if self.options.read_only && !is_hit {
            add(&mut details.read_only);
        }
    }

    fn add_time(&mut self, details: &mut Details, outcome: Option<Outcome>) {
        let passed = std::mem::replace(&mut self.timed_until, Instant::now()).elapsed();
        match outcome.and_then(is_hit) {
            Some(true) => details.hit_time += passed,
            Some(false) => details.miss_time += passed,
            None => {}
        }
    }
}

impl Drop for RequestCount<'_> {
    /// A compile is counted before it runs. Its time is stored with the next change.
    fn drop(&mut self) {
        if let (Some(counters), Some(request)) = (self.counters, &mut self.request) {
            request.add_time(&mut counters.details.lock(), self.counted);
        }
    }
}

/// `None` for a bypass.
fn is_hit(outcome: Outcome) -> Option<bool> {
    match outcome {
        Outcome::Bypassed(_) => None,
        other => Some(matches!(other, Outcome::Direct | Outcome::Slice)),
    }
}
