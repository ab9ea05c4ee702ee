//! The last rung: the user's command, with the preprocessor beside it to show what it reads.

use recut_engine::{Reason, Reply, Run, Stop};
use recut_files::View;
use recut_protocol::Outcome;

use crate::compile::Compile;
use crate::preprocess;
use crate::preprocessed::PreprocessorOutput;
use crate::storing::EndedCompile;

pub fn run<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    let (unit, used_change) = (&compile.unit, compile.findings.used_change.take());
    let is_preprocessed = used_change.as_ref().is_some_and(|it| !it.0.is_predicted());
    let needs_preprocessor = !is_preprocessed && unit.call.invocation.verbatim_language().is_none();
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
            let run = ended.tried.preprocessed.take();
            let nothing = PreprocessorOutput::nothing(ended.started);
            let ended = EndedCompile::load(compile, ended, is_prefixed)?;
            // This compile checks the changed code for other units.
            if let Some((current, Some(evidence))) = &used_change
                && preprocess::is_still_current(compile, &current.output)
            {
                evidence.learn_from_compile(&ended.ending);
            }
            let output = match &plan {
                Some(plan) => PreprocessorOutput::read(plan, run),
                None => Ok(used_change.map_or(nothing, |it| it.0.output)),
            };
            ended.into_result(compile, output, device_passes)
        }),
    }))
}
