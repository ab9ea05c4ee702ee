//! Clang's CUDA mode, in which the source is read once for the host and once for each architecture.

use recut_cmdline::Bypass;
use recut_protocol::{Ending, Outcome};
use recut_settings::Mode;

use super::preprocess::Printed;
use super::{Halt, Request};
use crate::slices::Subject;

impl Request<'_> {
    pub(super) fn compile_with_device_passes(&mut self, subject: &Subject) -> Result<(), Halt> {
        let host = self.preprocess_plan(subject)?;
        let mut passes = Vec::new();
        for architecture in &subject.toolchain.probe.architectures {
            let plan = host.for_device(architecture);
            let run = self
                .link
                .try_runs(Some(plan.clone()), Vec::new())?
                .preprocessed;
            passes.push(Printed::read(&plan, run));
        }
        let mut compiled = self.compile(Outcome::Compiled, Some(host.clone()), Vec::new())?;
        let printed = Printed::read(&host, compiled.preprocessed.take());
        let Ending::Succeeded(outputs) = &compiled.ending else {
            return self.store_and_finish(subject, printed, compiled);
        };
        let view = self.daemon.view(&self.options);
        let record = |pass: &Printed| self.record(&view, subject, pass, !outputs.stderr.is_empty());
        let stored: Result<(), Bypass> = printed.and_then(|printed| {
            let mut recorded = record(&printed)?;
            for pass in passes {
                recorded = recorded.joined(record(&pass?)?, &view)?;
            }
            self.store(&view, subject, &printed, recorded, outputs, Mode::Exact)
        });
        stored.unwrap_or_else(|reason| self.count_bypass(reason));
        self.finish()
    }
}
