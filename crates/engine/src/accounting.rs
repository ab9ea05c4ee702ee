//! Records a request's statistics, its decision for `recut why`, and the time that it saved.

use std::io;
use std::time::{Duration, SystemTime};

use blake3::Hash;
use bstr::BString;
use recut_files::{Seen, View, join};
use recut_protocol::{Bypass, Cause, Decision, Finished, Note, Outcome, Span};
use recut_records::RequestCount;

use crate::request::{Caller, DoneAhead, Observer, Summary, UnitState};
use crate::runner::Runner;
use crate::tool::Reason;

const MOST_CHANGED_FILES: usize = 32;

pub struct Accounting<'a> {
    runner: &'a Runner<'a>,
    observer: Observer<'a>,
    count: RequestCount<'a>,
    /// The real path.
    source: BString,
    cause: Cause,
    /// The note that came with the cause.
    note: Option<Note>,
    /// Why a quicker rung did not help.
    obstacle: Option<Note>,
    /// Known once the tool has identified the call.
    pub key: Option<Hash>,
    pub changed_files: Vec<BString>,
    /// A result for the present inputs is in the cache.
    pub is_stored: bool,
    pub is_remote_hit: bool,
}

impl<'a> Accounting<'a> {
    pub fn new(runner: &'a Runner<'a>, observer: Observer<'a>) -> Self {
        let (request, counters) = (&runner.request, &runner.records().counters);
        Self {
            runner,
            observer,
            count: match request.caller {
                Caller::Build { .. } => {
                    counters.count_request(request.dialect.clone(), request.options)
                }
                Caller::Ahead { .. } => RequestCount::default(),
            },
            source: BString::default(),
            cause: Cause::default(),
            note: None,
            obstacle: None,
            key: None,
            changed_files: Vec::new(),
            is_stored: false,
            is_remote_hit: false,
        }
    }

    /// Notes and returns the path under which `recut why` will ask for the decision.
    pub fn find_source(&mut self, view: &View) -> BString {
        let path = join(self.runner.request.folder, self.runner.request.source);
        self.source = match view.look(&path).seen {
            Seen::File(file) => file.real.clone(),
            _ => path,
        };
        self.source.clone()
    }

    pub fn explain(&mut self, Reason { cause, note }: Reason) {
        match cause {
            Some(cause) => (self.cause, self.note) = (cause, note),
            None => self.obstacle = self.obstacle.take().or(note),
        }
    }

    /// Replaces any earlier count.
    pub fn count(&mut self, outcome: Outcome) {
        self.count.set(Some(outcome));
    }

    pub fn count_bypass(&mut self, reason: Bypass) -> Outcome {
        self.explain(Cause::Bypass(reason).into());
        self.count(Outcome::Bypassed(reason));
        Outcome::Bypassed(reason)
    }

    /// Takes the count back if its step could not be `sent`, because the launcher then counts the
    /// request itself.
    pub fn undo_unless(&mut self, sent: io::Result<()>) -> io::Result<()> {
        if sent.is_err() {
            self.count.set(None);
        }
        self.runner.records().index.flush();
        sent
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.count.outcome()
    }

    /// Records the decision for the present count. `complete` adds what only the tool knows.
    pub fn record(&mut self, complete: impl FnOnce(&mut Decision)) {
        let (runner, outcome) = (self.runner, self.outcome().unwrap_or_default());
        let is_compiled = matches!(outcome, Outcome::Compiled | Outcome::Precompiled);
        let obstacle = self.obstacle.iter().filter(|_| is_compiled);
        let mut decision = Decision {
            source: self.source.clone(),
            outcome,
            cause: self.cause.clone(),
            notes: self.note.iter().chain(obstacle).cloned().collect(),
            duration: runner.began.elapsed(),
            ..Decision::default()
        };
        complete(&mut decision);
        self.changed_files.truncate(MOST_CHANGED_FILES);
        let done_ahead = (self.observer)(Summary {
            decision: &decision,
            changed_files: &self.changed_files,
            unit: self.unit_state(outcome),
        });
        let is_ahead = runner.request.background().is_some();
        if !is_ahead {
            self.count_remote_use(outcome);
            self.record_for_build(&mut decision, done_ahead);
        } else if !matches!(
            outcome,
            Outcome::Direct | Outcome::Slice | Outcome::Bypassed(_)
        ) {
            runner.records().counters.update(|stats| stats.ahead += 1);
        }
        runner.note_answer();
        runner.engine.active.note(Finished { decision, is_ahead });
    }

    fn unit_state(&self, outcome: Outcome) -> Option<UnitState> {
        if matches!(outcome, Outcome::Bypassed(reason) if reason != Bypass::InputChanged) {
            return None;
        }
        let key = self.key?;
        let inputs = match self.is_stored {
            true => self.runner.records().manifests.latest_snapshot(&key)?,
            false => self.runner.likely_inputs()?,
        };
        Some(UnitState {
            key,
            inputs,
            is_stored: self.is_stored,
            plain_time: self.runner.cost().map(|cost| cost.time),
        })
    }

    fn count_remote_use(&self, outcome: Outcome) {
        if !self.runner.take_remote_use() || !self.runner.request.options.stats {
            return;
        }
        let counts = &self.runner.records().remotes.counts;
        match outcome {
            Outcome::Bypassed(_) => {}
            Outcome::Direct | Outcome::Slice => {
                counts.update(|it| it.hits += u64::from(self.is_remote_hit));
            }
            _ => counts.update(|it| it.misses += 1),
        }
    }

    fn record_for_build(&self, decision: &mut Decision, done_ahead: Option<DoneAhead>) {
        let (runner, spent) = (self.runner, self.runner.spent());
        let mut span = Span {
            began: SystemTime::now() - decision.duration,
            folder: runner.request.folder.clone(),
            output: runner.request.output.clone(),
            waited: spent.waited,
            saved: Duration::ZERO,
            peak_memory: spent.peak_memory,
            changed_files: self.changed_files.clone(),
            ahead: None,
        };
        if let Some(work) = done_ahead.filter(|_| decision.outcome == Outcome::Direct) {
            decision.ahead = Some(work.decision.outcome);
            decision.cause = work.decision.cause.clone();
            decision.notes = work.decision.notes.clone();
            (span.changed_files, span.ahead) = (work.changed_files, Some(work.decision));
        }
        if let Some(plain) = runner.cost().filter(|_| spent.peak_memory == 0) {
            span.saved = plain.time.saturating_sub(decision.duration);
        }
        if !span.saved.is_zero() {
            let counters = &runner.records().counters;
            counters.update_savings(|savings| match decision.outcome {
                _ if span.ahead.is_some() => savings.ahead += span.saved,
                Outcome::Direct => savings.direct += span.saved,
                Outcome::Slice => savings.slice += span.saved,
                Outcome::Spliced => savings.spliced += span.saved,
                Outcome::Precompiled => savings.precompiled += span.saved,
                _ => {}
            });
        }
        runner.records().decisions.record(decision, &span);
    }
}
