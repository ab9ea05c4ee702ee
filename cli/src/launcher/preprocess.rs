//! The preprocessor run from which the daemon learns a unit's inputs and text.

use std::io;
use std::time::{Instant, SystemTime};

use recut_cmdline::{Invocation, PreprocessPlan, SearchPath};
use recut_protocol::Preprocessed;

use super::compiler::Compiler;
use super::side_run::SideRun;
use crate::os::SignalTrap;

pub struct Preprocessor {
    run: SideRun,
    started: SystemTime,
}

impl Preprocessor {
    pub fn start(
        compiler: &Compiler,
        invocation: &Invocation,
        plan: &PreprocessPlan,
        started: SystemTime,
    ) -> io::Result<Self> {
        let run = SideRun::start(compiler, plan.args(invocation), &plan.output)?;
        Ok(Self { run, started })
    }

    /// `None` if it fails, or is still running at the deadline.
    pub fn finish(self, trap: &SignalTrap, deadline: Option<Instant>) -> Option<Preprocessed> {
        let (_, stderr) = self
            .run
            .finish(trap, deadline)
            .filter(|(status, _)| status.success())?;
        let (search_path, diagnostics) = SearchPath::split_from(&stderr)?;
        Some(Preprocessed {
            started: self.started,
            search_path,
            diagnostics,
        })
    }
}
