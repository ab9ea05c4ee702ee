//! A slice hit: preprocess the unit, and reuse an old object if only unused code has changed.

use recut_cmdline::Bypass;
use recut_engine::{Answer, Reply, Run, Stop};
use recut_files::View;
use recut_object::Verdict;
use recut_protocol::{Cause, Ending, Outcome, SideRuns};
use recut_records::baselines::History;

use super::comparing::{baselines, gather, plan_trials, remote_baselines, side_runs, slice_hit};
use crate::compile::Compile;
use crate::outputs::CompileOutputs;
use crate::preprocess;
use crate::preprocessed::PreprocessorOutput;
use crate::slices::{Candidate, Claim, Comparison, Evidence, Need, Text, history};
use crate::storing::EndedCompile;

pub fn compare<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let (unit, slices) = (&compile.unit, &compile.compilers.slices);
    let history = match baselines(compile, view) {
        _ if compile.findings.used_change.borrow().is_some() => return Ok(Reply::PASS),
        Ok(history) => history,
        Err(reason) => return Ok(Reply::Pass(reason)),
    };
    let plan = preprocess::plan_with_depfile(compile)?;
    let run = preprocess::run(compile, &plan)?;
    let view = compile.runner.view();
    let current = match preprocess::current_unit(compile, &view, &plan, run) {
        Ok(current) => current,
        Err(Bypass::PrecompiledHeader) => {
            return Ok(Reply::Pass(Cause::NewPrecompiledHeader.into()));
        }
        Err(Bypass::TimeMacro) => return Ok(Reply::Pass(Cause::ExpandsTime.into())),
        Err(reason) => return Ok(run_command(compile, Cause::PreprocessorFailed, Err(reason))),
    };
    let is_portable = current.recorded.portable_inputs.is_some();
    if history.is_foreign && !is_portable {
        return Ok(run_command(
            compile,
            Cause::NeverCompiledInThisFolder,
            Ok(current.output),
        ));
    }
    let Some(reservation) =
        compile.reserve_for_slicing(&current.output.text, &current.recorded.entered)
    else {
        return Ok(run_command(
            compile,
            Cause::NoStoredResult,
            Ok(current.output),
        ));
    };
    let redacted = current.output.redacted();
    let text = current.text(&view, &redacted);
    // Where a stand-in gave no excerpt, this text would give none either.
    let closest = history.by_closeness(&text.sources.digests).first().copied();
    if let Some(baseline) = closest.filter(|_| !compile.may_compile_functions()) {
        slices.excerpts.collect(unit, baseline, &text);
    }
    let (comparison, is_remote) = compare_with_all(compile, history, &text, is_portable);
    drop(reservation);
    compile.note_slicing(|cost| {
        cost.preprocessed_bytes = current.output.text.len();
        cost.slicer_time = comparison.slicer_time;
    });
    let (candidate, evidence) = match (comparison.verdict, comparison.evidence) {
        (Ok(candidate), Some(evidence)) => (candidate, evidence),
        (verdict, evidence) => {
            (compile.findings.used_change).replace(Some((current, evidence)));
            return Ok(Reply::Pass(verdict.err().unwrap_or_default()));
        }
    };
    let claim = gather(compile, &evidence)?;
    Ok(match evidence.need() {
        Need::Nothing => Reply::from(Answer {
            is_remote,
            ..slice_hit(compile, current, candidate, None)
        }),
        Need::Unprovable => {
            let cause = Cause::UnusedChangeMayMatter(candidate.change);
            run_command(compile, cause, Ok(current.output))
        }
        Need::Trials | Need::Compile => check(compile, current.output, candidate, evidence, claim)?,
    })
}

/// Compares with the local baselines and, failing that, with the closest of each remote. Also
/// returns whether a remote's can be reused. No proof comes from a remote: whatever differs from
/// its baseline is checked on this machine.
fn compare_with_all<'r>(
    compile: &Compile<'r>,
    local: &History,
    text: &Text,
    is_portable: bool,
) -> (Comparison<'r>, bool) {
    let (unit, slices) = (&compile.unit, &compile.compilers.slices);
    let mut best = slices.compare(unit, local, text);
    if best.verdict.is_ok() {
        return (best, false);
    }
    let histories = remote_baselines(compile).iter();
    for (remote, history) in histories.filter(|it| is_portable || !it.1.is_foreign) {
        let Some(baseline) = history.better_than_any_in(local, &text.sources.digests) else {
            continue;
        };
        // Store the new text's packs first: the baseline shares most of them, and those need no
        // download.
        let _ = history::pack(unit, text, &CompileOutputs::default(), baseline.result);
        let is_complete = remote.fetch_baseline(baseline);
        compile.runner.keep_alive();
        if !is_complete {
            continue;
        }
        let other = slices.compare(unit, &History::default().with(baseline.clone()), text);
        if other.verdict.is_ok() {
            return (other, true);
        }
        if best.evidence.is_none() {
            best = other;
        }
    }
    (best, false)
}

/// Runs the user's command for a unit that has been preprocessed already.
fn run_command<'a>(
    compile: &'a Compile,
    cause: Cause,
    output: Result<PreprocessorOutput, Bypass>,
) -> Reply<'a> {
    Reply::Run(Run {
        outcome: Outcome::Compiled,
        reason: cause.into(),
        beside: SideRuns::default(),
        on_end: Box::new(move |ended, is_prefixed| {
            EndedCompile::load(compile, ended, is_prefixed)?.into_result(
                compile,
                output,
                Vec::new(),
            )
        }),
    })
}

/// Has the unit compiled as the check of changed code that no unit has compiled yet. Others wait
/// for its `claim`.
fn check<'a>(
    compile: &'a Compile,
    output: PreprocessorOutput,
    candidate: Candidate,
    evidence: Evidence<'a>,
    claim: Claim<'a>,
) -> Result<Reply<'a>, Bypass> {
    let trials = match candidate.is_shared {
        true => plan_trials(compile, &evidence.open_trials(true))?,
        false => Vec::new(),
    };
    let old_outputs = candidate.outputs;
    Ok(Reply::Run(Run {
        outcome: Outcome::Checking,
        reason: Cause::UnusedChangeUnchecked(candidate.change).into(),
        beside: side_runs(&trials),
        on_end: Box::new(move |mut ended, is_prefixed| {
            let trial_results = std::mem::take(&mut ended.tried.trials);
            let ended = EndedCompile::load(compile, ended, is_prefixed)?;
            if preprocess::is_still_current(compile, &output) {
                evidence.learn_from_trials(&trials, &trial_results);
                evidence.learn_from_compile(&ended.ending);
                if let Some(how) = object_difference(compile, &ended.ending, &old_outputs) {
                    let source = &compile.unit.call.invocation.source;
                    tracing::info!(%source, "unused code changed the object: {how}");
                    evidence.refute();
                }
            }
            drop(claim);
            ended.into_result(compile, Ok(output), Vec::new())
        }),
    }))
}

fn object_difference(
    compile: &Compile,
    ending: &Ending<CompileOutputs>,
    old: &CompileOutputs,
) -> Option<String> {
    let Ending::Succeeded(new) = ending else {
        return None;
    };
    // Only one of the two may have been compiled from preprocessed text, with other columns.
    let verdict = match compile.unit.prefix {
        Some(_) => recut_object::compare_without_debug_info(&new.object, &old.object),
        None => recut_object::compare_split(new.split_object(), old.split_object()),
    };
    match verdict {
        Verdict::Different(how) => Some(how),
        _ => None,
    }
}
