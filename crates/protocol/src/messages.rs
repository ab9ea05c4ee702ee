//! A request, and the steps of a compile.

use std::time::{Duration, SystemTime};

use bstr::BString;
use recut_cmdline::{Bypass, Call, LinkCall, PreprocessPlan, SearchPath};
use serde::{Deserialize, Serialize};

use crate::{Accesses, Command, Delivery, Outcome, Outputs, Ran, Scripts, Written};

/// The first message on a connection is a `(Request, Options, Ahead, Remotes)`, the last two
/// from `recut_settings`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Compile {
        call: Box<Call>,
        /// Work ahead is wanted, and no argument looks like a secret.
        may_be_stored: bool,
    },
    Link {
        call: Box<LinkCall>,
        may_be_stored: bool,
    },
    /// The launcher has counted this call, and is about to become the compiler. The daemon records
    /// it for `recut why`, and answers with [`Step::Bypass`].
    Bypassed(Box<BypassedCall>),
    Command(Command),
}

/// What is known of a call that its arguments or variables keep from being cached.
#[derive(Debug, Serialize, Deserialize)]
pub struct BypassedCall {
    pub reason: Bypass,
    pub flag: Option<BString>,
    pub is_link: bool,
    /// The real path of its first source, or of a link's output. Empty if there is none.
    pub source: BString,
    pub output: BString,
    pub folder: BString,
    /// For a wrapper, which has run already.
    pub elapsed: Duration,
}

impl Request {
    /// Whether it is a compile or a link that the cache may answer.
    pub fn asks_for_outputs(&self) -> bool {
        matches!(self, Self::Compile { .. } | Self::Link { .. })
    }

    /// Whether a daemon that is already running is to follow this caller's settings.
    pub fn brings_settings(&self) -> bool {
        use Command::*;
        self.asks_for_outputs()
            || matches!(
                self,
                Self::Command(Start | Wait | Watch { .. } | Evict { .. })
            )
    }

    /// Whether the cache's limits are the defaults if this caller sets none. `recut wait` does not
    /// read `ccache.conf`, and is not to undo `ccache -M` for that.
    pub fn reads_all_limits(&self) -> bool {
        self.asks_for_outputs() || matches!(self, Self::Command(Command::Evict { .. }))
    }
}

/// What the daemon wants the launcher to do next. A last step says how the request was counted.
#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    /// Run the compiler with these arguments and send [`Report::Probed`].
    Probe { args: Vec<BString> },
    /// Write these outputs and exit, or send [`Report::NotDelivered`].
    Deliver(Outputs<Delivery>, Outcome),
    /// Run these side by side, unseen, and send [`Report::Tried`].
    Try(SideRuns),
    /// Run the user's command, and the side runs beside it; send [`Report::Compiled`].
    Compile(UserCommand, SideRuns),
    /// Run these in place of the compiler, and send [`Report::Ran`].
    Run(Scripts),
    /// The compiler is a wrapper: run it, and put a launcher in front of the compiler that it
    /// starts. The request has not been counted.
    Trace,
    /// Become the compiler. The request has been counted. In the background: exit.
    Bypass(Outcome),
    /// Print the warning and exit as the compiler did.
    Finish {
        warning: Option<String>,
        outcome: Outcome,
    },
}

/// Runs of the compiler that the user does not see.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SideRuns {
    pub preprocess: Option<PreprocessPlan>,
    pub trials: Vec<TrialPlan>,
}

/// How the user's command is to be run, and what it may write.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UserCommand {
    /// In the background: what to run in its place.
    pub redirection: Option<Redirection>,
    /// Files that it may write besides the main output and the depfile.
    pub side_outputs: Vec<BString>,
    /// A file that it removes.
    pub removed: Option<BString>,
    /// It goes through the `prefix_command`. Side runs never do.
    pub is_prefixed: bool,
}

/// The user's command, with its outputs where the build does not see them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Redirection {
    pub args: Vec<BString>,
    /// Files whose names start with this are free to use too.
    pub object: BString,
    pub depfile: Option<BString>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The driver's standard error, if it succeeded.
    Probed(Option<BString>),
    NotDelivered,
    Tried(Tried),
    Ran(Ran),
    Compiled(Box<Compiled>),
}

/// The results of [`SideRuns`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tried {
    /// `None` if the preprocessor failed or was not asked for.
    pub preprocessed: Option<Preprocessed>,
    pub trials: Vec<TrialResult>,
    /// For a link, which is traced. Its files are named here, and not among its outputs.
    pub accesses: Accesses,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Compiled<Contents = Written> {
    /// No midnight has passed since the call was described.
    pub is_same_day: bool,
    /// As in [`Preprocessed`].
    pub started: SystemTime,
    pub duration: Duration,
    /// The resident bytes of its largest process.
    pub peak_memory: u64,
    pub ending: Ending<Outputs<Contents>>,
    pub tried: Tried,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending<T> {
    Succeeded(T),
    Failed,
    /// The compiler succeeded, but what it wrote cannot be read.
    OutputUnreadable,
    /// A signal or a change to a response file means that this says nothing about the request.
    Disturbed,
    /// The compiler succeeded, but wrote more than [`crate::LARGEST_OUTPUTS`], or too large a depfile.
    OutputTooLarge,
}

impl<T> Ending<T> {
    /// Replaces the outputs of a success, which may turn out to be none.
    pub fn and_then<New>(self, convert: impl FnOnce(T) -> Ending<New>) -> Ending<New> {
        match self {
            Self::Succeeded(outputs) => convert(outputs),
            Self::Failed => Ending::Failed,
            Self::OutputUnreadable => Ending::OutputUnreadable,
            Self::Disturbed => Ending::Disturbed,
            Self::OutputTooLarge => Ending::OutputTooLarge,
        }
    }
}

/// A successful preprocessor run. Its text is in the file that the plan named.
#[derive(Debug, Serialize, Deserialize)]
pub struct Preprocessed {
    /// Any file that changed after the start of this run, or of a compile beside it, has a later
    /// timestamp than this.
    pub started: SystemTime,
    pub search_path: SearchPath,
    /// Its standard error without the search path, in the C locale.
    pub diagnostics: BString,
}

/// A run of the compiler that the user does not see: a trial of changed code, or a compile of a
/// copy of the source.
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
