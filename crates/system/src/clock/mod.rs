//! Local time, and the clock that gives files their timestamps.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::time::{Duration, SystemTime};

#[cfg(target_os = "linux")]
use linux::file_clock;
#[cfg(target_os = "macos")]
use macos::file_clock;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// A moment such that files written before it have a timestamp no later, and files written after
/// this returns have a later one. Timestamps come from a clock that lags by up to a tick.
pub fn timestamp_boundary() -> SystemTime {
    let boundary = SystemTime::now();
    wait_for_later_timestamps(boundary);
    boundary
}

/// Returns when a file that is written would get a later timestamp than this.
pub fn wait_for_later_timestamps(boundary: SystemTime) {
    // Bounded, as the clock may be set back.
    for _ in 0..200 {
        if file_clock() > boundary {
            break;
        }
        std::thread::sleep(Duration::from_micros(250));
    }
}
