//! What the two slice rungs share: finding baselines, gathering evidence, and the answer.

use std::sync::Arc;

use recut_cmdline::Bypass;
use recut_engine::{Answer, Caller, Reason, Stop};
use recut_files::View;
use recut_protocol::{Cause, Note, Outcome, SideRuns, TrialPlan};
use recut_records::baselines::History;
use recut_records::remote::Remote;
use recut_settings::Mode;
use recut_slicer::Trial;
use recut_splice::Source;

use crate::compile::Compile;
use crate::current_unit::CurrentUnit;
use crate::preparing::read_source;
use crate::slices::{self, Candidate, Claim, Evidence, Need, history};
use crate::storing::{self, Production};

/// The local baselines, unless the slice rungs have to pass. There may be none, if a remote has some.
pub fn baselines<'a>(compile: &'a Compile, view: &View) -> Result<&'a History, Reason> {
    let load = || {
        let local = history::load(&compile.unit);
        local.or_else(|| (!remote_baselines(compile).is_empty()).then(History::default))
    };
    let local = (compile.has_slices()).then(|| compile.findings.local_baselines.get_or_init(load));
    let history = local.and_then(Option::as_ref).ok_or(Reason::NONE)?;
    match !compile.may_compile_functions() && is_saved_with_new_code(compile, view, history) {
        true => Err(Cause::SourceEdited.into()),
        false => Ok(history),
    }
}

/// Whether this is work ahead on a source whose tokens were just edited. Its user is about to
/// build, and comparing would only delay the compile: even unused code has to be checked.
fn is_saved_with_new_code(compile: &Compile, view: &View, history: &History) -> bool {
    let tokens = |text: &[u8]| Some(Source::new(text).ok()?.token_digest());
    let differs = || {
        let (input, text) = read_source(compile, view).ok()?;
        let is_only_change = compile.changed_files == [input.path];
        let old = is_only_change.then(|| history.last_source(compile.unit.cache))??;
        Some(tokens(&old)? != tokens(&text)?)
    };
    let caller = &compile.runner.request.caller;
    matches!(
        caller,
        Caller::Ahead {
            follows_save: true,
            ..
        }
    ) && differs() == Some(true)
}

pub fn remote_baselines<'a>(compile: &'a Compile) -> &'a [(Arc<Remote>, History)] {
    compile.findings.remote_baselines.get_or_init(|| {
        let (unit, mut found) = (&compile.unit, Vec::new());
        for remote in compile.runner.remotes_to_ask(&unit.key) {
            let portable = unit.portable().map(|it| it.slice_key);
            let keys: Vec<_> = [unit.slice_key()].into_iter().chain(portable).collect();
            for (history, is_foreign) in remote.histories(&keys).into_iter().zip([false, true]) {
                found.extend(history.map(|mut history| {
                    history.is_foreign = is_foreign;
                    (Arc::clone(&remote), history)
                }));
            }
        }
        found
    })
}

/// Waits for the evidence that others are gathering, claims the rest, and runs its trials.
pub fn gather<'e>(compile: &Compile, evidence: &Evidence<'e>) -> Result<Claim<'e>, Stop> {
    let runner = compile.runner;
    let claim =
        runner.wait_for_others(|is_worth_it| evidence.claim(runner.launcher(), is_worth_it));
    if evidence.need() == Need::Trials {
        let trials = plan_trials(compile, &evidence.open_trials(false))?;
        let results = runner.run_aside(side_runs(&trials))?.trials;
        // A trial's text is private, so only the compiler can have changed under it.
        if compile.unit.toolchain.is_unchanged(&runner.view()) {
            evidence.learn_from_trials(&trials, &results);
        }
    }
    Ok(claim)
}

/// Writes each trial to a scratch file. Returns its key and how to compile it.
pub fn plan_trials(compile: &Compile, trials: &[&Trial]) -> Result<Vec<(u128, TrialPlan)>, Bypass> {
    let plan = |trial: &&Trial| {
        compile.note_slicing(|cost| cost.trials += 1);
        let name = format!("trial{}", compile.findings.slicing.get().trials);
        let stem = compile.runner.scratch_file(&name)?;
        let plan = slices::plan_trial(trial, &stem, compile.unit.call, compile.unit.probe());
        Ok((trial.key, plan.or(Err(Bypass::StoreFailed))?))
    };
    trials.iter().map(plan).collect()
}

pub fn side_runs(trials: &[(u128, TrialPlan)]) -> SideRuns {
    SideRuns {
        preprocess: None,
        trials: trials.iter().map(|(_, plan)| plan.clone()).collect(),
    }
}

/// Answers with the object of a candidate whose evidence is complete.
pub fn slice_hit<'a>(
    compile: &'a Compile,
    current: CurrentUnit,
    candidate: Candidate,
    note: Option<Note>,
) -> Answer<'a> {
    let production = Production {
        // The baseline or a proof may have come through the `prefix_command`.
        is_prefixed: compile.unit.prefix.is_some(),
        ..Production::here(compile, Mode::Code)
    };
    let derived = storing::derived(compile, current, candidate.outputs, production);
    let cause = Some(Cause::UnusedChange(candidate.change));
    let withdraw = || history::withdraw(&compile.unit);
    storing::answer(Outcome::Slice, Reason { cause, note }, derived, withdraw)
}
