//! What splitting has to know about a unit's compiler and flags.

use recut_syntax::Language;

/// What the compiler and its flags mean for rewriting a source.
#[derive(Clone, Copy)]
pub struct Options {
    pub language: Language,
    pub clang: bool,
    pub optimises: bool,
    pub openmp: bool,
    pub debug_info: bool,
}
