//! The conversation on the slice rung: preprocess, judge, gather evidence, and reuse or compile.

use std::time::Instant;

use recut_cmdline::Bypass;
use recut_object::Verdict;
use recut_protocol::{Compiled, Ending, Outcome, Outputs, Stage, TrialPlan};
use recut_settings::Mode;
use recut_slicer::{Change, Trial};

use super::preprocess::{Printed, Reading};
use super::{Halt, Request};
use crate::files::View;
use crate::slices::{self, Candidate, Claim, Evidence, History, Need, Subject};
use crate::traffic::Patience;

impl Request<'_> {
    pub(super) fn slice(&mut self, subject: &Subject, history: &History) -> Result<(), Halt> {
        if self.slice_on_forecast(subject, history)? {
            return Ok(());
        }
        let daemon = self.daemon;
        let plan = self.plan_with_depfile(subject)?;
        let run = self
            .link
            .try_runs(Some(plan.clone()), Vec::new())?
            .preprocessed;
        let view = daemon.view(&self.options);
        let reading = match self.read_with_depfile(&view, subject, &plan, run) {
            Ok(reading) => reading,
            Err(Bypass::PrecompiledHeader) => {
                subject.forget();
                self.because("it now has a precompiled header");
                return self.compile_and_store(subject);
            }
            Err(Bypass::TimeMacro) => {
                self.because("it expands a macro of the date or time");
                return self.compile_and_store(subject);
            }
            Err(reason) => {
                self.because("it could not be preprocessed");
                let compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
                return self.store_and_finish(subject, Err(reason), compiled);
            }
        };

        let is_portable = reading.recorded.portable_inputs.is_some();
        if history.is_foreign && !is_portable {
            self.because("it had not been compiled in this folder");
            let compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
            return self.store_and_finish(subject, Ok(reading.printed), compiled);
        }

        let Some(room) = self.room_to_slice(&reading.printed.text, &reading.recorded.entered)
        else {
            self.because("no stored result answers it");
            let compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
            return self.store_and_finish(subject, Ok(reading.printed), compiled);
        };
        let redacted = reading.printed.redacted();
        let text = reading.text(&view, &redacted);
        if let Some(baseline) = history.by_closeness(&text.sources.marks).first() {
            daemon.slices.excerpts.lend(subject, baseline, &text);
        }
        let judgement = self.judge(subject, history, &text, is_portable);
        drop(room);
        self.decision.preprocessed_bytes = reading.printed.text.len();
        self.decision.slicer_time = judgement.slicer_time;
        let compiled = match (judgement.verdict, &judgement.evidence) {
            (Ok(candidate), Some(evidence)) => {
                match self.prove(subject, &reading.printed, &candidate, evidence)? {
                    Some(compiled) => compiled,
                    None => return self.reuse_candidate(&view, subject, reading, candidate, ""),
                }
            }
            (verdict, evidence) => {
                verdict
                    .err()
                    .into_iter()
                    .for_each(|change| self.blame(change));
                if self.compile_on_includes(subject)? {
                    return Ok(());
                }
                let compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
                if let Some(evidence) = evidence
                    && self.has_lasted(subject, &reading.printed)
                {
                    evidence.learn_from_compile(&compiled.ending);
                }
                compiled
            }
        };
        self.store_and_finish(subject, Ok(reading.printed), compiled)
    }

    pub(super) fn reuse_candidate(
        &mut self,
        view: &View,
        subject: &Subject,
        reading: Reading,
        candidate: Candidate,
        detail: &str,
    ) -> Result<(), Halt> {
        self.because(candidate.summary);
        self.decision.detail = detail.into();
        // The baseline or a proof may have come through it.
        self.is_prefixed = subject.unit.prefix.is_some();
        let Reading {
            printed,
            recorded,
            depfile,
        } = reading;
        let outputs = Outputs {
            depfile,
            ..candidate.outputs
        };
        let store =
            |request: &Self| request.store(view, subject, &printed, recorded, &outputs, Mode::Code);
        self.reuse(&outputs, Outcome::Slice, store, || subject.forget())
    }

    /// Whether the compile that has just ended read what the preprocessor had. If not, it says
    /// nothing about that text, whatever it printed.
    fn has_lasted(&self, subject: &Subject, printed: &Printed) -> bool {
        let view = self.daemon.view(&self.options);
        self.record(&view, subject, printed, false).is_ok()
    }

    fn blame(&mut self, change: Change) {
        self.because(&change.what);
        self.decision.detail = change.to_string().split_off(change.what.len());
    }

    /// Waits for the evidence that others are gathering, claims the rest, and runs its trials.
    pub(super) fn gather<'e>(
        &mut self,
        subject: &Subject,
        evidence: &Evidence<'e>,
    ) -> Result<Claim<'e>, Halt> {
        let link = self.link;
        let (began, mut patience) = (Instant::now(), Patience::default());
        let claim = evidence.claim(link.peer, |holder| {
            link.keep_alive();
            let listing = self.listing.as_ref();
            listing.is_none_or(|it| it.bears_with(holder, &mut patience))
        });
        self.waited += began.elapsed();
        self.listing
            .iter()
            .for_each(|it| it.flight.set_stage(Stage::Comparing));
        if evidence.need() == Need::Trials {
            let trials = evidence.open_trials(false);
            let plans = self.plan_trials(subject, &trials)?;
            let results = link.try_runs(None, plans.clone())?.trials;
            // A trial's text is private, so only the compiler can have changed under it.
            if subject
                .toolchain
                .is_unchanged(&self.daemon.view(&self.options))
            {
                evidence.learn_from_trials(&trials, &plans, &results);
            }
        }
        Ok(claim)
    }

    /// `None` if the evidence is complete. Otherwise the unit has been compiled.
    fn prove(
        &mut self,
        subject: &Subject,
        printed: &Printed,
        candidate: &Candidate,
        evidence: &Evidence,
    ) -> Result<Option<Compiled>, Halt> {
        let _claim = self.gather(subject, evidence)?;
        let need = evidence.need();
        if need == Need::Nothing {
            return Ok(None);
        }
        if need == Need::Hopeless {
            self.because(format!(
                "{}, but that code may affect the object even so",
                candidate.summary
            ));
            return self.compile(Outcome::Compiled, None, Vec::new()).map(Some);
        }
        self.because(format!(
            "{}, and one unit has to check that code",
            candidate.summary
        ));
        let trials = if candidate.is_shared {
            evidence.open_trials(true)
        } else {
            Vec::new()
        };
        let plans = self.plan_trials(subject, &trials)?;
        let compiled = self.compile(Outcome::Checking, None, plans.clone())?;
        if !self.has_lasted(subject, printed) {
            return Ok(Some(compiled));
        }
        evidence.learn_from_trials(&trials, &plans, &compiled.trials);
        evidence.learn_from_compile(&compiled.ending);
        // Only one of the two may have been compiled from preprocessed text, with other columns.
        let compare = match subject.unit.prefix {
            Some(_) => recut_object::compare_without_debug_info,
            None => recut_object::compare,
        };
        if let Ending::Succeeded(outputs) = &compiled.ending
            && let Verdict::Different(how) = compare(&outputs.object, &candidate.outputs.object)
        {
            tracing::info!(source = %self.call.invocation.source, "unused code changed the object: {how}");
            evidence.refute();
        }
        Ok(Some(compiled))
    }

    fn plan_trials(
        &mut self,
        subject: &Subject,
        trials: &[&Trial],
    ) -> Result<Vec<TrialPlan>, Bypass> {
        let plan = |trial: &&Trial| {
            self.decision.trials += 1;
            let stem = self.scratch_file(&format!("trial{}", self.decision.trials))?;
            slices::plan_trial(trial, &stem, self.call, &subject.toolchain.probe)
                .or(Err(Bypass::StoreFailed))
        };
        trials.iter().map(plan).collect()
    }
}
