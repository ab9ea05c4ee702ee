//! Where a setting's value came from.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    CommandLine,
    Variable(String),
    /// With the line.
    File(PathBuf, usize),
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => write!(out, "default"),
            Self::CommandLine => write!(out, "command line"),
            Self::Variable(name) => write!(out, "environment variable {name}"),
            Self::File(path, line) => write!(out, "file {}, line {line}", path.display()),
        }
    }
}

/// A setting of ccache or sccache, under recut's key and in recut's spelling.
#[derive(Clone, Debug)]
pub(crate) struct Imported {
    pub key: &'static str,
    pub text: OsString,
    pub origin: Origin,
}
