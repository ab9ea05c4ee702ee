//! The tool for links and archives.
//!
//! The launcher traces the command, so its inputs are exactly the paths that it read or looked for.
//! Nothing here knows how a linker searches.

mod conditions;
mod copies;
mod forecast;
mod inputs;
mod key;
mod listings;
mod outputs;
mod programs;
mod tool;

pub use conditions::{CONDITIONS, Conditions};
pub use copies::Copies;
pub use forecast::Forecast;
pub use key::key;
pub use tool::answer;
