//! The steps that nvcc runs, and what its device code depends on.
//!
//! Everything here is a pure function of its arguments.

mod attributes;
mod device_lines;
mod device_slice;
mod plan;
mod step;

pub use device_lines::{device_lines, keeps_device_lines};
pub use device_slice::{device_slice, is_independent_of_lines};
pub use plan::{Plan, TEMPORARY};
pub use step::{Step, Tool, shell_line};
