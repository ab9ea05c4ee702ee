//! Children that run only when the machine has nothing else to do.

mod linux;

pub use linux::*;
