//! How much of a processor a process and its descendants get.

use std::process::Child;
use std::time::{Duration, Instant};

use recut_system::{self as os, Usage};

/// Several ticks of the clock by which processor time is counted.
const WINDOW: Duration = Duration::from_millis(150);

pub struct CpuMeter {
    taken: Instant,
    pub usage: Usage,
}

/// The processor use between two samples.
pub struct Interval {
    pub time: Duration,
    pub worked: Duration,
    /// It wanted to run, and gave way to others for most of the time.
    pub is_starved: bool,
}

impl CpuMeter {
    pub fn from_sample((taken, usage): (Instant, Usage)) -> Self {
        Self { taken, usage }
    }

    /// Takes a new sample. `None` if the last one is too recent to tell.
    pub fn interval(&mut self, look: impl FnOnce() -> (Instant, Usage)) -> Option<Interval> {
        if self.taken.elapsed() < WINDOW {
            return None;
        }
        let old = std::mem::replace(self, Self::from_sample(look()));
        let time = self.taken - old.taken;
        let worked = self.usage.processor_time.abs_diff(old.usage.processor_time);
        let is_starved = old.usage.is_yielding && self.usage.is_yielding && worked < time / 2;
        Some(Interval {
            time,
            worked,
            is_starved,
        })
    }
}

/// Tells whether a background process gets too little processor time while `recut wait` waits for
/// it.
pub struct StarvationCheck {
    meter: CpuMeter,
    lost: Duration,
}

fn sample(child: &Child) -> (Instant, Usage) {
    (Instant::now(), Usage::of(child.id()))
}

impl StarvationCheck {
    pub fn new(child: &Child) -> Self {
        Self {
            meter: CpuMeter::from_sample(sample(child)),
            lost: Duration::ZERO,
        }
    }

    /// Raises the priority of a process that has starved since the last sample, and returns whether
    /// it did.
    pub fn raise_if_starved(&mut self, child: &Child) -> bool {
        let Some(interval) = self
            .meter
            .interval(|| sample(child))
            .filter(|interval| interval.is_starved)
        else {
            return false;
        };
        os::raise_priority(child);
        self.lost += interval.time - interval.worked;
        true
    }

    /// It has lost more time than starting again would.
    pub fn is_worth_restarting(&self) -> bool {
        self.lost > self.meter.usage.processor_time
    }
}
