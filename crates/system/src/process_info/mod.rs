//! Looking at other processes: their names, parents and use of the machine.

mod linux;

pub use linux::*;
