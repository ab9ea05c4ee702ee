//! Reusing an earlier object for a text that differs only in what the unit does not use.

mod compare;
pub mod diagnostics;
mod evidence;
mod excerpts;
pub mod history;
mod lines;
mod messages;
mod options;
mod proofs;
mod provenance;
mod redact;
mod sources;
mod warnings;

pub use compare::{Candidate, Comparison, Slices};
pub use evidence::{Evidence, Need, plan as plan_trial};
pub use lines::{Decompressed, file_moves, move_lines, with_debug_paths};
pub use options::slicer_options;
pub use proofs::{Claim, PROOFS, Proofs};
pub use provenance::{PROVENANCES, Provenance};
pub use redact::command_line_macros as redact;
pub use sources::{BaselineSources, CurrentSources, Text};
pub use warnings::StoredWarnings;
