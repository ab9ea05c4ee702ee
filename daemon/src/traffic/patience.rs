//! Whether a flight that a build waits for is getting anywhere.

use std::time::{Duration, Instant};

use recut_protocol::Stage;
use rustc_hash::FxHashMap;

use super::Flight;
use crate::os::Usage;

/// Several ticks of the clock by which processor time is counted.
const WINDOW: Duration = Duration::from_millis(150);
/// A compiler that sleeps this long is stuck, perhaps on a dead mount.
const LONGEST_STALL: Duration = Duration::from_secs(10);

/// By process id of the launcher.
#[derive(Default)]
pub struct Patience(FxHashMap<u32, Sample>);

struct Sample {
    taken: Instant,
    usage: Usage,
    last_progress: Instant,
}

impl Patience {
    /// A background job is given the priority of a build if the system allows that, and is
    /// cancelled if it is not worth waiting for.
    pub(super) fn bears_with(&mut self, flight: &Flight) -> bool {
        flight.errand.iter().for_each(|errand| errand.hurry());
        let take = |last_progress| Sample {
            taken: Instant::now(),
            usage: Usage::of(flight.launcher),
            last_progress,
        };
        let old = self.0.entry(flight.launcher);
        let old = old.or_insert_with(|| take(Instant::now()));
        if old.taken.elapsed() < WINDOW {
            return true;
        }
        let mut new = take(old.last_progress);
        let worked = new.usage.processor_time.abs_diff(old.usage.processor_time);
        // Its own waits are bounded in the same way.
        let is_waiting = matches!(
            *flight.stage.lock(),
            Stage::Joined | Stage::WaitingForMemory
        );
        if is_waiting || !worked.is_zero() {
            new.last_progress = new.taken;
        }
        let is_starved =
            old.usage.is_yielding && new.usage.is_yielding && worked < (new.taken - old.taken) / 2;
        let is_hopeless =
            is_starved || new.usage.is_stopped || new.last_progress.elapsed() > LONGEST_STALL;
        *old = new;
        if is_hopeless {
            tracing::debug!(source = %flight.source, is_starved, "not waiting any longer");
            flight.errand.iter().for_each(|errand| errand.cancel());
        }
        !is_hopeless
    }
}
