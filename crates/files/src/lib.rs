//! The daemon's view of the file system.
//!
//! What is at a path is remembered for as long as inotify or `stat` shows that it has not changed.
//! So checking the thousands of inputs of a unit costs one step for each change, not for each input.

mod allowance;
mod changes;
mod file;
mod input;
mod notifier;
mod observe;
mod paths;
mod seen;
#[cfg(test)]
mod tests;
mod tree;
mod view;
mod watcher;
mod writers;

pub use changes::Changes;
pub use file::{DIGESTS, File};
pub use input::{Expectation, Input, Sameness};
pub use notifier::Notifier;
pub use paths::{join, parent};
pub use seen::{Look, Seen};
pub use view::{Files, Snapshot, View};
pub use watcher::Marker;
