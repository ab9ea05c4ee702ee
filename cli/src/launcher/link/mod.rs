//! The launcher's part in a link: describing the command, and running it under a trace.

mod call;
mod overlay;
mod run;
mod special;
mod trace;

pub use call::{command, describe};
pub use run::{Link, run};
