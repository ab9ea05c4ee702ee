//! Decides whether a translation unit still compiles to the same object after its text changed.
//!
//! [`Slicer::outline`] cuts the compiler's `-E -dD` output into declarations. [`compare`] takes
//! two outlines of a unit and answers whether all that the unit uses is the same, and what must
//! be proved of the unused code that differs. If used code differs, [`Edit`] says which functions
//! have to be compiled. The crate reads no file and runs no compiler.
//!
//! A comparison goes through the modules in this order: `unit`, `slice`, `change`, `rules`,
//! `evidence` and `guard`.

mod change;
mod compare;
mod edit;
mod evidence;
mod guard;
mod rules;
mod slice;
mod unit;

use std::ops::Deref;

use recut_syntax::{Names, OutlineCache};

pub use change::explain::Change;
pub use change::lines::{Line, LineMap};
pub use change::messages::Location;
pub use compare::{Comparison, Reuse, compare, used_text};
pub use edit::{
    BaseSymbols, ChangedDefinition, DeclarationId, Edit, Presence, Reduced, Selection,
    SymbolPattern,
};
pub use evidence::trial::Trial;
pub use evidence::witness::Witness;
pub use guard::Guard;
pub use guard::signatures::has_unstable_signature;
pub use recut_syntax::{LARGEST_TEXT, Language, Outline, Sources, layout_digest};
pub use slice::inventory::{Declaration, inventory};

/// Makes the outlines that [`compare`] takes, and holds the names that they refer to.
///
/// It remembers each header that it has cut, so its memory only grows. To bound that, drop the
/// slicer when [`Slicer::bytes`] is too much.
#[derive(Default)]
pub struct Slicer(OutlineCache);

impl Slicer {
    pub fn outline(
        &self,
        text: &[u8],
        language: Language,
        sources: &dyn Sources,
    ) -> Result<Outline, Error> {
        Ok(self.0.outline(text, language, sources)?)
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// The slicer is locked until the result is dropped.
    fn names(&self) -> impl Deref<Target = Names> {
        self.0.names()
    }
}

/// What the compiler and its flags can notice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub clang: bool,
    /// The object has source positions, as debug info or for a sanitizer.
    pub debug_info: bool,
    /// Each variable is registered with a sanitizer, even if nothing uses it.
    pub registers_variables: bool,
    pub openmp: bool,
    pub optimises: bool,
    /// GCC may guess the targets of virtual calls.
    pub devirtualises: bool,
    pub warns_unused_constants: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Syntax(#[from] recut_syntax::Error),
    #[error("`{0}` makes the compiler look at unused code")]
    Pragma(String),
}
