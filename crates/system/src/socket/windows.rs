//! Local sockets on Windows.

use std::io;
use std::path::Path;
use std::time::Duration;

pub use uds_windows::{UnixListener as Listener, UnixStream as Stream};

/// Fails until the daemon is ported.
pub fn connect(_socket: &Path, _timeout: Duration) -> io::Result<Stream> {
    let problem = "recutd does not run on Windows";
    Err(io::Error::new(io::ErrorKind::Unsupported, problem))
}

/// Only a daemon starts a launcher with a socket for its output, and Windows has none.
pub fn output_socket() -> Option<Stream> {
    None
}
