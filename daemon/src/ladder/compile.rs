//! The last rung: running the compiler, and storing what it made.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use bstr::BString;
use recut_cmdline::{Bypass, Call, NOWHERE, PreprocessPlan, SearchPath};
use recut_protocol::{
    Compiled, Diversion, Ending, Outcome, Outputs, Preprocessed, Report, SideOutput, Stage, Step,
    TrialPlan,
};
use recut_settings::Mode;

use super::prefix::Route;
use super::{Halt, Request, out_of_turn};
use crate::costs::Cost;
use crate::direct::Made;
use crate::files::View;
use crate::inputs::{self, Lineage, Recorded};
use crate::slices::{self, CurrentSources, Subject, Text};
use crate::toolchain::Toolchain;
use crate::traffic::{Admission, Room};
use crate::{os, portable};

/// A successful preprocessor run, with its text.
pub struct Printed {
    pub run: Preprocessed,
    pub text: Vec<u8>,
}

impl Printed {
    /// For a compile that has no preprocessor.
    fn nothing(started: SystemTime) -> Self {
        let run = Preprocessed {
            started,
            search_path: SearchPath::default(),
            diagnostics: BString::default(),
        };
        let text = Vec::new();
        Self { run, text }
    }

    pub fn read(plan: &PreprocessPlan, run: Option<Preprocessed>) -> Result<Self, Bypass> {
        let read = |run| {
            Some(Self {
                run,
                text: fs::read(os::path(&plan.output)).ok()?,
            })
        };
        run.and_then(read).ok_or(Bypass::PreprocessorFailed)
    }
}

impl<'a> Request<'a> {
    pub(super) fn compile_and_store(&mut self, subject: &Subject) -> Result<(), Halt> {
        if let Some(nvcc) = &subject.toolchain.nvcc {
            return self.compile_in_steps(subject, nvcc);
        }
        if !subject.toolchain.probe.architectures.is_empty() {
            return self.compile_with_device_passes(subject);
        }
        if self.call.invocation.verbatim_language().is_some() {
            let compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
            let printed = Ok(Printed::nothing(compiled.started));
            return self.store_and_finish(subject, printed, compiled.ending, compiled.duration);
        }
        let plan = self.preprocess_plan(subject)?;
        let compiled = self.compile(Outcome::Compiled, Some(plan.clone()), Vec::new())?;
        let printed = Printed::read(&plan, compiled.preprocessed);
        self.store_and_finish(subject, printed, compiled.ending, compiled.duration)
    }

    pub(super) fn preprocess_plan(&mut self, subject: &Subject) -> Result<PreprocessPlan, Bypass> {
        Ok(PreprocessPlan::new(
            self.call,
            &subject.toolchain.probe,
            self.scratch_file("unit.i")?,
        ))
    }

    /// For a run that has to stand in for the compile's depfile too.
    pub(super) fn plan_with_depfile(
        &mut self,
        subject: &Subject,
    ) -> Result<PreprocessPlan, Bypass> {
        let mut plan = self.preprocess_plan(subject)?;
        if self.call.invocation.depfile.is_some() {
            plan.depfile = Some(self.scratch_file("unit.d")?);
        }
        Ok(plan)
    }

    pub(super) fn read_with_depfile(
        &self,
        view: &View,
        subject: &Subject,
        plan: &PreprocessPlan,
        run: Option<Preprocessed>,
    ) -> Result<(Printed, Recorded, Option<BString>), Bypass> {
        let printed = Printed::read(plan, run)?;
        let recorded = self.record(view, subject, &printed, false)?;
        if !recorded.lineage.readings.is_empty() {
            // The compile would not read this text.
            return Err(Bypass::PrecompiledHeader);
        }
        let depfile = plan
            .depfile
            .as_ref()
            .map(|path| fs::read(os::path(path)).map(Into::into));
        Ok((
            printed,
            recorded,
            depfile.transpose().or(Err(Bypass::PreprocessorFailed))?,
        ))
    }

