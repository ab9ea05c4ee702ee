//! Answering with a result of an [older format](crate::migration), once its inputs are confirmed.

use std::time::SystemTime;

use recut_cmdline::{Bypass, Language, PreprocessPlan};
use recut_protocol::{Outcome, Outputs};
use recut_settings::Mode;

use super::preprocess::Printed;
use super::{Halt, Request};
use crate::direct::{self, StoredResult};
use crate::files::{Input, View};
use crate::inputs::Recorded;
use crate::migration::OldResult;
use crate::portable;
use crate::slices::{CurrentSources, Subject, Text};

impl Request<'_> {
    /// Returns whether the request is answered. The result is then stored in the present format.
    pub(super) fn answer_from_old_format(
        &mut self,
        view: &View,
        subject: &Subject,
    ) -> Result<bool, Halt> {
        let Some((old, outputs)) = self.old_result(view, subject) else {
            return Ok(false);
        };
        let (printed, mut recorded) = match self.record_without_compile(subject, &outputs) {
            Err(Halt::Bypass(_)) => return Ok(false),
            recorded => recorded?,
        };
        let view = self.daemon.view(&self.options);
        let text = Text {
            preprocessed: &printed.redacted(),
            diagnostics: &printed.run.diagnostics,
            sources: CurrentSources::new(&view, &recorded.entered),
        };
        let fits_any_checkout = || {
            let is_anonymous = |it| portable::are_anonymous(&outputs, self.call, &it);
            recorded.portable_inputs.is_some() && subject.portable().is_some_and(is_anonymous)
        };
        let is_confirmed = old.is_confirmed(subject, &recorded.inputs, &text)
            && (!old.is_portable || fits_any_checkout());
        let both = Input::sorted([&old.inputs[..], &recorded.inputs].concat());
        let Some(vouch) = view.vouch_for(&both).ok().filter(|_| is_confirmed) else {
            return Ok(false);
        };
        if subject.toolchain.nvcc.is_some() {
            // Only the old list has the toolkit's headers that nvcc's generated files include.
            (recorded.inputs, recorded.vouch, recorded.portable_inputs) = (both, vouch, None);
        }
        self.is_prefixed =
            ![None, Some(subject.unit.presentation)].contains(&old.entry.presentation);
        self.note_origin(old.remote);
        self.because("its inputs are as they were at a build by an earlier version of recut");
        let store = |request: &Self| {
            request.store(&view, subject, &printed, recorded, &outputs, Mode::Exact)
        };
        self.reuse(&outputs, Outcome::Direct, store, || ())?;
        Ok(true)
    }

    fn old_result(&mut self, view: &View, subject: &Subject) -> Option<(OldResult, Outputs)> {
        // The compiler has to run in any case.
        if self.options.verify {
            return None;
        }
        let remotes = self.remotes_to_ask(subject);
        let old = OldResult::find(subject, view, &remotes)?;
        let stored = match &old.remote {
            Some(remote) => self.fetch_result(remote, &old.entry, &old.inputs)?,
            None => StoredResult::get(subject.cache, &old.entry.result)?,
        };
        let (outputs, _) = direct::unpack(subject.cache, view, subject.unit, stored)?;
        Some((old, outputs))
    }

    /// Runs every pass of the preprocessor that a compile would have run beside it.
    fn record_without_compile(
        &mut self,
        subject: &Subject,
        outputs: &Outputs,
    ) -> Result<(Printed, Recorded), Halt> {
        let has_diagnostics = !outputs.stderr.is_empty();
        if let Some(nvcc) = &subject.toolchain.nvcc {
            return self.record_nvcc_passes(subject, nvcc, has_diagnostics);
        }
        let mut device_passes = Vec::new();
        let printed = if self.call.invocation.verbatim_language().is_some() {
            Printed::nothing(SystemTime::now())
        } else {
            let mut host = self.preprocess_plan(subject)?;
            if subject.toolchain.probe.language == Language::Cuda {
                host = host.with_includes();
            }
            for architecture in &subject.toolchain.probe.architectures {
                device_passes.push(self.run_preprocessor(host.for_device(architecture))?);
            }
            self.run_preprocessor(host)?
        };
        let view = self.daemon.view(&self.options);
        let record = |pass| self.record(&view, subject, pass, has_diagnostics);
        let join = |all: Recorded, pass| -> Result<_, Bypass> { all.joined(record(pass)?, &view) };
        let recorded = device_passes.iter().try_fold(record(&printed)?, join)?;
        Ok((printed, recorded))
    }

    fn run_preprocessor(&self, plan: PreprocessPlan) -> Result<Printed, Halt> {
        let tried = self.link.try_runs(Some(plan.clone()), Vec::new())?;
        Ok(Printed::read(&plan, tried.preprocessed)?)
    }
}
