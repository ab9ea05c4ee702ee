//! How launchers find their daemon, and what they say to each other.
//!
//! A connection carries one [`Request`]. For a compile, the daemon then leads: it sends a
//! [`Step`], the launcher carries it out and sends a [`Report`], until a step ends the talk.

mod decision;
pub mod frame;
mod messages;
pub mod os;
mod runtime_dir;
pub mod spill;
mod stats;

pub use decision::Decision;
pub use messages::*;
pub use runtime_dir::RuntimeDir;
pub use stats::{Outcome, Stats};

/// Raise this whenever a message changes. Daemons of different versions run side by side.
pub const VERSION: u32 = 3;

/// Lists the programs that recut has started on the way to a process, each as `device:inode`. A
/// "compiler" may be a script that calls recut again.
pub const ENTERED_VARIABLE: &str = "RECUT_ENTERED";
