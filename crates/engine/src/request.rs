//! What the engine is told about a request, and what it tells work ahead in return.

use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use recut_files::{Marker, Snapshot};
use recut_protocol::{Decision, Dialect, Options};
use recut_records::BuildTool;
use recut_records::remote::Chain;

use crate::background::BackgroundProcess;

pub struct Request<'a> {
    /// The real working folder.
    pub folder: &'a BString,
    /// The main input and output, as the command names them.
    pub source: &'a BString,
    pub output: &'a BString,
    /// The language and compiler under which the statistics count it. A link has none.
    pub dialect: Option<Dialect>,
    pub options: Options,
    pub caller: Caller<'a>,
}

pub enum Caller<'a> {
    Build {
        remotes: Chain,
        /// Sent through the watcher's queue since the launcher has connected.
        marker: Option<Marker>,
        /// What has started the launcher, if that is a known build tool.
        tool: Option<BuildTool>,
    },
    /// Nothing is delivered, and the request does not count.
    Ahead {
        process: &'a Arc<BackgroundProcess>,
        /// Its source was saved by hand, so its user is likely to build next.
        follows_save: bool,
        /// For all commands that no build waits for. Zero means half of what is available.
        memory_limit: u64,
    },
}

impl<'a> Request<'a> {
    /// Set for work ahead.
    pub fn background(&self) -> Option<&'a Arc<BackgroundProcess>> {
        match self.caller {
            Caller::Build { .. } => None,
            Caller::Ahead { process, .. } => Some(process),
        }
    }
}

/// Is told how a request was answered, before its launcher can exit. It returns how the unit's last
/// result was made, if that was ahead and no build has asked for it since.
pub type Observer<'a> = &'a dyn Fn(Summary) -> Option<DoneAhead>;

pub struct Summary<'a> {
    pub decision: &'a Decision,
    pub changed_files: &'a [BString],
    /// `None` for a unit that cannot be cached.
    pub unit: Option<UnitState>,
}

/// How a request has left its unit.
pub struct UnitState {
    pub key: Hash,
    pub inputs: Arc<Snapshot>,
    /// A result for those inputs is in the cache.
    pub is_stored: bool,
    /// What the user's command took when it last ran.
    pub plain_time: Option<Duration>,
}

/// How a result came to be there before a build asked for it.
pub struct DoneAhead {
    pub decision: Decision,
    pub changed_files: Vec<BString>,
}
