//! What in a preprocessed text rules out caching it.

use recut_cmdline::{Bypass, Probe};

use crate::pragmas;
use crate::preprocessed::{self, expands_date};

/// Fails if the files that the preprocessor read are not all that a compile of `text` depends on.
pub fn check_text(text: &[u8], probe: &Probe) -> Result<(), Bypass> {
    match expands_date(text) {
        true => Err(Bypass::TimeMacro),
        false if pragmas::hide_macros(text, probe) => Err(Bypass::PragmaTarget),
        false => check_apart_from_date(text, probe),
    }
}

pub fn check_apart_from_date(text: &[u8], probe: &Probe) -> Result<(), Bypass> {
    preprocessed::check_self_contained(text, probe.language)?;
    pragmas::check(text)
}
