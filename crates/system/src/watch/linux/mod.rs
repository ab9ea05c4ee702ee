//! Detecting changes to files on Linux.

mod opens;
mod stamp;
mod writers;

pub use opens::*;
pub use stamp::*;
pub use writers::*;
