//! The parts of the launcher: finding the compiler, describing its command, and carrying out the
//! steps that the daemon asks for. [`crate::launch`] puts them together.

pub mod background;
pub mod bypassed;
pub mod call;
mod child;
mod compile;
mod compiler;
mod deliver;
pub mod link;
mod outputs;
mod preprocess;
mod response_file;
mod scripts;
mod side_run;
mod steps;
mod trial;
mod variables;
pub mod wrapper;

pub use compiler::{Compiler, is_nested};
pub use steps::{Ended, Ending, Job, follow_steps};
pub use variables::variable;
