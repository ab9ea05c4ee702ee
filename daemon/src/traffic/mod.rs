//! The requests that are under way, and how they get along: one compile for each unit, and no
//! more compiles than fit in memory.

mod admission;
mod builds;
mod errand;
mod pace;
mod patience;

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use blake3::Hash;
use bstr::BString;
use parking_lot::{Condvar, Mutex, MutexGuard};
use recut_protocol::{Finished, Running, Stage};
use recut_settings::Mode;

use crate::costs::Cost;
use crate::files::{View, Vouch};
use crate::link::Link;
use crate::os::Usage;
pub use admission::{Admission, Room};
pub use builds::{Builds, is_build_tool};
pub use errand::Errand;
pub use pace::Awaited;
pub use patience::Patience;

const TICK: Duration = Duration::from_millis(50);
const MOST_RECENT: usize = 64;

/// A request that no direct hit has answered.
pub struct Flight {
    source: BString,
    unit: Hash,
    mode: Mode,
    launcher: u32,
    errand: Option<Arc<Errand>>,
    cost: Option<Cost>,
    began: Instant,
    stage: Mutex<Stage>,
    /// One that ends without this has lost its launcher.
    is_answered: AtomicBool,
    /// What it is likely to read, as of before it read any.
    pub inputs: OnceLock<Arc<Vouch>>,
    /// The peak that its compile is expected to reach, while that runs.
    reserved: AtomicU64,
    /// Shared by all who wait for it, or for memory.
    usage: Mutex<Option<(Instant, Usage)>>,
}

/// Who asks for what.
pub struct Passenger {
    pub source: BString,
    pub unit: Hash,
    pub mode: Mode,
    pub launcher: u32,
    pub errand: Option<Arc<Errand>>,
    pub cost: Option<Cost>,
}

impl Flight {
    pub fn set_stage(&self, stage: Stage) {
        if std::mem::replace(&mut *self.stage.lock(), stage) != stage {
            tracing::debug!(source = %self.source, ?stage);
        }
    }

    pub fn note_answer(&self) {
        self.is_answered.store(true, SeqCst);
    }

    fn recent_usage(&self) -> (Instant, Usage) {
        let mut usage = self.usage.lock();
        let recent = usage.filter(|(taken, _)| taken.elapsed() < TICK);
        *usage.insert(recent.unwrap_or_else(|| (Instant::now(), Usage::of(self.launcher))))
    }

    fn is_cancelled(&self) -> bool {
        self.errand.as_ref().is_some_and(|it| it.is_cancelled())
    }

    /// Whether no build waits for it.
    fn is_dispensable(&self) -> bool {
        self.errand.as_ref().is_some_and(|it| !it.is_hurried())
    }
}

#[derive(Default)]
pub struct Traffic {
    /// The oldest first.
    flights: Mutex<Vec<Arc<Flight>>>,
    /// A flight has ended, or its compile has.
    changed: Condvar,
    recent: Mutex<VecDeque<Finished>>,
    pub builds: Builds,
}

/// Keeps a flight listed.
pub struct Listing<'a> {
    traffic: &'a Traffic,
    pub flight: Arc<Flight>,
}

impl Traffic {
    pub fn list(&self, passenger: Passenger) -> Listing<'_> {
        let mut flights = self.flights.lock();
        let flight = Arc::new(Flight {
            source: passenger.source,
            unit: passenger.unit,
            mode: passenger.mode,
            launcher: passenger.launcher,
            errand: passenger.errand,
            cost: passenger.cost,
            began: Instant::now(),
            stage: Mutex::new(Stage::Comparing),
            is_answered: AtomicBool::new(false),
            inputs: OnceLock::new(),
            reserved: AtomicU64::new(0),
            usage: Mutex::default(),
        });
        flights.push(Arc::clone(&flight));
        Listing {
            traffic: self,
            flight,
        }
    }

    pub fn note(&self, finished: Finished) {
        let mut recent = self.recent.lock();
        recent.truncate(MOST_RECENT - 1);
        recent.push_front(finished);
    }

    pub fn recent(&self) -> Vec<Finished> {
        self.recent.lock().iter().cloned().collect()
    }

    pub fn running(&self) -> Vec<Running> {
        let describe = |flight: &Arc<Flight>| Running {
            source: flight.source.clone(),
            is_ahead: flight.errand.is_some(),
            stage: *flight.stage.lock(),
            elapsed: flight.began.elapsed(),
            expected_time: flight.cost.map(|cost| cost.time),
            expected_memory: flight.cost.map(|cost| cost.peak_memory),
        };
        self.flights.lock().iter().map(describe).collect()
    }

    pub fn reserved_memory(&self) -> u64 {
        let flights = self.flights.lock();
        flights.iter().map(|it| it.reserved.load(SeqCst)).sum()
    }
}

impl Listing<'_> {
    /// Waits for an older flight that is making the same result, for as long as that is worth it.
    /// Returns whether there was one.
    pub fn join(&self, view: &View, link: &Link) -> io::Result<bool> {
        let own = &self.flight;
        let is_useful = |other: &Flight| {
            !other.is_cancelled() && other.inputs.get().is_none_or(|it| view.has_no_event(it))
        };
        let mut flights = self.traffic.flights.lock();
        let mut older = flights.iter().take_while(|it| !Arc::ptr_eq(it, own));
        let is_leader =
            |it: &&Arc<Flight>| it.unit == own.unit && it.mode.satisfies(own.mode) && is_useful(it);
        let Some(mut leader) = older.find(is_leader).cloned() else {
            return Ok(false);
        };
        own.set_stage(Stage::Joined);
        let mut patience = Patience::default();
        loop {
            let is_listed = flights.iter().any(|it| Arc::ptr_eq(it, &leader));
            if !is_listed && leader.is_answered.load(SeqCst) {
                break;
            }
            let bears = || own.is_dispensable() || patience.bears_with(&leader);
            if !is_listed || !is_useful(&leader) || !MutexGuard::unlocked(&mut flights, bears) {
                // Of those who give up on it, the oldest takes its place.
                let older = flights.iter().take_while(|it| !Arc::ptr_eq(it, own));
                match older.filter(|it| it.began > leader.began).find(is_leader) {
                    Some(next) => leader = Arc::clone(next),
                    None => break,
                }
            } else if flights.iter().any(|it| Arc::ptr_eq(it, &leader)) {
                // A crowd that looked as often would starve the heartbeats.
                let nap = TICK * (1 + flights.len() as u32 / 16);
                self.traffic.changed.wait_for(&mut flights, nap);
            }
            link.go_on_waiting()?;
        }
        own.set_stage(Stage::Comparing);
        Ok(true)
    }

    /// For a wait on work that another launcher does. Returns whether that is getting anywhere.
    pub fn bears_with(&self, launcher: u32, patience: &mut Patience) -> bool {
        self.flight.set_stage(Stage::Joined);
        let flights = self.traffic.flights.lock().clone();
        let other = flights.iter().find(|it| it.launcher == launcher);
        self.flight.is_dispensable() || other.is_none_or(|other| patience.bears_with(other))
    }
}

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        let mut flights = self.traffic.flights.lock();
        flights.retain(|flight| !Arc::ptr_eq(flight, &self.flight));
        self.traffic.changed.notify_all();
    }
}
