//! The tool for compiles of C, C++ and CUDA: what a call reads and writes, and its rungs.
//!
//! `tool` lists the rungs in order, and `rungs` has one file for each.

mod checkouts;
mod colours;
mod compile;
mod compilers;
mod cuda;
mod current_unit;
mod day;
mod functions;
mod identify;
mod last_command;
mod nvcc_passes;
mod outputs;
mod prepared;
mod preparing;
mod preprocess;
mod preprocessed;
mod project_header;
mod remote_results;
mod rungs;
mod same_text;
mod shared_patches;
mod slices;
mod storing;
mod survey;
mod tool;
mod unit;
mod verify;

pub use compilers::Compilers;
pub use cuda::stored::{DEVICE_CODE, DEVICE_LINES, STEPS, StoredStep};
pub use last_command::{LAST_COMMANDS, LastCommand};
pub use slices::{PROOFS, PROVENANCES, Provenance, redact};
pub use tool::answer;
