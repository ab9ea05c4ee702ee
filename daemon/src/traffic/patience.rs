//! Whether a flight that a build waits for is getting anywhere.

use std::time::{Duration, Instant};

use recut_protocol::Stage;
use rustc_hash::FxHashMap;

use super::Flight;
use super::pace::{Pace, Stride};

/// A compiler that sleeps this long is stuck, perhaps on a dead mount.
const LONGEST_STALL: Duration = Duration::from_secs(10);

/// By process id of the launcher: its pace, and when it last made progress.
#[derive(Default)]
pub struct Patience(FxHashMap<u32, (Pace, Instant)>);

impl Patience {
    /// A background job is given the priority of a build if the system allows that, and is
    /// cancelled if it is not worth waiting for.
    pub(super) fn bears_with(&mut self, flight: &Flight) -> bool {
        flight.errand.iter().for_each(|errand| errand.hurry());
        let first_look = || (Pace::from_look(flight.recent_usage()), Instant::now());
        let (pace, last_progress) = self.0.entry(flight.launcher).or_insert_with(first_look);
        let Some(Stride {
            worked, is_starved, ..
        }) = pace.stride(|| flight.recent_usage())
        else {
            return true;
        };
        // Its own waits are bounded in the same way.
        let stage = *flight.stage.lock();
        if matches!(stage, Stage::Joined | Stage::WaitingForMemory) || !worked.is_zero() {
            *last_progress = Instant::now();
        }
        let why = match () {
            _ if is_starved => "starved",
            _ if pace.usage.is_stopped => "stopped",
            _ if last_progress.elapsed() > LONGEST_STALL => "stuck",
            _ => return true,
        };
        tracing::info!(source = %flight.source, "not waiting for a compile that is {why}");
        flight.errand.iter().for_each(|errand| errand.cancel());
        false
    }
}
