//! Compiling changed units, and linking them, before a build asks for them.
//!
//! Nothing here decides what a build gets. A job is an ordinary request by a launcher of the
//! daemon's own, and what it stores is found or not like any other result.

mod approval;
mod build_folders;
mod commands;
mod database;
mod dispatch;
mod entries;
mod generated;
mod generator;
mod git;
mod job;
mod learning;
mod link_pass;
mod policy;
mod records;
mod reftable;
mod saved_command;
mod saved_links;
mod scan;
mod schedule;
mod state;
mod status;
mod tree;
mod units;
mod watch;

pub use entries::WatchedDatabase;
pub use records::Record;
pub use saved_links::SavedLink;
pub use state::Ahead;
pub use tree::GeneratorRun;
pub use units::SavedUnit;
