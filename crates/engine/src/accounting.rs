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
    /// The launcher could not write an answer.
    pub was_undelivered: bool,
    /// What has been added to the time saved: its outcome, whether it was made ahead, and the time.
    saving: Option<(Outcome, bool, Duration)>,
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
            was_undelivered: false,
            saving: None,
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
            is_link: runner.request.dialect.is_none(),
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
        } else if !decision.is_link
            && !matches!(
                outcome,
                Outcome::Direct | Outcome::Slice | Outcome::Bypassed(_)
            )
        {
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

    fn record_for_build(&mut self, decision: &mut Decision, done_ahead: Option<DoneAhead>) {
        let (runner, spent) = (self.runner, self.runner.spent());
        let (folder, output) = (runner.request.folder.clone(), runner.request.output.clone());
        let mut span = Span {
            waited: spent.waited,
            peak_memory: spent.peak_memory,
            changed_files: self.changed_files.clone(),
            ..Span::new(SystemTime::now() - decision.duration, folder, output)
        };
        if let Some(work) = done_ahead.filter(|_| decision.outcome == Outcome::Direct) {
            decision.ahead = Some(work.decision.outcome);
            decision.cause = work.decision.cause.clone();
            decision.notes = work.decision.notes.clone();
            (span.changed_files, span.ahead) = (work.changed_files, Some(work.decision));
        }
        self.count_time(decision, &mut span);
        let tool = match runner.request.caller {
            Caller::Build { tool, .. } => tool,
            Caller::Ahead { .. } => None,
        };
        runner
            .records()
            .decisions
            .record((tool, runner.launcher()), decision, &span);
    }

    /// Compares the request with the plain command: the one that it ran, or else the last.
    fn count_time(&mut self, decision: &Decision, span: &mut Span) {
        let (runner, spent) = (self.runner, self.runner.spent());
        let is_left_to_command =
            matches!(decision.outcome, Outcome::Bypassed(_)) && spent.peak_memory == 0;
        let last = || runner.cost().map_or(decision.duration, |cost| cost.time);
        let plain = match is_left_to_command {
            true => Duration::ZERO,
            false => spent.command.unwrap_or_else(last),
        };
        let counters = &runner.records().counters;
        let lost = decision.duration.saturating_sub(spent.waited + plain);
        let is_check = decision.trials > 0
            || decision.outcome == Outcome::Checking
            || runner.request.options.verify;
        if !lost.is_zero() {
            counters.overheads.update(|overheads| match is_check {
                true => overheads.checks += lost,
                false => overheads.misses += lost,
            });
        }
        if spent.peak_memory != 0 || plain <= decision.duration {
            return;
        }
        span.saved = plain - decision.duration;
        self.saving = Some((decision.outcome, span.ahead.is_some(), span.saved));
        self.update_savings(Duration::saturating_add);
    }

    /// Takes back the time that the answer seemed to save.
    pub fn count_undelivered(&mut self) {
        self.update_savings(Duration::saturating_sub);
        (self.saving, self.was_undelivered) = (None, true);
    }

    fn update_savings(&self, with: fn(Duration, Duration) -> Duration) {
        let Some((outcome, is_ahead, saved)) = self.saving else {
            return;
        };
        let counters = &self.runner.records().counters;
        let update = |sum: &mut Duration| *sum = with(*sum, saved);
        if self.runner.request.dialect.is_none() {
            return counters.links.update(|links| update(&mut links.saved));
        }
        counters.savings.update(|savings| match outcome {
            _ if is_ahead => update(&mut savings.ahead),
            Outcome::Direct => update(&mut savings.direct),
            Outcome::Slice => update(&mut savings.slice),
            Outcome::Spliced => update(&mut savings.spliced),
            Outcome::Precompiled => update(&mut savings.precompiled),
            _ => {}
        });
    }

    /// Also for a job that was cancelled, whose time has gained nothing.
    pub fn count_background_time(&self) {
        let runner = self.runner;
        let time = runner.began.elapsed().saturating_sub(runner.spent().waited);
        let overheads = &runner.records().counters.overheads;
        overheads.update(|overheads| overheads.background += time);
    }
}
