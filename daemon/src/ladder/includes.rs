//! A second run of the preprocessor, for a unit whose macros put the names of includes together.

use std::fs;
use std::time::UNIX_EPOCH;

use recut_cmdline::{Bypass, Language, PreprocessPlan};

use super::Request;
use super::preprocess::{Printed, read_text};
use crate::os;
use crate::slices::Subject;

impl Request<'_> {
    /// The text of `printed` with each `#include` that was obeyed.
    pub(super) fn text_with_includes(
        &self,
        subject: &Subject,
        printed: &Printed,
    ) -> Result<Vec<u8>, Bypass> {
        let toolchain = subject.toolchain;
        // CUDA's passes always print them. Stored text serves only if it leads to the same inputs.
        if toolchain.nvcc.is_some()
            || toolchain.probe.language == Language::Cuda
            || printed.is_redacted
        {
            return Ok(printed.text.clone());
        }
        // One run may be recorded several times.
        let run = printed
            .run
            .started
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let folder = self.scratch.as_ref().ok_or(Bypass::StoreFailed)?;
        let path = folder.path().join(format!("includes{}.i", run.as_nanos()));
        if !path.exists() {
            let plan = PreprocessPlan::new(self.call, &toolchain.probe, os::bytes(&path).into());
            let tried = self.link.try_runs(Some(plan.with_includes()), Vec::new());
            if !tried.is_ok_and(|tried| tried.preprocessed.is_some()) {
                let _ = fs::remove_file(&path);
            }
        }
        read_text(os::bytes(&path))
    }
}
