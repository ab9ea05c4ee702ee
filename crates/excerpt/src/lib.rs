//! Predicts a unit's `-E -dD` output after a header was edited, from its earlier output and from
//! the excerpt that another unit left: what the preprocessor printed for that header there. The
//! other unit can be a [stand-in](Text::stand_in), and the unit's own source counts as a header.
//!
//! Two things make this sound. The edit leaves every directive as it was and touches no state of
//! the preprocessor, so all output outside the header stays. And the header's own output is a
//! function of its text and its *context*: the macros that it can reach and the pragmas in force.
//! The caller answers for the flags, and for all other files being as they were.

mod context;
mod header;
mod inclusion;
mod lines;
mod outline;
mod stand_in;
mod state;
mod text;
mod trie;
mod unseen;

pub use header::Edit;
pub use outline::Outline;
pub use text::{Excerpt, Site, Text};
pub use unseen::Unseen;

/// Why the output cannot be predicted, so that the preprocessor has to run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("a file has {0}, which not all dialects read alike")]
    Dialect(&'static str),
    #[error("the edit changes a directive or the include guard")]
    Directives,
    #[error("the header is renumbered, or has an `#include` in an odd place")]
    Layout,
    #[error("the header is not read exactly once")]
    InclusionCount,
    #[error("the header may use {0}")]
    Stateful(String),
    #[error("a file of the unit may use {0}")]
    Restricted(&'static str),
    #[error("the output is not as expected")]
    Output,
    #[error("the header reaches too many macros")]
    Effort,
}
