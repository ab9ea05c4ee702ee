//! Hands an edited unit to the background worker, and compiles copies of its source through the
//! launcher.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use recut_cmdline::{PreprocessPlan, Purpose};
use recut_engine::Runner;
use recut_files::{Input, Seen, View};
use recut_inputs::{Entered, Recorded};
use recut_memory::Work;
use recut_protocol::{Preprocessed, SideRuns, TrialPlan, TrialResult};
use recut_settings::Mode;
use recut_splice::{Refusal, Source};

use crate::compile::Compile;
use crate::current_unit::CurrentUnit;
use crate::outputs::CompileOutputs;
use crate::prepared::{CopyCompiler, CopyRunner, Job, Ran, refuse};
use crate::preprocessed::PreprocessorOutput;

/// Runs the compiler in the launcher, for a build that is waiting. If the launcher is lost, the
/// next step notices.
pub struct ThroughLauncher<'a> {
    runner: &'a Runner<'a>,
    /// To run beside the first compile.
    preprocess: Cell<Option<PreprocessPlan>>,
    pub preprocessed: Cell<Option<Preprocessed>>,
}

impl<'a> ThroughLauncher<'a> {
    pub fn new(runner: &'a Runner, preprocess: Option<PreprocessPlan>) -> Self {
        Self {
            runner,
            preprocess: preprocess.into(),
            preprocessed: Cell::default(),
        }
    }

    pub fn copy_compiler(
        &'a self,
        compile: &'a Compile,
        view: &'a View,
        source: &'a Source,
        purpose: Purpose,
    ) -> Result<CopyCompiler<'a>, Refusal> {
        let Ok(folder) = self.runner.scratch_file(&format!("{purpose:?}")) else {
            return refuse("there is no room for temporary files");
        };
        let (call, toolchain) = (compile.unit.call, &compile.unit.toolchain);
        CopyCompiler::new(call, toolchain, purpose, view, source, folder, self)
    }
}

impl CopyRunner for ThroughLauncher<'_> {
    fn run(&self, plans: &[TrialPlan]) -> Vec<Option<Ran>> {
        let runs = SideRuns {
            preprocess: self.preprocess.take(),
            trials: plans.to_vec(),
        };
        let tried = self.runner.run_aside(runs).unwrap_or_default();
        self.preprocessed.set(tried.preprocessed);
        let ran = |result| match result {
            TrialResult::Ended { succeeded, stderr } => Some(Ran {
                succeeded,
                stderr,
                cost: None,
            }),
            TrialResult::Unfinished => None,
        };
        tried.trials.into_iter().map(ran).collect()
    }
}

/// Hands a unit that is being edited to the background. `outputs` must be a plain compile's,
/// proved equal to one, or patched.
pub fn submit(
    compile: &Compile,
    view: &View,
    output: &PreprocessorOutput,
    recorded: &Recorded,
    outputs: &CompileOutputs,
    plain_time: Duration,
) {
    let (unit, options) = (&compile.unit, *compile.options());
    let [source, headers @ ..] = &recorded.entered[..] else {
        return;
    };
    let includes_itself = || headers.iter().any(|it| it.file.real == source.file.real);
    let is_worthwhile = compile.is_edited()
        && !recorded.is_dated
        && recorded.can_be_precompiled(&output.text, unit.probe())
        && plain_time >= options.prepare_above
        && outputs.stdout.is_empty()
        && recorded.precompiled_files.reads.is_empty()
        && !includes_itself()
        && compile
            .reserve_for_slicing(&output.text, &recorded.entered)
            .is_some();
    let Some(text) = is_worthwhile.then(|| view.read(&source.file)).flatten() else {
        return;
    };
    let path = unit.source_path();
    let other_inputs = recorded.inputs.iter().filter(|input| input.path != path);
    let excerpts = &compile.compilers.slices.excerpts;
    let restricts_names = headers.iter().any(Entered::restricts_names)
        || options.mode == Mode::Splice
            && excerpts.may_restrict_names(unit, view, &recorded.entered, &output.text);
    compile.compilers.prepared.submit(Job {
        call: unit.call.clone(),
        toolchain: Arc::clone(&unit.toolchain),
        options,
        unit: unit.key,
        presentation: unit.presentation,
        source: text,
        printed: output.text.clone(),
        preprocessor_stderr: output.run.diagnostics.clone(),
        restricts_names,
        inputs: other_inputs.cloned().collect(),
        object: outputs.object.clone(),
        is_patched: recut_object::patch::is_patched(&outputs.object),
        stderr: outputs.stderr.clone(),
        depfile: outputs.depfile.clone().map(|text| unit.wrap_depfile(text)),
        plain_time,
    });
}

/// After an edit that needed no plain compile, only parts are left to prepare.
pub fn submit_for_parts(
    compile: &Compile,
    current: &CurrentUnit,
    outputs: &CompileOutputs,
    plain_time: Duration,
) {
    if compile.options().mode == Mode::Splice {
        let outputs = CompileOutputs {
            depfile: current.depfile.clone(),
            ..outputs.clone()
        };
        let (view, output, recorded) = (compile.runner.view(), &current.output, &current.recorded);
        submit(compile, &view, output, recorded, &outputs, plain_time);
    }
}

/// The source as an input, and its text.
pub fn read_source(compile: &Compile, view: &View) -> Result<(Input, Vec<u8>), Refusal> {
    let path = compile.unit.source_path();
    let read = || {
        let Seen::File(file) = view.look(&path).seen else {
            return None;
        };
        let _reservation = recut_memory::reserve(Work::Scanning, file.stamp.size).ok()?;
        let is_plain = compile.compilers.facts.of(view, &file)?.refusal.is_none();
        let text = view.read(&file).filter(|_| is_plain)?;
        drop(compile.reserve_for_slicing(&text, &[])?);
        Some((Input::contents(&path, &file, blake3::hash(&text)), text))
    };
    read().map_or_else(
        || refuse("its source cannot be read, is too large, or embeds a file"),
        Ok,
    )
}
