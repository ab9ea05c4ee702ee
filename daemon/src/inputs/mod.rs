//! Finding every path on which a compile depends, whether it was there or not.

mod assembly;
mod directives;
pub mod facts;
mod has_builtin;
mod has_include;
mod pragmas;
pub mod precompiled;
mod preprocessed;
mod prescan;
mod record;

pub use facts::FactsCache;
pub use precompiled::{Lineage, Origin, Reading};
pub use preprocessed::{expands_date, unentered_files};
pub use prescan::prescan;
pub use record::{Entered, Recorded, Run, record};

use recut_cmdline::{Bypass, Probe};

/// Fails if the files that the preprocessor read are not all that a compile of `text` depends on.
pub fn check_text(text: &[u8], probe: &Probe) -> Result<(), Bypass> {
    match expands_date(text) {
        true => Err(Bypass::TimeMacro),
        false => check_apart_from_date(text, probe),
    }
}

fn check_apart_from_date(text: &[u8], probe: &Probe) -> Result<(), Bypass> {
    preprocessed::check_self_contained(text, probe.language)?;
    pragmas::check(text, probe)
}
