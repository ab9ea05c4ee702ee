use std::time::{Duration, SystemTime};

use bstr::BString;
use serde::{Deserialize, Serialize};

/// How a request was answered, and why. The index stores this layout.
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

/// A request's place in its build. The index stores this layout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub began: SystemTime,
    /// The real working folder, where Ninja keeps its log.
    pub folder: BString,
    /// The object, as the command named it.
    pub output: BString,
    /// The part of the request's time spent waiting for memory or for another compile.
    pub waited: Duration,
    /// Beside the last plain compile of this object.
    pub saved: Duration,
    /// In bytes. Zero unless the compiler ran.
    pub peak_memory: u64,
    /// The first few inputs that differed from the unit's last compile, as absolute paths.
    pub changed_files: Vec<BString>,
    /// For a direct hit on work done ahead: how that work was done. `changed_files` is its too.
    pub ahead: Option<Decision>,
}
