//! Whether a request that a build waits for is making progress.

use std::time::{Duration, Instant};

use recut_protocol::Stage;
use rustc_hash::FxHashMap;

use crate::active_request::ActiveRequest;
use crate::cpu_meter::{CpuMeter, Interval};

/// A command that sleeps this long is stuck, perhaps on a dead mount.
const LONGEST_STALL: Duration = Duration::from_secs(10);

/// By process id of the launcher: its meter, and when it last made progress.
#[derive(Default)]
pub struct ProgressCheck(FxHashMap<u32, (CpuMeter, Instant)>);

impl ProgressCheck {
    /// A background job is given the priority of a build if the system allows that, and is
    /// cancelled if it is not worth waiting for.
    pub(crate) fn is_worth_waiting_for(&mut self, request: &ActiveRequest) -> bool {
        request.process.iter().for_each(|process| process.promote());
        let first_sample = || {
            (
                CpuMeter::from_sample(request.recent_usage()),
                Instant::now(),
            )
        };
        let (meter, last_progress) = self.0.entry(request.launcher).or_insert_with(first_sample);
        let Some(Interval {
            worked, is_starved, ..
        }) = meter.interval(|| request.recent_usage())
        else {
            return true;
        };
        // A request that is itself waiting counts as progressing, since its wait is checked in the
        // same way.
        let stage = *request.stage.lock();
        if matches!(stage, Stage::Joined | Stage::WaitingForMemory) || !worked.is_zero() {
            *last_progress = Instant::now();
        }
        let why = match () {
            _ if is_starved => "starved",
            _ if meter.usage.is_stopped => "stopped",
            _ if last_progress.elapsed() > LONGEST_STALL => "stuck",
            _ => return true,
        };
        tracing::info!(source = %request.source, "not waiting for a compile that is {why}");
        request.process.iter().for_each(|process| process.cancel());
        false
    }
}
