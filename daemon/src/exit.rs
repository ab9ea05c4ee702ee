//! Ending the daemon's process.

use std::fs;

use recut_protocol::RuntimeDir;
use recut_system as os;

/// Ends the process. All state is already in files, and launchers finish on their own.
pub fn exit(runtime: &RuntimeDir, why: &str) -> ! {
    tracing::info!("exiting: {why}");
    let _ = fs::remove_file(runtime.socket());
    os::exit_now()
}
