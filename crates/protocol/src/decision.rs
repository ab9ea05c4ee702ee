//! The record of one request that `recut why` and the build report show.

use std::time::{Duration, SystemTime};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::cause::{Cause, CompiledFunction, Note};
use crate::stats::Outcome;

/// How a request was answered, and why. The index stores this layout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Decision {
    /// The real path. For a link, that of its output.
    pub source: BString,
    /// A link or an archive. Its outcome is `Direct` for a hit, and `Compiled` for a miss.
    pub is_link: bool,
    pub outcome: Outcome,
    /// For the first direct hit on work done ahead: how that work was answered. The cause and the
    /// notes are then those of that work.
    pub ahead: Option<Outcome>,
    pub cause: Cause,
    pub notes: Vec<Note>,
    pub duration: Duration,
    pub trials: usize,
    pub preprocessed_bytes: usize,
    pub slicer_time: Duration,
    /// The flag that keeps the unit from hitting once its code has changed.
    pub slices_off: Option<BString>,
}

impl Decision {
    /// Those that this request compiled for a splice.
    pub fn functions(&self) -> &[CompiledFunction] {
        match &self.cause {
            Cause::Spliced(functions) | Cause::Recorded { functions, .. }
                if self.outcome == Outcome::Spliced =>
            {
                functions
            }
            _ => &[],
        }
    }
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
    /// Compared with the last plain compile of this object.
    pub saved: Duration,
    /// In bytes. Zero unless the compiler ran.
    pub peak_memory: u64,
    /// The first few inputs that differed from the unit's last compile, as absolute paths.
    pub changed_files: Vec<BString>,
    /// For a direct hit on work done ahead: how that work was done. `changed_files` is its too.
    pub ahead: Option<Decision>,
}

impl Span {
    pub fn new(began: SystemTime, folder: BString, output: BString) -> Self {
        Self {
            began,
            folder,
            output,
            waited: Duration::ZERO,
            saved: Duration::ZERO,
            peak_memory: 0,
            changed_files: Vec::new(),
            ahead: None,
        }
    }
}

/// The requests of one run of a build tool, in the order in which they ended.
pub type Build = Vec<(Decision, Span)>;
