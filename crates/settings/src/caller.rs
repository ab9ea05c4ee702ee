//! The inputs from which a process's settings are read: its name, its variables and its arguments.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// The tool that recut was called as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Recut,
    Ccache,
    Sccache,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recut => "recut",
            Self::Ccache => "ccache",
            Self::Sccache => "sccache",
        }
    }

    pub fn named(name: &OsStr) -> Option<Self> {
        [Self::Recut, Self::Ccache, Self::Sccache]
            .into_iter()
            .find(|tool| name == tool.name())
    }
}

/// What recut does about a flag or setting of another tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    Honoured,
    /// Accepted in silence: recut gives what it asks for in any case, or has nothing to tune.
    NotNeeded,
    Unsupported,
}

#[derive(Clone)]
pub struct Caller {
    pub tool: Tool,
    /// ccache's `KEY=VALUE` arguments.
    pub assignments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
}

impl Caller {
    pub fn new(tool: Tool, variables: Vec<(OsString, OsString)>) -> Self {
        Self {
            tool,
            assignments: Vec::new(),
            variables,
        }
    }

    pub fn this_process(tool: Tool) -> Self {
        Self::new(tool, std::env::vars_os().collect())
    }

    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        let found = self.variables.iter().find(|pair| pair.0 == name.as_ref());
        found.map(|pair| pair.1.as_os_str())
    }

    pub fn non_empty(&self, name: &str) -> Option<&OsStr> {
        self.variable(name).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.unset(name);
        self.variables.push((name.into(), value.into()));
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.retain(|pair| pair.0 != name);
    }

    pub(crate) fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&str, &OsStr)> {
        let has_prefix = move |name: &OsStr| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        self.variables
            .iter()
            .filter(move |(name, _)| has_prefix(name))
            .filter_map(|(name, value)| Some((name.to_str()?, value.as_os_str())))
    }

    pub fn home(&self) -> Option<PathBuf> {
        let named = self.non_empty("HOME").map(PathBuf::from);
        named.or_else(|| {
            recut_system::use_built_in_name_services();
            std::env::home_dir()
        })
    }

    /// An XDG base folder.
    pub(crate) fn user_folder(&self, variable: &str, under_home: &str) -> Option<PathBuf> {
        let named = self.non_empty(variable).map(PathBuf::from);
        let named = named.filter(|path| path.is_absolute());
        named.or_else(|| Some(self.home()?.join(under_home)))
    }

    /// The file that `variable` names, or else `usual` in the user's configuration folder.
    pub(crate) fn settings_file(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let named = self.non_empty(variable).map(PathBuf::from);
        named.or_else(|| Some(self.user_folder("XDG_CONFIG_HOME", ".config")?.join(usual)))
    }
}
