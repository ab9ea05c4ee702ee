//! Letting a compile start only when its last peak fits beside those that run.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use recut_protocol::Stage;
use recut_settings::MemoryLimit;

use super::{Flight, Listing, Patience, Traffic};
use crate::link::Link;
use crate::os;

/// A compile that ends wakes those that wait. This is for memory that others free.
const RECHECK: Duration = Duration::from_millis(250);

/// What a compile has to fit in.
#[derive(Clone, Copy)]
pub struct Room {
    /// For all compiles.
    pub limit: MemoryLimit,
    /// For those that no build waits for. Zero means half of what is available.
    pub background: u64,
}

/// Holds a compile's share until it is dropped.
pub struct Admission<'a> {
    traffic: &'a Traffic,
    flight: Arc<Flight>,
}

/// The compiles that run.
#[derive(Default)]
struct Load {
    count: usize,
    reserved: u64,
    reserved_in_background: u64,
}

impl<'a> Listing<'a> {
    /// Fails for a background compile that could never fit.
    pub fn admit(
        &self,
        need: impl Fn() -> u64,
        room: Room,
        link: &Link,
    ) -> io::Result<Admission<'a>> {
        let own = &self.flight;
        let mut patience = Patience::default();
        let mut flights = self.traffic.flights.lock();
        loop {
            let need = need().max(1);
            let running: Vec<_> = flights
                .iter()
                .filter(|it| it.reserved.load(SeqCst) > 0 && !it.is_cancelled())
                .cloned()
                .collect();
            if fits(own, need, room, &running) {
                own.reserved.store(need, SeqCst);
                own.set_stage(Stage::Compiling);
                return Ok(Admission {
                    traffic: self.traffic,
                    flight: Arc::clone(own),
                });
            }
            own.set_stage(Stage::WaitingForMemory);
            if own.is_dispensable() {
                if running.is_empty() {
                    return Err(io::ErrorKind::OutOfMemory.into());
                }
            } else if let Some(youngest) = running.iter().rfind(|it| it.is_dispensable()) {
                youngest.errand.iter().for_each(|errand| errand.cancel());
                continue;
            } else {
                for errand in running.iter().filter(|it| it.errand.is_some()) {
                    patience.bears_with(errand);
                }
            }
            self.traffic.changed.wait_for(&mut flights, RECHECK);
            link.go_on_waiting()?;
        }
    }
}

fn fits(own: &Flight, need: u64, room: Room, running: &[Arc<Flight>]) -> bool {
    let is_background = own.is_dispensable();
    if !is_background && (running.is_empty() || room.limit == MemoryLimit::Off) {
        return true;
    }
    // A tenth is left for linkers, preprocessors and units that have grown.
    let available = os::available_memory(own.launcher) / 10 * 9;
    let fits_beside = |load: &Load, resident: u64| {
        let whole = available.saturating_add(resident);
        let limit = match room.limit {
            MemoryLimit::AtMost(limit) => limit.min(whole),
            MemoryLimit::Available | MemoryLimit::Off => whole,
        };
        let background = match room.background {
            0 => whole / 2,
            limit => limit,
        };
        load.reserved + need <= limit
            && (!is_background || load.reserved_in_background + need <= background)
    };
    let mut load = Load::default();
    running.iter().for_each(|flight| load.add(flight));
    if fits_beside(&load, 0) {
        return true;
    }
    // What the compiles have taken so far is no longer available, and must not count twice. A
    // stopped build would never give way, so what it holds is simply gone.
    let (mut load, mut resident) = (Load::default(), 0);
    for flight in running {
        let (_, usage) = flight.recent_usage();
        if !usage.is_stopped {
            load.add(flight);
            resident += usage.resident_bytes.min(flight.reserved.load(SeqCst));
        }
    }
    fits_beside(&load, resident) || load.count == 0 && !is_background
}

impl Load {
    fn add(&mut self, flight: &Flight) {
        let reserved = flight.reserved.load(SeqCst);
        self.count += 1;
        self.reserved += reserved;
        self.reserved_in_background += reserved * u64::from(flight.is_dispensable());
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        let Self { traffic, flight } = self;
        let _flights = traffic.flights.lock();
        flight.reserved.store(0, SeqCst);
        traffic.changed.notify_all();
    }
}
