//! Rewrites a source so that less of it has to be compiled.
//!
//! A [`Source`] has a preamble of directives, which can be precompiled. What follows is a [`Unit`]
//! of declarations, which a [`Plan`] deals out to parts. The text of a [`Part`] is the source with
//! the other parts' definitions blanked and every line in its place.
//!
//! The crate reads no file and runs no compiler.

mod chunks;
mod explain;
mod fields;
mod headers;
mod macros;
mod options;
mod part;
mod paths;
mod plan;
mod pragmas;
mod reach;
mod saved_macros;
mod sharing;
mod source;
mod unit;
mod warnings;

pub use explain::Compiled;
pub use headers::{COUNTER_PROBE, Headers, code_length, starts_with_code};
pub use options::Options;
pub use part::{Contents, KEEP_VARIABLES, Part};
pub use paths::{Paths, spells_positions};
pub use plan::{Plan, Split};
pub use source::{Redirect, Source};
pub use unit::Unit;
pub use warnings::{Warning, WarningInputs, named_lines};

/// Why a source cannot be rewritten, and gets a plain compile. The text is printed after "because".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

fn refuse<T>(why: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(why.into()))
}

/// Gives up where `work` takes too many steps for a text of this many bytes.
fn bounded<T>(bytes: usize, work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    recut_budget::within(bytes, work)
        .unwrap_or_else(|_| refuse("it is too intricate to follow in linear time"))
}

fn digest<B: AsRef<[u8]>>(pieces: impl IntoIterator<Item = B>) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    for piece in pieces {
        hasher.update(&piece.as_ref().len().to_le_bytes());
        hasher.update(piece.as_ref());
    }
    hasher.digest128()
}
