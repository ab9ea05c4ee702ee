//! Compiles that the user does not see: of changed code by itself, or of a copy of the source.

use std::time::{Duration, Instant};

use recut_cmdline::{Call, PreprocessPlan};
use recut_protocol::{TrialPlan, TrialResult, Tried};

use super::compiler::Compiler;
use super::preprocess::Preprocessor;
use super::side_run::SideRun;
use crate::os::{self, SignalTrap};

/// Far longer than any real unit takes. After this, the real compile runs and reports what is
/// wrong.
const LONGEST_PREPROCESSING: Duration = Duration::from_secs(120);

pub struct Trials(Vec<Option<SideRun>>);

pub fn run(
    compiler: &Compiler,
    call: &Call,
    plan: Option<&PreprocessPlan>,
    trials: &[TrialPlan],
) -> Tried {
    let started = plan.map(|plan| (plan, os::timestamp_boundary()));
    let trap = SignalTrap::set();
    let trials = Trials::start(compiler, trials);
    let preprocessor = started.and_then(|(plan, started)| {
        Preprocessor::start(compiler, &call.invocation, plan, started).ok()
    });
    let deadline = Some(Instant::now() + LONGEST_PREPROCESSING);
    Tried {
        preprocessed: preprocessor.and_then(|it| it.finish(&trap, deadline)),
        trials: trials.finish(&trap, None),
        ..Tried::default()
    }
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
