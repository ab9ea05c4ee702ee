//! Checks a sample of the patched objects against a whole compile, at idle priority.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::Call;
use recut_engine::Engine;
use recut_files::Input;
use recut_inputs::Toolchain;
use recut_object::Verdict;
use recut_protocol::{Options, TrialPlan};
use recut_splice::Refusal;
use recut_system as os;

use super::copies::CopyRunner;
use super::refusal::refuse;
use crate::slices::Proofs;

/// An answer that has been given.
pub struct Audit {
    pub call: Call,
    pub toolchain: Arc<Toolchain>,
    pub options: Options,
    pub unit: Hash,
    pub result: Hash,
    pub inputs: Vec<Input>,
    pub object: BString,
}

impl Audit {
    /// Fails if it cannot tell. `runner` must give the compiler that the build has.
    pub fn run(
        &self,
        engine: &Engine,
        runner: &dyn CopyRunner,
        scratch: &Path,
    ) -> Result<(), Refusal> {
        let view = engine.files(&self.options).view();
        let snapshot = view
            .snapshot(&self.inputs)
            .or_else(|_| refuse("it has been edited again"))?;
        let [object, depfile] =
            ["whole.o", "whole.d"].map(|it| BString::from(os::bytes(&scratch.join(it))));
        let args =
            (self.call.invocation).redirected_args(self.toolchain.probe.family, &object, &depfile);
        let plan = TrialPlan { args, object };
        let ran = runner.run(std::slice::from_ref(&plan)).pop().flatten();
        let view = view.renewed();
        // A failure may be the machine's, so it says nothing of the answer.
        if !ran.is_some_and(|it| it.succeeded)
            || !view.still_holds(&snapshot)
            || !self.toolchain.is_unchanged(&view)
        {
            return refuse("its whole compile failed, or an input changed meanwhile");
        }
        let whole = fs::read(os::path(&plan.object)).or_else(refuse)?;
        let source = &self.call.invocation.source;
        match recut_object::compare(&whole, &self.object) {
            Verdict::Different(how) => {
                let records = &engine.records;
                records.manifests.withdraw(&self.unit, &self.result);
                Proofs::new(Arc::clone(&records.index)).forbid_patches(&self.unit);
                records.counters.update(|it| it.verify_mismatches += 1);
                tracing::error!(
                    "VERIFY MISMATCH for {source}: {how}. Remove its object and build again."
                );
            }
            _ => tracing::debug!(%source, "a whole compile agrees with its patched object"),
        }
        Ok(())
    }
}
