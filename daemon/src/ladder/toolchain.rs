//! Asking the compiler about itself, through the launcher.

use std::sync::Arc;

use bstr::BString;
use recut_cmdline::Bypass;
use recut_protocol::{Report, Step};

use super::{Halt, Request, out_of_turn};
use crate::files::View;
use crate::toolchain::Toolchain;

impl Request<'_> {
    pub(super) fn toolchain(&mut self, view: &View) -> Result<Arc<Toolchain>, Halt> {
        if let Some(known) = self.daemon.toolchains.known(view, self.call) {
            return Ok(known);
        }
        self.daemon.toolchains.refuse_wrapper(view, self.call)?;
        if self.call.is_nvcc() {
            return self.nvcc_toolchain(view);
        }
        let object = self.scratch_file("probe.o")?;
        let output = self.probe(self.call.invocation.probe_args(&object))?;
        Ok(self.daemon.toolchains.learn(view, self.call, &output)?)
    }

    /// The driver's standard error.
    pub(super) fn probe(&self, args: Vec<BString>) -> Result<BString, Halt> {
        self.link.send(&Step::Probe { args })?;
        match self.link.receive()? {
            Report::Probed(output) => Ok(output.ok_or(Bypass::UnknownCompiler)?),
            _ => Err(out_of_turn()),
        }
    }
}
