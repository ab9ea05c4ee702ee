//! Paths and operating-system calls. No other crate of recut makes a call that is particular to one
//! system.
//!
//! Each folder is a subject. Its `mod.rs` holds what is the same everywhere, and `unix.rs`,
//! `linux.rs`, `macos.rs` and `windows.rs` hold the rest, under the same names. What only `linux.rs`
//! has is used only by the daemon or by checks for Linux. A port adds the missing files.
//!
//! Calls go through `std` or `rustix`. `libc` is for those that both lack.

mod clock;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod entry;
#[cfg(unix)]
mod errno;
mod file_calls;
mod files;
mod host;
#[cfg(target_os = "linux")]
mod memory;
mod mounts;
mod paths;
mod poll;
#[cfg(target_os = "linux")]
mod priority;
mod process;
#[cfg(target_os = "linux")]
mod process_info;
mod signals;
mod socket;
mod terminal;
mod trace;
#[cfg(target_os = "linux")]
mod watch;

pub use clock::*;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use entry::*;
pub use file_calls::*;
pub use files::*;
pub use host::*;
#[cfg(target_os = "linux")]
pub use memory::*;
pub use mounts::*;
pub use paths::*;
pub use poll::*;
#[cfg(target_os = "linux")]
pub use priority::*;
pub use process::*;
#[cfg(target_os = "linux")]
pub use process_info::*;
pub use signals::*;
pub use socket::*;
pub use terminal::*;
pub use trace::*;
#[cfg(target_os = "linux")]
pub use watch::*;
