//! The last rung: running the compiler, and noting what it cost.

use std::io::ErrorKind;
use std::time::Instant;

use recut_cmdline::{Bypass, PreprocessPlan};
use recut_protocol::{
    Compiled, Diversion, Ending, Outcome, Report, SideOutput, Stage, Step, TrialPlan,
};

use super::prefix::Route;
use super::preprocess::Printed;
use super::{Halt, Request, out_of_turn};
use crate::costs::Cost;
use crate::slices::Subject;
use crate::traffic::{Admission, Room};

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
            return self.store_and_finish(subject, printed, compiled);
        }
        let plan = self.preprocess_plan(subject)?;
        let mut compiled = self.compile(Outcome::Compiled, Some(plan.clone()), Vec::new())?;
        let printed = Printed::read(&plan, compiled.preprocessed.take());
        self.store_and_finish(subject, printed, compiled)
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
        let mut compiled = match self.link.receive() {
            Ok(Report::Compiled(compiled)) => compiled,
            Ok(_) => return Err(out_of_turn()),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(Halt::Unread),
            Err(error) => return Err(error.into()),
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
}
