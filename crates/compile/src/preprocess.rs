//! Running the preprocessor, and recording the inputs that its output shows.

use std::fs;
use std::time::UNIX_EPOCH;

use bstr::BString;
use recut_cmdline::{Bypass, Call, Language, PreprocessPlan};
use recut_engine::Stop;
use recut_files::View;
use recut_inputs::{Recorded, Run, Toolchain};
use recut_protocol::{LARGEST_DEPFILE, Preprocessed, SideRuns};
use recut_system as os;

use crate::compile::Compile;
use crate::current_unit::CurrentUnit;
use crate::preprocessed::{PreprocessorOutput, read_text, read_up_to};
use crate::project_header;

/// What is known of the compile that a run of the preprocessor stands for.
#[derive(Clone, Copy, Default)]
pub struct CompileFacts {
    pub has_diagnostics: bool,
    /// The date of the compile is known, so a result that expands `__DATE__` can be stored for that
    /// day.
    pub has_known_day: bool,
}

pub fn plan(compile: &Compile) -> Result<PreprocessPlan, Bypass> {
    let output = compile.runner.scratch_file("unit.i")?;
    Ok(plan_to(compile, output))
}

fn plan_to(compile: &Compile, output: BString) -> PreprocessPlan {
    let mut plan = PreprocessPlan::new(compile.unit.call, compile.unit.probe(), output);
    plan.substitute = project_header::substitute(&compile.unit, &compile.runner.view());
    plan
}

/// For a run that has to stand in for the compile's depfile too.
pub fn plan_with_depfile(compile: &Compile) -> Result<PreprocessPlan, Bypass> {
    let mut plan = plan(compile)?;
    if compile.unit.call.invocation.depfile.is_some() {
        plan.depfile = Some(compile.runner.scratch_file("unit.d")?);
    }
    Ok(plan)
}

pub fn side_run(plan: &PreprocessPlan) -> SideRuns {
    SideRuns {
        preprocess: Some(plan.clone()),
        trials: Vec::new(),
    }
}

/// `None` if the preprocessor fails.
pub fn run(compile: &Compile, plan: &PreprocessPlan) -> Result<Option<Preprocessed>, Stop> {
    Ok(compile.runner.run_aside(side_run(plan))?.preprocessed)
}

/// Preprocesses `text` in place of the source, and returns the redacted output. `None` if there is
/// any message.
pub fn run_stand_in(compile: &Compile, text: &[u8]) -> Option<Vec<u8>> {
    let own = os::path(&compile.unit.call.invocation.source);
    let extension = own.extension().unwrap_or_default().to_string_lossy();
    let scratch = |name: &str| compile.runner.scratch_file(name).ok();
    let source = scratch(&format!("stand-in.{extension}"))?;
    fs::write(os::path(&scratch("stand-in.inc")?), text).ok()?;
    fs::write(os::path(&source), "#include \"stand-in.inc\"\n").ok()?;
    let plan = plan(compile).ok()?.with_stand_in(source);
    let output = PreprocessorOutput::read(&plan, run(compile, &plan).ok()?).ok()?;
    let messages = &output.run.diagnostics;
    tracing::debug!(bytes = text.len(), %messages, "preprocessed a stand-in");
    messages.is_empty().then(|| output.redacted().into_owned())
}

/// Reads and records a run that was planned with its depfile.
pub fn current_unit(
    compile: &Compile,
    view: &View,
    plan: &PreprocessPlan,
    run: Option<Preprocessed>,
) -> Result<CurrentUnit, Bypass> {
    let output = PreprocessorOutput::read(plan, run)?;
    let recorded = record(compile, view, &output, CompileFacts::default())?;
    let read = |path: &BString| read_up_to(path, LARGEST_DEPFILE, Bypass::OutputTooLarge);
    let depfile = plan.depfile.as_ref().map(read).transpose()?.map(Into::into);
    Ok(CurrentUnit {
        depfile: project_header::confirm(compile, &recorded, depfile)
            .ok_or(Bypass::PrecompiledHeader)?,
        output,
        recorded,
    })
}

/// The inputs of the run, if they have not changed since it started.
pub fn record(
    compile: &Compile,
    view: &View,
    output: &PreprocessorOutput,
    facts: CompileFacts,
) -> Result<Recorded, Bypass> {
    let run_by = (compile.unit.call, &*compile.unit.toolchain);
    record_call(compile, view, run_by, output, facts)
}

/// The same for a run that another compiler made on the request's behalf.
pub fn record_call(
    compile: &Compile,
    view: &View,
    (call, toolchain): (&Call, &Toolchain),
    output: &PreprocessorOutput,
    facts: CompileFacts,
) -> Result<Recorded, Bypass> {
    let (unit, portable) = (&compile.unit, compile.unit.portable());
    let run = Run {
        call,
        toolchain,
        side_files: &unit.side_files,
        cache: unit.cache,
        unit: unit.key,
        portable: portable.as_ref(),
        text: &output.text,
        text_with_includes: &|| text_with_includes(compile, output),
        search_path: &output.run.search_path,
        started: output.run.started,
        has_diagnostics: facts.has_diagnostics,
        may_expand_date: facts.has_known_day,
    };
    recut_inputs::record(view, &compile.compilers.facts, &run)
}

/// Whether no input of the run has changed since it started. If one has, a compile that ran
/// meanwhile says nothing about this text, whatever it printed.
pub fn is_still_current(compile: &Compile, output: &PreprocessorOutput) -> bool {
    let view = compile.runner.view();
    record(compile, &view, output, CompileFacts::default()).is_ok()
}

/// The text with each `#include` that was obeyed, for a unit whose macros put the names of headers
/// together. This takes a second run.
fn text_with_includes(compile: &Compile, output: &PreprocessorOutput) -> Result<Vec<u8>, Bypass> {
    let unit = &compile.unit;
    // CUDA's passes always print them. Stored text serves only if it leads to the same inputs.
    if unit.toolchain.nvcc.is_some()
        || unit.probe().language == Language::Cuda
        || output.is_redacted
    {
        return Ok(output.text.clone());
    }
    // One run may be recorded several times.
    let started = output.run.started.duration_since(UNIX_EPOCH);
    let name = format!("includes{}.i", started.unwrap_or_default().as_nanos());
    let path = compile.runner.scratch_file(&name)?;
    if !os::path(&path).exists() {
        let plan = plan_to(compile, path.clone()).with_includes();
        if !matches!(run(compile, &plan), Ok(Some(_))) {
            let _ = fs::remove_file(os::path(&path));
        }
    }
    read_text(&path)
}
