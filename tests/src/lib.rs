//! Runs recut and the plain compiler side by side in a throwaway folder and compares all they do.

mod binaries;
mod comparison;
mod daemon;
mod namespace;
pub mod process;
mod sandbox;
pub mod servers;
mod stand_in;
mod stats;
mod toolchain;
mod tree;

pub use binaries::binaries;
pub use comparison::{Outcome, Tolerance};
pub use daemon::{Frozen, Status};
pub use sandbox::Sandbox;
pub use stand_in::stand_in;
pub use stats::{Rung, Stats};
pub use toolchain::{CLANG, GCC, TOOLCHAINS, Toolchain, find_program, tool, tool_in};
