//! Letting a compile start only when its last peak fits beside those that run.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use recut_protocol::Stage;
use recut_settings::MemoryLimit;
use recut_system as os;

use crate::active::ActiveRequests;
use crate::active_request::ActiveRequest;
use crate::connection::Connection;
use crate::progress::ProgressCheck;

/// A compile that ends wakes the waiting ones. This period catches memory that other programs free.
const RECHECK: Duration = Duration::from_millis(250);

/// The memory that running compiles may take together.
#[derive(Clone, Copy)]
pub struct MemoryLimits {
    /// For all compiles.
    pub all: MemoryLimit,
    /// For those that no build waits for. Zero means half of what is available.
    pub background: u64,
}

/// Keeps a compile's memory reserved until it is dropped.
pub struct Admission<'a> {
    active: &'a ActiveRequests,
    request: Arc<ActiveRequest>,
}

/// The compiles that run.
#[derive(Default)]
struct Load {
    count: usize,
    reserved: u64,
    reserved_in_background: u64,
}

/// Waits until `need` bytes fit, and reserves them. Fails for a background compile that could never
/// fit.
pub fn admit<'a>(
    all: &'a ActiveRequests,
    own: &Arc<ActiveRequest>,
    need: impl Fn() -> u64,
    limits: MemoryLimits,
    connection: &Connection,
) -> io::Result<Admission<'a>> {
    let mut progress = ProgressCheck::default();
    let mut requests = all.requests.lock();
    loop {
        let need = need().max(1);
        let running: Vec<_> = requests
            .iter()
            .filter(|it| it.reserved.load(SeqCst) > 0 && !it.is_cancelled())
            .cloned()
            .collect();
        if fits(own, need, limits, &running) {
            own.reserved.store(need, SeqCst);
            own.set_stage(Stage::Compiling);
            return Ok(Admission {
                active: all,
                request: Arc::clone(own),
            });
        }
        own.set_stage(Stage::WaitingForMemory);
        if own.is_unawaited() {
            if running.is_empty() {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
        } else if let Some(youngest) = running.iter().rfind(|it| it.is_unawaited()) {
            youngest.process.iter().for_each(|process| process.cancel());
            continue;
        } else {
            // This promotes them, or cancels one that is stuck.
            for other in running.iter().filter(|it| it.process.is_some()) {
                progress.is_worth_waiting_for(other);
            }
        }
        all.changed.wait_for(&mut requests, RECHECK);
        connection.check_still_connected()?;
    }
}

fn fits(
    own: &ActiveRequest,
    need: u64,
    limits: MemoryLimits,
    running: &[Arc<ActiveRequest>],
) -> bool {
    let is_background = own.is_unawaited();
    if !is_background && (running.is_empty() || limits.all == MemoryLimit::Off) {
        return true;
    }
    // A tenth is left for side runs, for commands that bypass recut, and for units that have grown.
    let available = os::available_memory(own.launcher) / 10 * 9;
    let fits_beside = |load: &Load, resident: u64| {
        let whole = available.saturating_add(resident);
        let limit = match limits.all {
            MemoryLimit::AtMost(limit) => limit.min(whole),
            MemoryLimit::Available | MemoryLimit::Off => whole,
        };
        let background = match limits.background {
            0 => whole / 2,
            limit => limit,
        };
        load.reserved + need <= limit
            && (!is_background || load.reserved_in_background + need <= background)
    };
    let mut load = Load::default();
    running.iter().for_each(|request| load.add(request));
    if fits_beside(&load, 0) {
        return true;
    }
    // Memory that running compiles already use is both reserved and missing from what is available,
    // so add it back. A stopped build frees nothing, so its memory just counts as unavailable.
    let (mut load, mut resident) = (Load::default(), 0);
    for request in running {
        let (_, usage) = request.recent_usage();
        if !usage.is_stopped {
            load.add(request);
            resident += usage.resident_bytes.min(request.reserved.load(SeqCst));
        }
    }
    fits_beside(&load, resident) || load.count == 0 && !is_background
}

impl Load {
    fn add(&mut self, request: &ActiveRequest) {
        let reserved = request.reserved.load(SeqCst);
        self.count += 1;
        self.reserved += reserved;
        self.reserved_in_background += reserved * u64::from(request.is_unawaited());
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        let Self { active, request } = self;
        let _requests = active.requests.lock();
        request.reserved.store(0, SeqCst);
        active.changed.notify_all();
    }
}
