//! There is no daemon for Windows, so all that would lead to one fails. The launcher then runs the
//! plain compiler, and commands print the error.

use std::path::Path;
use std::time::Duration;
use std::{env, io};

pub use uds_windows::{UnixListener as Listener, UnixStream as Stream};

use super::bytes;

/// Bytes that are not Unicode give a path that cannot be opened.
pub fn path(bytes: &[u8]) -> &Path {
    Path::new(str::from_utf8(bytes).unwrap_or("\0"))
}

/// Windows has names for users, not numbers.
pub fn user_id() -> String {
    env::var("USERNAME").unwrap_or_default()
}

/// New files inherit their folder's access list instead.
pub fn set_umask(_mask: u32) {}

pub fn host_name() -> Vec<u8> {
    bytes(&env::var_os("COMPUTERNAME").unwrap_or_default()).to_vec()
}

/// Differs between processes for which one path may mean different files.
pub fn file_system_view() -> Vec<u8> {
    host_name()
}

pub fn ensure_private_folder(_path: &Path) -> io::Result<()> {
    Err(no_daemon())
}

pub fn connect(_socket: &Path, _patience: Duration) -> io::Result<Stream> {
    Err(no_daemon())
}

fn no_daemon() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "recutd does not run on Windows")
}
