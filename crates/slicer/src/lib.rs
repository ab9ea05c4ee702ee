//! Decides whether a translation unit still compiles to the same object after its text changed.
//!
//! [`Slicer::outline`] cuts the compiler's `-E -dD` output into declarations. [`compare`] takes
//! two outlines of a unit and answers whether all that the unit uses is the same, and what must
//! be proved of the unused code that differs. The crate reads no file and runs no compiler.

mod affected;
mod attributes;
mod cache;
mod compare;
mod cursor;
mod cut;
mod default_arguments;
mod delta;
mod directive;
mod doubt;
mod draft;
mod explain;
mod future_keywords;
mod guard;
mod head;
mod instantiations;
mod inventory;
mod items;
mod known;
mod lex;
mod lines;
mod linkage;
mod macros;
mod mentions;
mod names;
mod nearby;
mod overriders;
mod pieces;
mod private_fields;
mod reach;
mod role;
pub mod scan;
mod segment;
mod signatures;
mod source;
mod tags;
mod template_ids;
mod token;
mod trial;
mod unit;
mod values;
mod witness;

pub use cache::{Outline, Slicer, Sources};
pub use compare::{Comparison, Reuse, compare, used_text};
pub use explain::Change;
pub use guard::Guard;
pub use inventory::{Declaration, inventory};
pub use items::{Form, Function, IncludedMacro, Item, Variable, items};
pub use lines::{Line, LineMap};
pub use pieces::{Marker, Piece, layout_digest, split};
pub use signatures::has_unstable_signature;
pub use trial::Trial;
pub use witness::Witness;

pub const LARGEST_TEXT: usize = 128 << 20;
/// Of brackets, of namespaces and of includes. Unless told otherwise, Clang stops at 256 or before.
const DEEPEST_NESTING: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

/// What the compiler and its flags can notice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub clang: bool,
    pub debug_info: bool,
    pub openmp: bool,
    /// GCC may guess the targets of virtual calls.
    pub devirtualises: bool,
    pub warns_unused_constants: bool,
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
    #[error("`{0}` makes the compiler look at unused code")]
    Pragma(String),
}

/// Gives up where `work` takes too many steps for a text of this many bytes.
fn bounded<T>(bytes: usize, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    if bytes > LARGEST_TEXT {
        return Err(Error::TooLarge);
    }
    recut_budget::within(bytes, work).unwrap_or(Err(Error::TooIntricate))
}
