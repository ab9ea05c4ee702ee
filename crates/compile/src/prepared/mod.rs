//! What the daemon makes ready for units that are being edited: precompiled includes and parts. The
//! same thread audits patched objects.
//!
//! All of it belongs to this one daemon and ends with it. The next edit makes it again.

mod audit;
mod copies;
mod idle_runner;
mod includes;
mod part_objects;
mod parts;
mod queue;
mod refusal;
mod units;
mod whole;
mod worker;

pub use audit::Audit;
pub use copies::{CopyCompiler, CopyRunner, Ran};
pub use parts::Spliced;
pub use queue::Job;
pub use refusal::refuse;
pub use units::Prepared;
pub use whole::VerifiedIncludes;
pub use worker::start as start_worker;
