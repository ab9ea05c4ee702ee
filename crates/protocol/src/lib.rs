//! How launchers find their daemon, and what they say to each other.
//!
//! A connection carries one [`Request`]. For a compile, the daemon then leads: it sends a
//! [`Step`], the launcher carries it out and sends a [`Report`], until a step ends the talk.

mod accesses;
mod activity;
mod cause;
mod commands;
mod decision;
pub mod frame;
mod messages;
mod options;
mod outputs;
mod remote;
mod runtime_dir;
mod scripts;
pub mod spill;
mod stats;

pub use accesses::*;
pub use activity::*;
pub use cause::*;
pub use commands::*;
pub use decision::{Build, Decision, Span};
pub use messages::*;
pub use options::Options;
pub use outputs::*;
pub use recut_cmdline::Bypass;
pub use remote::{RemoteCounts, RemoteStatus};
pub use runtime_dir::{RuntimeDir, ahead_folder};
pub use scripts::*;
pub use stats::{LinkCounts, Outcome, Overheads, Savings, Stats};

/// Raise this whenever a message changes. Daemons of different versions run side by side.
pub const VERSION: u32 = 14;

/// The version of the rules by which answers are derived: slice hits, splices, compiles on
/// precompiled includes and device slices. Raise it whenever one turns out wrong. That withdraws
/// all derived answers and proofs, and leaves the results of plain compiles. A launcher never talks
/// to a daemon with other rules.
pub const RULES_VERSION: u16 = 2;

/// Lists the programs that recut has started on the way to a process, each as `device:inode`. A
/// "compiler" may be a script that calls recut again.
pub const ENTERED_VARIABLE: &str = "RECUT_ENTERED";

/// `recut --background PROGRAM NAME ARGS…` is how the daemon starts a launcher of its own. The
/// connection is that launcher's standard output, and its first message is the call.
pub const BACKGROUND_FLAG: &str = "--background";

/// The same for a link. The daemon sends the first message: the call and its [`Overlay`].
pub const BACKGROUND_LINK_FLAG: &str = "--background-link";
