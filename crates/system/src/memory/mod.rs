//! How much more memory a process may take before something is killed or swapped.

mod linux;

pub use linux::*;
