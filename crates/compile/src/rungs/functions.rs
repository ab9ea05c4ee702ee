//! For an unoptimised unit in which the slice rung has found a change to used code: compile only
//! the functions that the change concerns.

use recut_engine::{Reply, Stop};
use recut_files::View;
use recut_protocol::{Cause, Note, Outcome};
use recut_settings::Mode;
use recut_splice::Refusal;

use crate::compile::Compile;
use crate::functions::{self, Patched};
use crate::outputs::CompileOutputs;
use crate::prepared::refuse;
use crate::preprocess::CurrentUnit;
use crate::storing::{self, Production};
use crate::slices::history;

pub fn compile<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    let mut used_change = compile.findings.used_change.borrow_mut();
    let Some((current, evidence)) = used_change.take_if(|_| compile.may_compile_functions()) else {
        return Ok(Reply::PASS);
    };
    let Patched { outputs, functions } = match patch(compile, &current) {
        Ok(patched) => patched,
        Err(Refusal(why)) => {
            tracing::debug!(why, "not compiled by function");
            *used_change = Some((current, evidence));
            return Ok(Reply::Pass(Note::NotSpliced(why).into()));
        }
    };
    let outputs = CompileOutputs {
        depfile: current.depfile,
        ..outputs
    };
    let production = Production {
        is_whole: false,
        ..Production::here(compile, Mode::Code)
    };
    let result = storing::new_result(compile, current.output, current.recorded, &outputs, production);
    let withdraw = || history::withdraw(&compile.unit);
    let reason = Cause::Spliced(functions).into();
    Ok(storing::answer(Outcome::Spliced, reason, outputs, result, withdraw).into())
}

fn patch(compile: &Compile, current: &CurrentUnit) -> Result<Patched, Refusal> {
    let reservation = compile.reserve_for_slicing(&current.output.text, &current.recorded.entered);
    let (view, redacted) = (compile.runner.view(), current.output.redacted());
    let text = current.text(&view, &redacted);
    let history = compile.findings.local_baselines.get().and_then(Option::as_ref);
    let closest = history.filter(|it| !it.is_foreign).and_then(|it| {
        // Warnings seldom outlast an edit, so a baseline without any comes first.
        let all = it.by_closeness(&text.sources.digests).into_iter();
        all.min_by_key(|baseline| baseline.diagnostic_context.diagnostics.is_some())
    });
    match closest {
        _ if reservation.is_none() => refuse("that would not fit in the daemon's memory"),
        Some(baseline) => functions::compile(compile, &view, baseline, &text),
        None => refuse("it has not been compiled whole in this folder"),
    }
}
