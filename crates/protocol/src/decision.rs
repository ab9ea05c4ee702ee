use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

/// How a request was answered, and why.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Decision {
    /// The real path.
    pub source: BString,
    /// `direct`, `slice`, `spliced`, `compiled` or `bypassed`.
    pub rung: String,
    /// Compiled only to check changed code that the unit does not use.
    pub checking: bool,
    /// Compiled on precompiled includes.
    pub precompiled: bool,
    /// On the splice rung: each function that was compiled, and why.
    pub functions: Vec<(String, String)>,
    /// Worded alike for all units that it affects.
    pub cause: String,
    /// What is particular to this unit. It continues the sentence.
    pub detail: String,
    pub duration: Duration,
    pub trials: usize,
    pub preprocessed_bytes: usize,
    pub slicer_time: Duration,
}
