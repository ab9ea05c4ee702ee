//! Clocks on Linux.

use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

/// The clock that stamps files.
pub fn file_clock() -> SystemTime {
    let now = clock_gettime(ClockId::RealtimeCoarse);
    SystemTime::UNIX_EPOCH + Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}
