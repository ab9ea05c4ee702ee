//! Reads, compares, edits and merges ELF relocatable objects.
//!
//! Everything here is a pure function of the bytes it is given: no files, no processes, no
//! knowledge of the cache. Damaged or unfamiliar input gives an [`Error`] or
//! [`Verdict::Different`], never a panic and never a guess.

mod atoms;
mod bitcode;
mod compare;
mod compression;
mod dwarf;
mod elf;
mod emission;
mod error;
mod lines;
mod merge;
mod nondeterminism;
pub mod patch;
mod path;
mod rebuild;
mod section_name;
mod symbols;
mod type_name;

pub use compare::{Verdict, compare, compare_split, compare_without_debug_info};
pub use compression::Compression;
pub use emission::{Emission, emission};
pub use error::Error;
pub use lines::{
    FileMove, Line, Paths, SplitObject, move_lines, move_sanitizer_positions, move_split_lines,
};
pub use merge::{
    Conflict, HANDLE_PREFIX, Merge, Merged, PLACEHOLDER_PREFIX, exports, merge, program_holds,
    unrepeatable,
};
pub use nondeterminism::differ_only_in_nondeterminism;
pub use symbols::{Symbol, symbols};
