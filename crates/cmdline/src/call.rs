//! A compiler call, as the launcher describes it to the daemon.

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::{Environment, Invocation};

/// The terminal on standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terminal {
    pub columns: u16,
    /// GCC fits its lines to the terminal on standard input.
    pub input_columns: Option<u16>,
}

/// All that is known about a compiler call before any input is read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The absolute path of the program that runs.
    pub program: BString,
    /// The name that it is given as its first argument.
    pub program_name: BString,
    /// The arguments with response files unexpanded.
    pub typed_args: Vec<BString>,
    pub invocation: Invocation,
    pub environment: Environment,
    /// The working folder, without symbolic links.
    pub folder: BString,
    /// The working folder as compilers write it into debug info: `PWD`, if that is true.
    pub logical_folder: BString,
    pub terminal: Option<Terminal>,
    /// Equal for calls in which `__DATE__` is the same.
    pub day: String,
}
