//! What a tool gives the engine: its rungs, and their replies.

use std::io;

use blake3::Hash;
use bstr::BString;
use parking_lot::MutexGuard;
use recut_files::{Input, Snapshot, View};
use recut_protocol::{
    Bypass, Cause, Compiled, Decision, Ending, Note, Outcome, Outputs, SideRuns, UserCommand,
};
use recut_records::{Contents, Entry, ResultDetails};
use recut_settings::Mode;

/// One call of a program that recut can cache.
pub trait Tool: Sized {
    /// Equal for calls that give the same outputs from the same inputs.
    fn key(&self) -> Hash;

    /// The rungs that only look for a stored result. They are tried before the request waits for
    /// another with its key, and again afterwards.
    fn lookups(&self) -> Vec<Rung<Self>>;

    /// Is called once the lookups have missed, before anything runs.
    fn survey(&mut self, view: &View) -> Result<Survey, Bypass>;

    /// The remaining rungs. The last one does not pass.
    fn rungs(&self) -> Vec<Rung<Self>>;

    /// How to run the user's command now.
    fn command(&self) -> Result<Command<'_>, Bypass>;

    /// How an answer that claims `mode` differs from what the user's command has just done. Fails if they
    /// cannot be compared.
    fn difference(
        &self,
        plain: Ending<Outputs<Contents>>,
        answer: &Outputs<Contents>,
        mode: Mode,
    ) -> Result<Option<String>, Bypass>;

    /// Adds the tool's own measurements, just before the decision is recorded.
    fn complete(&self, _decision: &mut Decision) {}
}

/// One way to answer a request. It calls no other rung, and stores, delivers and counts nothing.
pub struct Rung<T>(pub for<'a> fn(&'a T, &'a View<'a>) -> Result<Reply<'a>, Stop>);

pub enum Reply<'a> {
    Answer(Box<Answer<'a>>),
    /// The next rung is tried.
    Pass(Reason),
    Run(Run<'a>),
}

impl<'a> From<Answer<'a>> for Reply<'a> {
    fn from(answer: Answer<'a>) -> Self {
        Self::Answer(Box::new(answer))
    }
}

impl Reply<'_> {
    /// The rung does not apply, and has nothing to say.
    pub const PASS: Self = Self::Pass(Reason::NONE);
}

/// Why a request ends before any rung has answered.
#[derive(Debug)]
pub enum Stop {
    /// It is left to the user's command.
    Bypass(Bypass),
    /// The user's command has run, but its report does not fit in memory.
    ReportTooLarge,
    /// The launcher is gone, or broke the protocol.
    Lost(io::Error),
}

impl From<Bypass> for Stop {
    fn from(reason: Bypass) -> Self {
        Self::Bypass(reason)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

/// What a rung adds to the account in `recut why`.
///
/// A cause replaces that of earlier rungs, and the note that came with it. A note without a cause
/// says why a quicker way was not taken: the first one is shown if the request ends in a compile.
#[derive(Default)]
pub struct Reason {
    pub cause: Option<Cause>,
    pub note: Option<Note>,
}

impl Reason {
    pub const NONE: Self = Self {
        cause: None,
        note: None,
    };
}

impl From<Cause> for Reason {
    fn from(cause: Cause) -> Self {
        Self {
            cause: Some(cause),
            note: None,
        }
    }
}

impl From<Note> for Reason {
    fn from(note: Note) -> Self {
        Self {
            cause: None,
            note: Some(note),
        }
    }
}

/// What can be told about a miss without running anything.
pub struct Survey {
    /// All that the command is likely to read. A change to these makes its run useless to others.
    pub likely_inputs: Snapshot,
    /// Since the last stored result.
    pub changed_files: Vec<BString>,
    pub reason: Reason,
    /// Nothing can be done for the request until one of those inputs changes.
    pub bypass: Option<Bypass>,
}

pub struct Command<'a> {
    pub plan: UserCommand,
    /// Held until the command has ended.
    pub lock: Option<MutexGuard<'a, ()>>,
}

/// Outputs that did not come from the user's command.
pub struct Answer<'a> {
    pub outcome: Outcome,
    pub reason: Reason,
    pub outputs: Outputs<Contents>,
    /// The strictest mode that it satisfies.
    pub mode: Mode,
    pub keep: Keep<'a>,
    /// It rests on something that a remote had.
    pub is_remote: bool,
    /// Is called with the verdict if the `verify` setting is on.
    pub on_verdict: Box<dyn FnOnce(Verdict) + 'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Confirmed,
    Wrong,
}

/// What the cache is to keep of an answer.
pub enum Keep<'a> {
    Nothing,
    /// The unit's own manifest has led to this entry.
    Listed(Entry),
    /// Another checkout's manifest, or a remote's, has led to this entry. It holds for these
    /// inputs.
    Found(Entry, Vec<Input>, Snapshot),
    New(Box<NewResult<'a>>),
}

/// What is stored with new outputs.
pub struct NewResult<'a> {
    pub inputs: Vec<Input>,
    pub snapshot: Snapshot,
    pub mode: Mode,
    /// See [`recut_records::scope`].
    pub scope: Option<Hash>,
    pub details: ResultDetails,
    /// Writes the tool's own records that lead to the stored entry.
    pub on_stored: OnStored<'a>,
}

type OnStored<'a> = Box<dyn FnOnce(Entry, &[Input]) -> Option<Deferred<'a>> + 'a>;

/// Work that is done after the launcher has exited.
pub type Deferred<'a> = Box<dyn FnOnce() + 'a>;

/// The user's command has to run.
pub struct Run<'a> {
    pub outcome: Outcome,
    pub reason: Reason,
    pub beside: SideRuns,
    pub on_end: OnEnd<'a>,
}

/// Called when the command has ended, with whether it ran through the `prefix_command`. Returns
/// what to store. An error counts the request as bypassed.
type OnEnd<'a> = Box<
    dyn FnOnce(
            Compiled<Contents>,
            bool,
        ) -> Result<Option<(Outputs<Contents>, NewResult<'a>)>, Bypass>
        + 'a,
>;
