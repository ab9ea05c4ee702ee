//! What a request leaves behind other than its result: the decision, and the state of its unit.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use recut_cmdline::Bypass;
use recut_protocol::{Decision, Finished, Outcome, Span};

use super::memory::NO_ROOM_TO_SLICE;
use super::{Caller, Request};
use crate::ahead::{Job, Keys, Lesson, MadeAhead};

const MOST_CHANGED_FILES: usize = 32;

impl Request<'_> {
    pub(super) fn record_decision(&mut self) {
        self.count_remote_use();
        let outcome = self.tally.outcome();
        self.decision.checking = outcome == Some(Outcome::Checking);
        self.decision.precompiled = outcome == Some(Outcome::Precompiled);
        let is_compiled = matches!(outcome, Some(Outcome::Compiled | Outcome::Precompiled));
        if let Some(obstacle) = self.obstacle.take().filter(|_| is_compiled) {
            self.decision.detail += &format!("; {obstacle}");
        }
        if is_compiled && self.lacks_room_to_slice.take() {
            self.decision.detail += &format!("; {NO_ROOM_TO_SLICE}");
        }
        if outcome != Some(Outcome::Spliced) {
            self.decision.functions.clear();
        }
        self.decision.duration = self.began.elapsed();
        self.decision.rung = outcome.map_or("bypassed", Outcome::rung).into();
        self.changed_files.truncate(MOST_CHANGED_FILES);
        match self.caller {
            Caller::Build {
                is_learned,
                may_be_stored,
                ..
            } => self.record_for_build(is_learned, may_be_stored),
            Caller::Ahead(job) => self.record_for_job(job),
        }
        self.listing.iter().for_each(|it| it.flight.note_answer());
        self.daemon.traffic.note(Finished {
            decision: self.decision.clone(),
            is_ahead: self.errand().is_some(),
        });
    }

    /// `None` for a unit that cannot be cached.
    fn lesson(&self) -> Option<Lesson> {
        let (key, outcome) = (self.key?, self.tally.outcome()?);
        if matches!(outcome, Outcome::Bypassed(reason) if reason != Bypass::InputChanged) {
            return None;
        }
        let is_stored = outcome == Outcome::Direct || self.is_stored.get();
        let inputs = match is_stored {
            true => self.daemon.direct.vouch(&key)?,
            false => Arc::clone(self.listing.as_ref()?.flight.inputs.get()?),
        };
        Some(Lesson {
            keys: Keys {
                manifest: key,
                probe: self.call.probe_key(),
            },
            inputs,
            is_stored,
            compile_time: self.cost.map(|cost| cost.time),
        })
    }

    fn record_for_job(&self, job: &Job) {
        let outcome = self.tally.outcome();
        if matches!(&*self.decision.rung, "compiled" | "spliced") {
            self.daemon.counters.update(|stats| stats.ahead += 1);
        }
        let made = (outcome != Some(Outcome::Direct)).then(|| MadeAhead {
            decision: self.decision.clone(),
            changed_files: self.changed_files.clone(),
        });
        if let Some(lesson) = self.lesson() {
            self.daemon.ahead.learn_from_job(job, lesson, made);
        }
    }

    /// Puts in the decision how the result was made, if that was ahead of the build.
    fn credit_work_ahead(&mut self, made: MadeAhead) -> Decision {
        let Decision {
            rung,
            cause,
            detail,
            ..
        } = &made.decision;
        let verb = if rung == "slice" {
            "found reusable"
        } else {
            rung
        };
        self.because(format!("it was {verb} ahead: {cause}{detail}"));
        self.changed_files = made.changed_files;
        made.decision
    }

    fn record_for_build(&mut self, is_learned: bool, may_be_stored: bool) {
        let (daemon, call, outcome) = (self.daemon, self.call, self.tally.outcome());
        let made_ahead = if is_learned {
            let (ahead, lesson) = (&daemon.ahead, self.lesson());
            ahead.learn_from_build(call, &self.options, may_be_stored, lesson)
        } else {
            daemon.ahead.unlearn(call);
            None
        };
        let ahead = made_ahead
            .filter(|_| outcome == Some(Outcome::Direct))
            .map(|made| self.credit_work_ahead(*made));
        let plain = self
            .cost
            .filter(|_| self.peak_memory == 0)
            .map(|it| it.time);
        let saved = plain.map_or(Duration::ZERO, |it| {
            it.saturating_sub(self.decision.duration)
        });
        if !saved.is_zero() {
            daemon.counters.update_savings(|savings| match outcome {
                _ if ahead.is_some() => savings.ahead += saved,
                Some(Outcome::Direct) => savings.direct += saved,
                Some(Outcome::Slice) => savings.slice += saved,
                Some(Outcome::Spliced) => savings.spliced += saved,
                Some(Outcome::Precompiled) => savings.precompiled += saved,
                _ => {}
            });
        }
        let span = Span {
            began: SystemTime::now() - self.decision.duration,
            folder: self.call.folder.clone(),
            output: self.call.invocation.output.clone(),
            waited: self.waited,
            saved,
            peak_memory: self.peak_memory,
            changed_files: self.changed_files.clone(),
            ahead,
        };
        daemon.decisions.record(self.call, &self.decision, &span);
    }
}
