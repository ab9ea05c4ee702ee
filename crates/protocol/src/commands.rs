//! Requests other than compiles, and their answers.

use std::time::Duration;

use bstr::BString;
use recut_cmdline::Environment;
use serde::{Deserialize, Serialize};

use crate::{Activity, Decision, Progress, Savings, Span, Stats};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Stats {
        zero: bool,
    },
    Status,
    Activity,
    /// [`Answer::Progress`] may come any number of times before [`Answer::Waited`].
    Wait,
    Clear,
    Stop,
    /// The last decision for the source at this real path, or all those of the last build.
    Why {
        source: Option<BString>,
    },
    /// The last build, for a timeline.
    Build,
    /// Follow the compilation database at this real path, or those in this folder.
    Watch {
        path: BString,
        environment: Environment,
    },
    /// Forget the databases, sources and build folders at or under this real path.
    Unwatch {
        path: BString,
    },
}

/// The daemon's reply to a [`Command`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Stats {
        stats: Stats,
        savings: Savings,
        cache_size: u64,
    },
    Status(Box<Status>),
    Activity(Activity),
    Progress(Progress),
    /// Each remark says what work was left undone, and why.
    Waited {
        remarks: Vec<String>,
    },
    Decisions(Vec<Decision>),
    /// In the order in which the requests ended.
    Build(Vec<(Decision, Span)>),
    /// Lines for the user.
    Said(Vec<String>),
    Done,
    Failed(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub version: String,
    pub uptime: Duration,
    pub cache_size: u64,
    /// Units whose hits need no look at their inputs.
    pub units: usize,
    pub watched_paths: usize,
    /// The kernel has refused a watch.
    pub is_out_of_watches: bool,
    /// Without one, every input is checked by `stat`.
    pub has_watcher: bool,
    pub index: Option<BString>,
    pub activity: Activity,
}
