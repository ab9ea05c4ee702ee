//! Compiling reduced text, once for all the units that have the same.

use std::fs;

use bstr::BString;
use recut_protocol::{SideRuns, TrialPlan, TrialResult};
use recut_slicer::Reduced;
use recut_splice::Refusal;
use recut_store::codec;
use recut_system as os;

use super::refusal;
use super::warnings::StandingWarnings;
use crate::compile::Compile;
use crate::prepared::refuse;
use crate::shared_patches::Patch;

/// Returns the object. Fails on any new message, since only the user's command may show one.
pub fn of(
    compile: &Compile,
    reduced: &Reduced,
    warnings: &StandingWarnings,
    round: usize,
) -> Result<BString, Refusal> {
    let patch = match reduced.key {
        Some(key) => shared(compile, reduced, key, round)?,
        None => run_compiler(compile, reduced, round)?,
    };
    match warnings.first_new(&patch.stderr) {
        Some(message) => refuse(format!("compiling its functions gave `{message}`")),
        None => (patch.object).ok_or_else(|| refusal("compiling its functions failed")),
    }
}

fn shared(
    compile: &Compile,
    reduced: &Reduced,
    text: u128,
    round: usize,
) -> Result<Patch, Refusal> {
    let (unit, runner, call) = (&compile.unit, compile.runner, compile.unit.call);
    let flags = call.flags_key(&unit.toolchain.digests.exact);
    // The folders are in the debug info.
    let key = codec::digest(&(
        flags,
        &call.folder,
        &call.logical_folder,
        unit.presentation,
        text,
    ));
    let (proofs, patches) = (
        &compile.compilers.slices.proofs,
        &compile.compilers.shared_patches,
    );
    let _claim = runner
        .wait_for_others(|is_worth_it| proofs.claim_patch(&key, runner.launcher(), is_worth_it));
    if let Some(patch) = patches.get(&key) {
        tracing::debug!(%key, "another unit has compiled these functions");
        return Ok(patch);
    }
    let patch = run_compiler(compile, reduced, round)?;
    if patch.object.is_some() {
        patches.add(key, patch.clone());
    }
    Ok(patch)
}

fn run_compiler(compile: &Compile, reduced: &Reduced, round: usize) -> Result<Patch, Refusal> {
    let (unit, runner) = (&compile.unit, compile.runner);
    let scratch = |suffix| {
        runner
            .scratch_file(&format!("functions{round}.{suffix}"))
            .map_err(|it| refusal(it.name()))
    };
    let (source, object): (BString, BString) = (scratch("i")?, scratch("o")?);
    fs::write(os::path(&source), &reduced.text).map_err(refusal)?;
    let plan = TrialPlan {
        args: (unit.call.invocation).patch_args(unit.probe(), &source, &object),
        object: object.clone(),
    };
    let _admission = runner.admit().map_err(refusal)?;
    compile.note_slicing(|cost| cost.trials += 1);
    let runs = SideRuns {
        preprocess: None,
        trials: vec![plan],
    };
    tracing::debug!(
        bytes = reduced.text.len(),
        key = reduced.key,
        "compiling functions"
    );
    match runner.run_aside(runs).map_err(refusal)?.trials.pop() {
        _ if !unit.toolchain.is_unchanged(&runner.view()) => {
            refuse("the compiler changed meanwhile")
        }
        Some(TrialResult::Ended { succeeded, stderr }) => {
            let object = succeeded.then(|| fs::read(os::path(&object)));
            let object = object.transpose().map_err(refusal)?.map(Into::into);
            Ok(Patch { object, stderr })
        }
        _ => refuse("compiling its functions did not finish"),
    }
}
