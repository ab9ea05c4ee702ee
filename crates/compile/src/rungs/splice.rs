//! Compiling only the parts of a prepared unit that an edit has changed.

use recut_cmdline::{Bypass, Purpose};
use recut_engine::{NewResult, Reply, Stop};
use recut_files::{Input, View};
use recut_protocol::{Cause, CompiledFunction, Note, Outcome};
use recut_records::PrecompiledFiles;
use recut_settings::Mode;
use recut_splice::{Refusal, Source};

use crate::compile::Compile;
use crate::outputs::CompileOutputs;
use crate::prepared::{Spliced, refuse};
use crate::preparing::{ThroughLauncher, read_source};
use crate::storing::{self, Derived, Production};

pub fn splice<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let (unit, prepared) = (&compile.unit, &compile.compilers.prepared);
    // Why the unit is not compiled by function says more than that it has no parts yet.
    let is_left_to_patches = compile.may_compile_functions() && prepared.parts(&unit.key).is_none();
    if compile.options().mode != Mode::Splice || is_left_to_patches {
        return Ok(Reply::PASS);
    }
    let (spliced, source) = match compile_parts(compile, view) {
        Ok(spliced) => spliced,
        Err(Refusal(why)) => return Ok(Reply::Pass(Note::NotSpliced(why).into())),
    };
    let functions = spliced.compiled.into_iter().map(|it| CompiledFunction {
        name: it.name,
        reason: it.reason,
        is_unchanged: it.is_unchanged,
    });
    let reason = Cause::Spliced(functions.collect()).into();
    let mut inputs = spliced.parts.inputs().to_vec();
    inputs.insert(inputs.partition_point(|it| it.path < source.path), source);
    prepared.update_parts(&unit.key, spliced.parts, unit.cache);
    let derived = Derived {
        result: new_result(compile, view, inputs, &spliced.outputs),
        outputs: spliced.outputs,
        mode: Mode::Splice,
    };
    let withdraw = || prepared.forget(&unit.key, unit.cache);
    Ok(storing::answer(Outcome::Spliced, reason, derived, withdraw).into())
}

/// Also returns the source as an input.
fn compile_parts(compile: &Compile, view: &View) -> Result<(Spliced, Input), Refusal> {
    let parts = match compile.compilers.prepared.parts(&compile.unit.key) {
        _ if !compile.options().prepare => refuse("the `prepare` setting is off"),
        Some(parts) => parts,
        None => {
            refuse("its parts are not ready; they are made after an edit, if it compiles slowly")
        }
    }?;
    let (input, text) = read_source(compile, view)?;
    let (source, launcher) = (
        Source::new(&text)?,
        ThroughLauncher::new(compile.runner, None),
    );
    let compiler = launcher.copy_compiler(compile, view, &source, Purpose::Parts)?;
    Ok((parts.splice(&compiler, &compile.unit)?, input))
}

/// No preprocessor has read the headers, so the result is no baseline and stays in this folder.
fn new_result<'a>(
    compile: &Compile,
    view: &View,
    inputs: Vec<Input>,
    outputs: &CompileOutputs,
) -> Result<NewResult<'a>, Bypass> {
    Ok(NewResult {
        snapshot: view.snapshot(&inputs).or(Err(Bypass::InputChanged))?,
        inputs,
        mode: Mode::Splice,
        scope: storing::scope_of(compile, outputs, &Production::here(compile, Mode::Splice)),
        details: outputs.details(&compile.unit, PrecompiledFiles::default())?,
        on_stored: Box::new(|_, _| None),
    })
}
