//! A program's entry under glibc, in place of Rust's. That one reads `/proc/self/maps` and maps
//! a signal stack, only to name a stack overflow, which takes a twentieth of a hit's time.

mod linux;

pub use linux::*;
