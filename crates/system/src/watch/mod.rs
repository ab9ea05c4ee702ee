//! Noticing that a file has changed, or that a process could be changing it.

mod linux;

pub use linux::*;
