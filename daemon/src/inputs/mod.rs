//! Finding every path on which a compile depends, whether it was there or not.

mod assembly;
mod directives;
pub mod facts;
mod has_include;
pub mod precompiled;
mod preprocessed;
mod prescan;
mod record;

pub use facts::FactsCache;
pub use precompiled::{Lineage, Origin, Reading};
pub use preprocessed::{check_text, expands_date, unentered_files};
pub use prescan::prescan;
pub use record::{Entered, Recorded, Run, record};
