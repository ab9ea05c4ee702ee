//! The operating-system calls that the launcher and the daemon share.

#[cfg(target_os = "linux")]
mod daemon;
#[cfg(unix)]
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

mod file_mode;

use std::ffi::OsStr;

pub use file_mode::{create_output, has_execute_bit};

#[cfg(target_os = "linux")]
pub use daemon::*;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

pub fn bytes(text: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    text.as_ref().as_encoded_bytes()
}