    pub(super) fn compile(
        &mut self,
        outcome: Outcome,
        preprocess: Option<PreprocessPlan>,
        trials: Vec<TrialPlan>,
    ) -> Result<Compiled, Halt> {
        let diversion = self.diversion()?;
        let route = self.route();
        self.is_prefixed = matches!(route, Route::Prefixed);
        let admission = match &self.listing {
            Some(listing) if self.is_prefixed => {
                listing.flight.set_stage(Stage::Compiling);
                None
            }
            _ => self.admit()?,
        };
        self.send_counted(
            outcome,
            &Step::Compile {
                preprocess,
                trials,
                diversion,
                side_outputs: self.side_files.outputs.clone(),
                is_prefixed: self.is_prefixed,
            },
        )?;
        let Report::Compiled(mut compiled) = self.link.receive()? else {
            return Err(out_of_turn());
        };
        if let (Ending::Succeeded(outputs), Some(path)) =
            (&mut compiled.ending, self.side_files.removed.clone())
        {
            let contents = None;
            outputs.others.push(SideOutput { path, contents });
        }
        self.has_same_day = compiled.is_same_day;
        self.note_cost(&compiled);
        drop(admission);
        Ok(*compiled)
    }

    /// Waits until the unit's compile fits in memory.
    pub(super) fn admit(&mut self) -> Result<Option<Admission<'a>>, Halt> {
        let began = Instant::now();
        let need = || {
            self.cost
                .map_or_else(|| self.daemon.costs.likely_peak(), |it| it.peak_memory)
        };
        let room = Room {
            limit: self.options.memory_limit,
            background: self.daemon.ahead.memory_limit(),
        };
        let admitted = self
            .listing
            .as_ref()
            .map(|it| it.admit(need, room, self.link));
        self.waited += began.elapsed();
        Ok(admitted.transpose()?)
    }

    fn note_cost(&mut self, compiled: &Compiled) {
        let (time, peak_memory) = (compiled.duration, compiled.peak_memory);
        self.peak_memory = peak_memory;
        let expected = || {
            self.cost
                .map_or_else(|| self.daemon.costs.likely_peak(), |it| it.peak_memory)
        };
        if matches!(compiled.ending, Ending::Succeeded(_)) {
            // What a client takes says nothing of a later compile here.
            let floor = if self.is_prefixed { expected() } else { 0 };
            let peak_memory = peak_memory.max(floor);
            self.record_cost(Cost { time, peak_memory });
        } else if peak_memory > expected() {
            // It may have been killed for its size, and then needs at least that much.
            let time = self.cost.map_or(time, |old| old.time);
            self.record_cost(Cost { time, peak_memory });
        }
    }

    pub(super) fn record_cost(&mut self, mut cost: Cost) {
        // At idle priority, the time says more about the machine's load.
        if let Some(old) = self.cost.filter(|_| self.errand().is_some()) {
            cost.time = cost.time.min(old.time);
        }
        self.daemon.costs.record(self.call, cost);
        self.cost = Some(cost);
    }

    fn diversion(&mut self) -> Result<Option<Diversion>, Bypass> {
        if self.errand().is_none() {
            return Ok(None);
        }
        let family = self.family.ok_or(Bypass::UnknownCompiler)?;
        let (object, depfile) = (self.scratch_file("ahead.o")?, self.scratch_file("ahead.d")?);
        let invocation = &self.call.invocation;
        Ok(Some(Diversion {
            args: invocation.diverted_args(family, &object, &depfile),
            object,
            depfile: invocation.depfile.is_some().then_some(depfile),
        }))
    }

    pub(super) fn store_and_finish(
        &mut self,
        subject: &Subject,
        printed: Result<Printed, Bypass>,
        ending: Ending,
        duration: Duration,
    ) -> Result<(), Halt> {
        let has_object = self.call.invocation.output != NOWHERE;
        let stored = match ending {
            Ending::Succeeded(outputs) if has_object && outputs.object.is_empty() => {
                Err(Bypass::EmptyOutput)
            }
            Ending::Succeeded(outputs) => printed.and_then(|printed| {
                self.day = self.day_of_compile(subject, &printed.text);
                let view = self.daemon.view(&self.options);
                let recorded = self.record(&view, subject, &printed, !outputs.stderr.is_empty())?;
                self.prepare(&view, subject, &printed, &recorded, &outputs, duration);
                self.store(&view, subject, &printed, recorded, &outputs, Mode::Exact)
            }),
            Ending::Failed | Ending::Disturbed => Ok(()),
            Ending::OutputUnreadable => Err(Bypass::OutputUnreadable),
        };
        stored.unwrap_or_else(|reason| self.count_bypass(reason));
        self.finish()
    }

    /// The inputs of the run, if they have not changed since it started.
    pub(super) fn record(
        &self,
        view: &View,
        subject: &Subject,
        printed: &Printed,
        has_diagnostics: bool,
    ) -> Result<Recorded, Bypass> {
        let run_by = (self.call, &**subject.toolchain);
        self.record_call(view, subject, run_by, printed, has_diagnostics)
    }

    /// The same for a run that another compiler made on the request's behalf.
    pub(super) fn record_call(
        &self,
        view: &View,
        subject: &Subject,
        (call, toolchain): (&Call, &Toolchain),
        printed: &Printed,
        has_diagnostics: bool,
    ) -> Result<Recorded, Bypass> {
        let run = inputs::Run {
            call: &portable::marked(call),
            toolchain,
            side_files: &self.side_files,
            cache: subject.cache,
            unit: subject.unit.key,
            text: &printed.text,
            search_path: &printed.run.search_path,
            started: printed.run.started,
            has_diagnostics,
            may_expand_date: self.day.is_some(),
        };
        let mut recorded = inputs::record(view, &self.daemon.facts, &run)?;
        portable::unmark(
            &mut recorded,
            view,
            self.call,
            subject.portable().as_ref(),
            &printed.text,
        );
        Ok(recorded)
    }

    fn made(&self, outputs: &Outputs, lineage: Lineage) -> Result<Made, Bypass> {
        let is_written = |path: &BString| outputs.others.iter().any(|other| other.path == *path);
        if !self.side_files.listing.iter().all(is_written) {
            return Err(Bypass::OutputUnreadable);
        }
        let digest = || {
            let (_, path) = self.side_files.makes.as_ref()?;
            let bytes = match outputs.others.iter().find(|other| other.path == *path) {
                Some(other) => other.contents.as_ref(),
                None => (*path == self.call.invocation.output).then_some(&outputs.object),
            };
            Some(blake3::hash(bytes?))
        };
        let precompiled = match lineage.origin {
            Some(origin) => Some((digest().ok_or(Bypass::OutputUnreadable)?, origin)),
            None => None,
        };
        Ok(Made {
            outputs: outputs.clone(),
            readings: lineage.readings,
            precompiled,
            is_prefixed: self.is_prefixed,
            day: self.day.clone(),
        })
    }

    /// Stores for both rungs.
    pub(super) fn store(
        &self,
        view: &View,
        subject: &Subject,
        printed: &Printed,
        recorded: Recorded,
        outputs: &Outputs,
        mode: Mode,
    ) -> Result<(), Bypass> {
        if self.options.read_only {
            return Ok(());
        }
        let Recorded {
            entered,
            inputs,
            vouch,
            portable_inputs,
            lineage,
            is_dated,
        } = recorded;
        let is_all_text = lineage.readings.is_empty();
        let made = self.made(outputs, lineage)?;
        let direct = &self.daemon.direct;
        let stored = direct.store(subject.cache, subject.unit, &inputs, vouch, made, mode);
        let entry = stored.map_err(|error| {
            tracing::warn!("cannot store a result: {error}");
            Bypass::StoreFailed
        })?;
        self.is_stored.set(true);
        if is_dated {
            // Its text hides the date, so it is no baseline. Tomorrow it is of no use to anyone.
            return Ok(());
        }
        let is_portable = is_all_text && self.offer(subject, portable_inputs, outputs, entry);
        if is_all_text && subject.toolchain.probe.slice_traits.off.is_none() {
            let text = Text {
                preprocessed: &slices::redact(&printed.text),
                diagnostics: &printed.run.diagnostics,
                sources: CurrentSources::new(view, &entered),
            };
            if mode == Mode::Exact && self.options.mode != Mode::Exact {
                self.daemon.slices.prepare(subject, &text);
            }
            let prefix = subject.unit.prefix.filter(|_| self.is_prefixed);
            if let Err(error) = subject.remember(&text, outputs, entry.result, is_portable, prefix)
            {
                tracing::warn!("cannot store a baseline: {error}");
            }
        }
        if mode == Mode::Exact && !self.is_prefixed {
            self.upload(subject, entry, is_portable);
        }
        Ok(())
    }
}
