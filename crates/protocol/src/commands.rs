//! Requests other than compiles, and their answers.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use bstr::BString;
use recut_cmdline::Environment;
use serde::{Deserialize, Serialize};

use crate::{
    Activity, Build, Decision, LinkCounts, Overheads, Progress, RemoteCounts, RemoteStatus,
    Savings, Stats,
};
use recut_system as os;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Stats {
        zero: bool,
    },
    /// Like `Stats`, but does not wait for uploads.
    Counters,
    /// What ccache and sccache show. Counting files takes a look at each.
    Inventory {
        count_files: bool,
    },
    /// Reads the start of every stored file.
    Compression,
    /// Removes what has gone unused for so long, and what exceeds the caller's limits.
    Evict {
        unused_for: Option<Duration>,
    },
    /// Answered as `Status` is.
    Start,
    Status,
    Activity,
    /// [`Answer::Progress`] may come any number of times before [`Answer::Waited`].
    Wait,
    Clear,
    Stop,
    /// The last decision for the source, or the link's output, at this real path.
    Why {
        source: BString,
    },
    /// At most so many of the recent builds.
    Builds {
        most: usize,
    },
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
    Stats(Box<Totals>),
    Inventory(Box<Inventory>),
    /// In bytes.
    Compression {
        stored: u64,
        plain: u64,
    },
    Evicted {
        bytes: u64,
        files: usize,
    },
    Status(Box<Status>),
    Activity(Activity),
    Progress(Progress),
    /// Each notice says what work was left undone, and why.
    Waited {
        notices: Vec<String>,
    },
    Decision(Option<Box<Decision>>),
    /// The latest first.
    Builds(Vec<Build>),
    /// Lines for the user.
    Lines(Vec<String>),
    Done,
    Failed(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub stats: Stats,
    pub savings: Savings,
    pub links: LinkCounts,
    pub overheads: Overheads,
    pub remote: RemoteCounts,
    pub cache_size: u64,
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
    pub remotes: Vec<RemoteStatus>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub stats: Stats,
    pub links: LinkCounts,
    pub details: Details,
    pub remote: RemoteCounts,
    pub cache_size: u64,
    /// Zero unless they were counted.
    pub files: usize,
}

/// What the statistics of ccache and sccache tell apart and [`Stats`] does not. The index stores
/// this layout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub dialects: BTreeMap<Dialect, Score>,
    /// How many of the requests counted as `compiled`, or under a reason for a bypass, belong in
    /// another of ccache's counters than the rest: by recut's name and then ccache's.
    pub refinements: BTreeMap<(String, String), u64>,
    /// Hits and misses whose caller had `direct` off.
    pub indirect: u64,
    /// Those of them that the direct rung answered, as slices were off too.
    pub direct_all_the_same: u64,
    /// Misses whose caller wanted nothing stored.
    pub read_only: u64,
    pub hit_time: Duration,
    pub miss_time: Duration,
    pub write_time: Duration,
    pub updated: Option<SystemTime>,
    pub zeroed: Option<SystemTime>,
}

/// A language and a kind of compiler, as sccache names them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dialect {
    pub language: String,
    pub compiler: String,
}

impl Dialect {
    /// By names alone, as a request is counted before its toolchain is known.
    pub fn of(program: &[u8], source: &[u8]) -> Self {
        let program = os::path(program).file_name().unwrap_or_default();
        let program = program.to_string_lossy();
        let compiler = ["nvcc", "clang"]
            .into_iter()
            .find(|it| program.contains(it));
        let language = match os::path(source).extension().and_then(|it| it.to_str()) {
            _ if compiler == Some("nvcc") => "cuda",
            Some("cu") => "cuda",
            Some("s" | "S" | "sx") => "assembler",
            Some("c" | "i") if !program.contains("++") => "c",
            _ => "c++",
        };
        Self {
            language: language.to_owned(),
            compiler: compiler.unwrap_or("gcc").to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Score {
    pub hits: u64,
    /// Without compiles that failed.
    pub misses: u64,
}
