//! Compiles of changed code by itself, which show the daemon whether an old object is still good.

use std::time::Instant;

use recut_protocol::{TrialPlan, TrialResult};

use super::compiler::Compiler;
use super::side_run::SideRun;
use crate::os::SignalTrap;

pub struct Trials(Vec<Option<SideRun>>);

pub fn run(compiler: &Compiler, plans: &[TrialPlan]) -> Vec<TrialResult> {
    let trap = SignalTrap::set();
    Trials::start(compiler, plans).finish(&trap, None)
}

impl Trials {
    pub fn start(compiler: &Compiler, plans: &[TrialPlan]) -> Self {
        let start =
            |plan: &TrialPlan| SideRun::start(compiler, plan.args.clone(), &plan.object).ok();
        Self(plans.iter().map(start).collect())
    }

    pub fn finish(self, trap: &SignalTrap, deadline: Option<Instant>) -> Vec<TrialResult> {
        let result = |run: Option<SideRun>| match run.and_then(|run| run.finish(trap, deadline)) {
            Some((status, stderr)) if status.code().is_some() => TrialResult::Ended {
                succeeded: status.success(),
                stderr: stderr.into(),
            },
            _ => TrialResult::Unfinished,
        };
        self.0.into_iter().map(result).collect()
    }
}
