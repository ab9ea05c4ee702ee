use std::time::{Duration, SystemTime};

use bstr::BString;
use recut_cmdline::{Call, PreprocessPlan, SearchPath};
use recut_settings::{Mode, Settings};
use serde::{Deserialize, Serialize};

use crate::{Decision, Stats};

/// The caller's settings, which hold for its request.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    pub mode: Mode,
    pub max_size: u64,
    pub verify: bool,
    pub idle_timeout: Duration,
    pub watch: bool,
    pub prepare: bool,
    pub prepare_above: Duration,
    pub prepare_size: u64,
}

impl From<&Settings> for Options {
    fn from(settings: &Settings) -> Self {
        let &Settings {
            mode,
            max_size,
            verify,
            idle_timeout,
            watch,
            prepare,
            prepare_above,
            prepare_size,
            ..
        } = settings;
        Self {
            mode,
            max_size,
            verify,
            idle_timeout,
            watch,
            prepare,
            prepare_above,
            prepare_size,
        }
    }
}

/// The first message on a connection is a `(Request, Options)`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Compile(Box<Call>),
    Command(Command),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Stats {
        zero: bool,
    },
    Status,
    Wait,
    Clear,
    Stop,
    /// The last decision for the source at this real path, or all those of the last build.
    Why {
        source: Option<BString>,
    },
}

/// The daemon's only message after a [`Command`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Stats { stats: Stats, cache_size: u64 },
    Status(Status),
    Decisions(Vec<Decision>),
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
    pub index: Option<BString>,
}

/// What the daemon wants the launcher to do next.
#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    /// Run the compiler with these arguments and send [`Report::Probed`].
    Probe { args: Vec<BString> },
    /// Write these outputs and exit, or send [`Report::NotDelivered`].
    Deliver(Outputs),
    /// Run these side by side, unseen, and send [`Report::Tried`].
    Try {
        preprocess: Option<PreprocessPlan>,
        trials: Vec<TrialPlan>,
    },
    /// Run the user's command, and the rest beside it; send [`Report::Compiled`].
    Compile {
        preprocess: Option<PreprocessPlan>,
        trials: Vec<TrialPlan>,
    },
    /// Become the compiler. The request has been counted.
    Bypass,
    /// Print the warning and exit as the compiler did.
    Finish { warning: Option<String> },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The driver's standard error, if it succeeded.
    Probed(Option<BString>),
    NotDelivered,
    Tried(Tried),
    Compiled(Box<Compiled>),
}

/// All that a successful compile leaves behind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    pub object: BString,
    pub depfile: Option<BString>,
    pub stdout: BString,
    pub stderr: BString,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tried {
    /// `None` if the preprocessor failed or was not asked for.
    pub preprocessed: Option<Preprocessed>,
    pub trials: Vec<TrialResult>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Compiled {
    pub duration: Duration,
    pub ending: Ending,
    /// `None` if the preprocessor failed or was not asked for.
    pub preprocessed: Option<Preprocessed>,
    pub trials: Vec<TrialResult>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    Succeeded(Outputs),
    Failed,
    /// The compiler succeeded, but what it wrote cannot be read.
    OutputUnreadable,
    /// A signal or a change to a response file means that this says nothing about the request.
    Disturbed,
}

/// A successful preprocessor run. Its text is in the file that the plan named.
#[derive(Debug, Serialize, Deserialize)]
pub struct Preprocessed {
    /// A file changed after it, or a compile beside it, started has a later timestamp than this.
    pub started: SystemTime,
    pub search_path: SearchPath,
    /// Its standard error without the search path, in the C locale.
    pub diagnostics: BString,
}

/// A run of the compiler that the user does not see: a trial of changed code, or a stand-in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialPlan {
    pub args: Vec<BString>,
    /// Where its object goes. Files whose names start with this are free to use too.
    pub object: BString,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TrialResult {
    Ended {
        succeeded: bool,
        stderr: BString,
    },
    /// It was killed or never started, which says nothing about the code.
    Unfinished,
}
