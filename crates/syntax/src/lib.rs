//! Reads the compiler's preprocessed C and C++, as `-E -dD` prints it.
//!
//! [`OutlineCache::outline`] cuts a unit into declarations, each with the names that it declares
//! and mentions. [`items`] lists the top-level declarations of the source file itself. Neither
//! looks names up or knows their types. The crate reads no file, runs no compiler, and does not
//! know whether an object can be reused.

mod cache;
mod cut;
mod definition;
mod hash;
mod items;
mod parse;
mod segment;
mod text;
mod vocabulary;

pub use cache::{Outline, OutlineCache, Sources};
pub use definition::{Tokens, unbraced_doubts};
pub use hash::mix;
pub use items::{Form, Function, IncludedMacro, Item, Variable, items};
pub use segment::{
    Decl, Effect, Facts, File, Flags, Kind, NO_PARENT, Row, Segment, Stack, Stub, part,
};
pub use text::pieces::{Marker, Piece, inclusions, layout_digest, split};
pub use text::source::Source;
pub use text::{mangling, scan, template_ids};
pub use vocabulary::known::{NEWEST_C, NEWEST_CXX};
pub use vocabulary::names::{Mention, Name, NameFilter, Names, Way};

pub const LARGEST_TEXT: usize = 128 << 20;
/// Of brackets, of namespaces and of includes. Unless told otherwise, Clang stops at 256 or before.
pub const DEEPEST_NESTING: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the preprocessed text is not well formed")]
    Malformed,
    #[error("the preprocessed text is larger than {} MiB", LARGEST_TEXT >> 20)]
    TooLarge,
    #[error("brackets or namespaces are nested more than {DEEPEST_NESTING} deep")]
    TooDeep,
    #[error("the preprocessed text is too intricate to follow in linear time")]
    TooIntricate,
    #[error("a name is spelled with a universal character name")]
    EscapedName,
    #[error("{0} changed or cannot be read")]
    Unreadable(String),
}

/// Gives up where `work` takes too many steps for a text of this many bytes.
pub fn bounded<T, E: From<Error>>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    if bytes > LARGEST_TEXT {
        return Err(Error::TooLarge.into());
    }
    recut_budget::within(bytes, work).unwrap_or(Err(Error::TooIntricate.into()))
}
