//! The last rung: the user's command, with the preprocessor beside it to show what it reads.

use recut_engine::{Reason, Reply, Run, Stop};
use recut_files::View;
use recut_protocol::{Outcome, SideRuns};

use crate::compile::Compile;
use crate::preprocess;
use crate::preprocessed::PreprocessorOutput;
use crate::slices::Evidence;
use crate::storing::EndedCompile;

pub fn run<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    if let Some((current, evidence)) = compile.findings.used_change.take() {
        return Ok(run_preprocessed(compile, current.output, evidence));
    }
    let unit = &compile.unit;
    let needs_preprocessor = unit.call.invocation.verbatim_language().is_none();
    let plan = needs_preprocessor
        .then(|| preprocess::plan(compile))
        .transpose()?;
    // In Clang's CUDA mode, the source is also read once for each architecture.
    let mut device_passes = Vec::new();
    if let Some(host) = &plan {
        for architecture in &unit.probe().architectures {
            let pass = host.for_device(architecture);
            device_passes.push(PreprocessorOutput::read(
                &pass,
                preprocess::run(compile, &pass)?,
            ));
        }
    }
    Ok(Reply::Run(Run {
        outcome: Outcome::Compiled,
        reason: Reason::NONE,
        beside: plan.as_ref().map(preprocess::side_run).unwrap_or_default(),
        on_end: Box::new(move |mut ended, is_prefixed| {
            let output = match &plan {
                Some(plan) => PreprocessorOutput::read(plan, ended.tried.preprocessed.take()),
                None => Ok(PreprocessorOutput::nothing(ended.started)),
            };
            EndedCompile::load(compile, ended, is_prefixed)?.into_result(
                compile,
                output,
                device_passes,
            )
        }),
    }))
}

/// For a unit that the slice rung has preprocessed. Its compile checks the changed code for others.
fn run_preprocessed<'a>(
    compile: &'a Compile,
    output: PreprocessorOutput,
    evidence: Option<Evidence<'a>>,
) -> Reply<'a> {
    Reply::Run(Run {
        outcome: Outcome::Compiled,
        reason: Reason::NONE,
        beside: SideRuns::default(),
        on_end: Box::new(move |ended, is_prefixed| {
            let ended = EndedCompile::load(compile, ended, is_prefixed)?;
            if let Some(evidence) = evidence
                && preprocess::is_still_current(compile, &output)
            {
                evidence.learn_from_compile(&ended.ending);
            }
            ended.into_result(compile, Ok(output), Vec::new())
        }),
    })
}
