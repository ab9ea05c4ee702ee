//! All that a compile depends on: the programs of its toolchain, and every path that it read or
//! looked for and did not find.

mod assembly;
pub mod directives;
mod facts;
mod has_builtin;
pub mod has_include;
mod portable;
pub mod pragmas;
mod precompiled;
pub mod preprocessed;
mod prescan;
mod record;
mod run;
mod text_checks;
mod toolchain;

pub use facts::{FACTS, Facts, FactsCache};
pub use prescan::prescan;
pub use record::{Recorded, record};
pub use run::{Entered, Run};
pub use text_checks::check_text;
pub use toolchain::{Nvcc, Toolchain, Toolchains};
