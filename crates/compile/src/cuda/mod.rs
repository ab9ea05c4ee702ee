//! Doing nvcc's work step by step, so that device code is made only when it has changed.

mod host;
mod pipeline;
pub mod source_times;
pub mod stored;

pub use host::{host_call, included_by_stub, quiet_script};
pub use pipeline::Pipeline;
pub use stored::StoredSteps;
