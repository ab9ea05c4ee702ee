//! Lines of shell that stand in for nvcc.

use std::time::SystemTime;

use bstr::BString;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Scripts {
    /// What nvcc would add to the environment.
    pub variables: Vec<(BString, BString)>,
    pub scripts: Vec<Script>,
    pub at_once: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script {
    pub line: BString,
    /// It is nvcc itself, which sets the variables.
    pub is_driver: bool,
    /// If the caller's standard error is a terminal, so is this one's.
    pub may_use_terminal: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ran {
    /// A file changed after the first started has a later timestamp than this.
    pub started: SystemTime,
    /// The resident bytes of the largest process of the request so far.
    pub peak_memory: u64,
    /// In order, up to the first that was killed or could not start.
    pub results: Vec<ScriptResult>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptResult {
    pub succeeded: bool,
    pub stdout: BString,
    pub stderr: BString,
}

impl ScriptResult {
    pub fn is_silent(&self) -> bool {
        self.stdout.is_empty() && self.stderr.is_empty()
    }
}
