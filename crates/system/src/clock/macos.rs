//! Clocks on macOS.

use std::time::SystemTime;

/// The clock that stamps files.
pub fn file_clock() -> SystemTime {
    SystemTime::now()
}
