//! Compiling a copy of the source on its precompiled includes.

use std::time::Duration;

use recut_cmdline::{PreprocessPlan, Purpose};
use recut_engine::{Reason, Reply, Stop};
use recut_files::View;
use recut_protocol::{Cause, Note, Outcome};
use recut_settings::Mode;
use recut_splice::{Refusal, Source};

use crate::compile::Compile;
use crate::current_unit::CurrentUnit;
use crate::outputs::CompileOutputs;
use crate::prepared::{VerifiedIncludes, refuse};
use crate::preparing::{self, ThroughLauncher, read_source};
use crate::preprocess;
use crate::storing::{self, Production};

/// For a prepared unit whose own tokens were edited. The slice rungs would only delay its compile:
/// even code that it does not use has to be checked. Compiling by function is quicker still.
pub fn after_edit<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let verified = compile
        .compilers
        .prepared
        .whole(&compile.unit.key)
        .and_then(Result::ok);
    let has_new_code = verified
        .filter(|_| compile.is_edited() && !compile.may_compile_functions())
        .is_some_and(|verified| {
            let text = read_source(compile, view)
                .map(|(_, text)| text)
                .unwrap_or_default();
            Source::new(&text).is_ok_and(|source| !verified.was_last_for(&source))
        });
    match has_new_code {
        true => attempt(compile, Cause::SourceEdited.into()),
        false => Ok(Reply::PASS),
    }
}

/// For a unit in which the slice rung has found a change to used code.
pub fn after_used_change<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    let has_used_change = compile.findings.used_change.borrow().is_some();
    match has_used_change {
        true => attempt(compile, Reason::NONE),
        false => Ok(Reply::PASS),
    }
}

fn attempt<'a>(compile: &'a Compile, reason: Reason) -> Result<Reply<'a>, Stop> {
    let (unit, prepared) = (&compile.unit, &compile.compilers.prepared);
    let is_wanted = compile.options().prepare && !compile.findings.has_tried_includes.replace(true);
    let Some(verified) = prepared.whole(&unit.key).filter(|_| is_wanted) else {
        return Ok(Reply::PASS);
    };
    let plan = preprocess::plan_with_depfile(compile)?;
    let admission = match verified {
        Ok(_) => compile.runner.admit()?,
        Err(_) => None,
    };
    let view = compile.runner.view();
    let compiled = verified.and_then(|verified| compile_copy(compile, &view, &verified, &plan));
    drop(admission);
    let (outputs, current, plain_time) = match compiled {
        Ok(compiled) => compiled,
        Err(Refusal(why)) => return Ok(Reply::Pass(Note::PrecompiledIncludesNotUsed(why).into())),
    };
    preparing::submit_for_parts(compile, &current, &outputs, plain_time);
    let derived = storing::derived(
        compile,
        current,
        outputs,
        Production::here(compile, Mode::Code),
    );
    let withdraw = || prepared.forget(&unit.key, unit.cache);
    Ok(storing::answer(Outcome::Precompiled, reason, derived, withdraw).into())
}

/// The preprocessor runs beside it, by `plan`. Also returns the time of a plain compile.
fn compile_copy(
    compile: &Compile,
    view: &View,
    verified: &VerifiedIncludes,
    plan: &PreprocessPlan,
) -> Result<(CompileOutputs, CurrentUnit, Duration), Refusal> {
    let launcher = ThroughLauncher::new(compile.runner, Some(plan.clone()));
    let (input, text) = read_source(compile, view)?;
    let source = Source::new(&text)?;
    let compiler = launcher.copy_compiler(compile, view, &source, Purpose::Whole)?;
    let outputs = verified.compile(&compiler, compile.unit.presentation)?;
    let run = launcher.preprocessed.take();
    let current = preprocess::current_unit(compile, &view.renewed(), plan, run)
        .or_else(|reason| refuse(format!("of `{}`", reason.name())))?;
    let (output, recorded) = (&current.output, &current.recorded);
    if !recorded.can_be_precompiled(&output.text, compile.unit.probe()) {
        return refuse("they would change what the preprocessor reads");
    }
    if !recorded.inputs.contains(&input) {
        return refuse("its source changed meanwhile");
    }
    verified.check_warning_inputs(&compiler, &output.text, &output.run.diagnostics)?;
    Ok((outputs, current, verified.plain_time))
}
