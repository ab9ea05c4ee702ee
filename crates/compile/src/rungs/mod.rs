//! The ways to answer a compile. Each rung is one function, and none calls another.

mod comparing;
pub mod excerpt;
pub mod functions;
pub mod includes;
pub mod lookups;
pub mod nvcc;
pub mod old_format;
pub mod same_text;
pub mod slice;
pub mod splice;
pub mod user_command;
