//! One compile request, from the first rung to the one that answers it. `rungs` has their order.

mod checkouts;
mod compile;
mod day;
mod deliver;
mod direct;
mod forecast;
mod includes;
mod memory;
mod migration;
mod nvcc;
mod passes;
mod prefix;
mod prepared;
mod preprocess;
mod record;
mod remote;
mod rungs;
mod slice;
mod store;
mod survey;
mod toolchain;

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, Call, Family, SideFiles};
use recut_protocol::{Decision, Options, Outcome, Step};
use tempfile::TempDir;

use crate::ahead::Job;
use crate::costs::Cost;
use crate::daemon::Daemon;
use crate::files::Marker;
use crate::link::Link;
use crate::os;
use crate::remote::Chain;
use crate::tally::Tally;
use crate::traffic::{Errand, Listing};

#[derive(Clone, Copy)]
pub enum Caller<'a> {
    Build {
        /// The command is kept for work ahead.
        is_learned: bool,
        may_be_stored: bool,
        remotes: &'a Chain,
        /// Sent since the launcher has connected.
        marker: Option<Marker>,
    },
    /// Nothing is delivered, and the request does not count.
    Ahead(&'a Job),
}

/// Returns how the request was answered.
pub fn climb(
    daemon: &Daemon,
    link: &Link,
    call: &Call,
    options: Options,
    caller: Caller,
) -> io::Result<Option<Outcome>> {
    let invocation = &call.invocation;
    let mut request = Request {
        daemon,
        link,
        call,
        options: Options {
            prepare: options.prepare && !options.read_only,
            ..options
        },
        caller,
        tally: match caller {
            Caller::Build { .. } => daemon.counters.tally_for(call, options),
            Caller::Ahead(_) => Tally::default(),
        },
        remote: remote::Dealings::with(match caller {
            Caller::Build { remotes, .. } => remotes.clone(),
            Caller::Ahead(_) => daemon.remotes.of_folder(&call.folder),
        }),
        cost: daemon
            .costs
            .of(&call.folder, &invocation.source, &invocation.output),
        key: None,
        family: None,
        side_files: SideFiles::default(),
        listing: None,
        is_stored: Cell::new(false),
        lacks_room_to_slice: Cell::new(false),
        changed_files: Vec::new(),
        waited: Duration::ZERO,
        peak_memory: 0,
        scratch: None,
        began: Instant::now(),
        decision: Decision::default(),
        warning: None,
        is_edited: false,
        obstacle: None,
        has_tried_includes: false,
        is_prefixed: false,
        has_same_day: false,
        day: None,
    };
    let ended = match request.answer() {
        Ok(()) => Ok(()),
        Err(Halt::Bypass(Bypass::Wrapper)) if request.errand().is_none() => link.send(&Step::Trace),
        Err(Halt::Bypass(reason)) => {
            request.count_bypass(reason);
            let outcome = Outcome::Bypassed(reason);
            request.send_counted(outcome, &Step::Bypass(outcome))
        }
        Err(Halt::Unread) => {
            request.count_bypass(Bypass::MemoryLimit);
            request.finish().or(Ok(()))
        }
        Err(Halt::Lost(error)) => Err(error),
    };
    let (outcome, is_ahead) = (request.tally.outcome(), request.errand().is_some());
    tracing::debug!(source = %invocation.source, ?outcome, is_ahead);
    ended.map(|()| outcome)
}

/// Why a request leaves the ladder early.
enum Halt {
    Bypass(Bypass),
    /// The compiler has run, but its outputs do not fit in memory.
    Unread,
    /// The launcher is gone, or broke the protocol.
    Lost(io::Error),
}

impl From<Bypass> for Halt {
    fn from(reason: Bypass) -> Self {
        Self::Bypass(reason)
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

fn out_of_turn() -> Halt {
    Halt::Lost(io::Error::new(
        io::ErrorKind::InvalidData,
        "a report out of turn",
    ))
}

struct Request<'a> {
    daemon: &'a Daemon,
    link: &'a Link,
    call: &'a Call,
    options: Options,
    caller: Caller<'a>,
    tally: Tally<'a>,
    remote: remote::Dealings,
    /// That of the unit's last plain compile.
    cost: Option<Cost>,
    /// These three are known with the toolchain.
    key: Option<Hash>,
    family: Option<Family>,
    side_files: SideFiles,
    /// From the first miss on.
    listing: Option<Listing<'a>>,
    is_stored: Cell<bool>,
    lacks_room_to_slice: Cell<bool>,
    /// Since the unit's last stored result.
    changed_files: Vec<BString>,
    /// For memory, and for other requests.
    waited: Duration,
    /// Zero unless the user's command has run.
    peak_memory: u64,
    /// Removed with the request, however the launcher ends.
    scratch: Option<TempDir>,
    began: Instant,
    decision: Decision,
    /// For the launcher to print at the end.
    warning: Option<String>,
    /// The source is all that changed since the last compile.
    is_edited: bool,
    /// Why prepared work did not help. It continues the decision's sentence.
    obstacle: Option<String>,
    has_tried_includes: bool,
    /// What it has to store rests on a compile through the `prefix_command`.
    is_prefixed: bool,
    /// The user's command has ended before the launcher's midnight.
    has_same_day: bool,
    /// That of its compile, if that expanded `__DATE__`.
    day: Option<String>,
}

impl Request<'_> {
    fn errand(&self) -> Option<&Arc<Errand>> {
        match self.caller {
            Caller::Build { .. } => None,
            Caller::Ahead(job) => Some(&job.errand),
        }
    }

    fn because(&mut self, cause: impl Into<String>) {
        self.decision.cause = cause.into();
        self.decision.detail.clear();
    }

    fn count_bypass(&mut self, reason: Bypass) {
        self.because(format!("of `{}`", reason.name()));
        self.tally.set(Some(Outcome::Bypassed(reason)));
    }

    fn scratch_file(&mut self, name: &str) -> Result<BString, Bypass> {
        let folder = match &self.scratch {
            Some(folder) => folder,
            None => {
                let folder = self.daemon.scratch_folder();
                self.scratch.insert(folder.or(Err(Bypass::StoreFailed))?)
            }
        };
        Ok(os::bytes(&folder.path().join(name)).into())
    }
}
