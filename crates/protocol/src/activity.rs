//! What the daemon is doing. Paths and notices may hold any text that a user's files do.

use std::time::{Duration, SystemTime};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::Decision;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    /// Why nothing is compiled ahead, to follow "because".
    pub off: Option<String>,
    /// Why no further job starts for now, to follow "because".
    pub paused: Option<String>,
    pub trees: Vec<TreeStatus>,
    pub progress: Progress,
    /// Requests of builds and background jobs, the oldest first.
    pub running: Vec<Running>,
    /// The latest requests and background jobs, the newest first.
    pub recent: Vec<Finished>,
    /// The expected peaks of the compiles that run, in bytes.
    pub reserved_memory: u64,
    pub available_memory: u64,
}

/// Background work since the daemon was last idle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub done: usize,
    /// Running or about to. Units that are held back do not count.
    pub left: usize,
    pub time_left: Duration,
}

/// A git work tree, or else a build's working folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TreeStatus {
    pub root: BString,
    /// The compilation databases that are followed.
    pub databases: Vec<BString>,
    pub last_pull: Option<Pull>,
    /// Units whose next request is a direct hit.
    pub ready: usize,
    pub pending: usize,
    /// Units that wait for a generator, or for the end of a rebase or merge.
    pub held: usize,
    /// Units that do not compile, cannot be cached or lack a source. The build sees to them.
    pub left_to_build: usize,
    /// Whole sentences without a full stop: why units are held, how a generator failed.
    pub notices: Vec<String>,
}

/// The last time that git moved a tree to another commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    pub when: SystemTime,
    /// Such as `pull` or `checkout`.
    pub action: String,
    /// Abbreviated.
    pub commit: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub source: BString,
    pub is_ahead: bool,
    pub stage: Stage,
    pub elapsed: Duration,
    /// The time of its last plain compile.
    pub expected_time: Option<Duration>,
    /// Its last peak, in bytes.
    pub expected_memory: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Preprocessing, and looking for something to reuse.
    Comparing,
    /// Waiting for the same unit's compile, or for a check of unused code.
    Joined,
    WaitingForMemory,
    Compiling,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub decision: Decision,
    pub is_ahead: bool,
}
