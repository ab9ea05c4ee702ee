//! nvcc's steps for a call, and the runs of the preprocessor that show what each pass reads.

use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Call, PreprocessPlan, SearchPath};
use recut_cuda::{Plan, Step, TEMPORARY};
use recut_engine::Stop;
use recut_files::parent;
use recut_inputs::{Nvcc, Recorded};
use recut_protocol::{Preprocessed, Script, ScriptResult, Scripts};

use crate::compile::Compile;
use crate::cuda;
use crate::identify::probe;
use crate::preprocess::{self, CompileFacts};
use crate::preprocessed::{PreprocessorOutput, read_text};

/// A run of the preprocessor with the flags of one of nvcc's passes.
pub struct Pass {
    pub call: Call,
    plan: PreprocessPlan,
    /// Set once it has succeeded.
    stderr: Option<BString>,
}

impl Pass {
    /// `number` keeps its output apart from that of the others.
    pub fn new(
        compile: &Compile,
        nvcc: &Nvcc,
        plan: &Plan,
        step: &Step,
        number: usize,
    ) -> Result<Self, Bypass> {
        let call = cuda::host_call(&compile.runner.view(), compile.unit.call, plan, step, &[])?;
        let output = compile.runner.scratch_file(&format!("pass{number}.i"))?;
        Ok(Self {
            plan: PreprocessPlan::new(&call, &nvcc.host.probe, output).with_includes(),
            call,
            stderr: None,
        })
    }

    pub fn script(&self) -> Script {
        cuda::quiet_script(&self.call, &self.plan.args(&self.call.invocation), &[])
    }

    pub fn note_result(&mut self, result: ScriptResult) {
        self.stderr = result.succeeded.then_some(result.stderr);
    }

    /// What it printed, once it has succeeded.
    pub fn text(&self) -> Option<Vec<u8>> {
        self.stderr
            .as_ref()
            .and_then(|_| read_text(&self.plan.output).ok())
    }

    fn output(&self, started: SystemTime) -> Result<PreprocessorOutput, Bypass> {
        let run = self
            .stderr
            .as_ref()
            .and_then(|it| SearchPath::split_from(it));
        let run = run.map(|(search_path, diagnostics)| Preprocessed {
            started,
            search_path,
            diagnostics,
        });
        PreprocessorOutput::read(&self.plan, run)
    }
}

/// The user's command as steps that write only in the scratch folder.
pub fn plan_steps(compile: &Compile) -> Result<Plan, Stop> {
    let (call, invocation) = (compile.unit.call, &compile.unit.call.invocation);
    let object = compile.runner.scratch_file("unit.o")?;
    let args = ["--dryrun".into()]
        .into_iter()
        .chain(call.typed_args.clone());
    let dryrun = probe(compile.runner, args.collect())?;
    let is_as_parsed = |plan: &Plan| {
        plan.host().value("-o") == Some(&invocation.output)
            && plan.depfile.as_ref() == invocation.depfile.as_ref().map(|it| &it.path)
            && plan
                .passes()
                .all(|pass| pass.words.contains(&invocation.source))
            && (plan.has_device_code() || plan.host().words.contains(&invocation.source))
    };
    let plan = Plan::parse(&dryrun, parent(&object)).filter(is_as_parsed);
    Ok(plan
        .and_then(|plan| plan.writing_to(&object))
        .ok_or(Bypass::Offloading)?)
}

/// What the passes over the source read, without any of nvcc's steps.
pub fn run_and_record(
    compile: &Compile,
    nvcc: &Nvcc,
    facts: CompileFacts,
) -> Result<(PreprocessorOutput, Recorded), Stop> {
    let plan = plan_steps(compile)?;
    let mut passes = Vec::new();
    for step in plan.passes() {
        passes.push(Pass::new(compile, nvcc, &plan, step, passes.len())?);
    }
    let ran = compile.runner.run_scripts(Scripts {
        variables: plan.variables.clone(),
        scripts: passes.iter().map(Pass::script).collect(),
        at_once: 1,
    })?;
    for (pass, result) in passes.iter_mut().zip(ran.results) {
        pass.note_result(result);
    }
    Ok(record(compile, nvcc, passes, ran.started, facts)?)
}

/// The inputs of all passes, with the text of the last.
pub fn record(
    compile: &Compile,
    nvcc: &Nvcc,
    passes: Vec<Pass>,
    started: SystemTime,
    facts: CompileFacts,
) -> Result<(PreprocessorOutput, Recorded), Bypass> {
    let view = compile.runner.view();
    let mut all: Option<(PreprocessorOutput, Recorded)> = None;
    for pass in passes {
        compile.runner.keep_alive();
        let mut output = pass.output(started)?;
        output.text = without_generated_files(&output.text);
        let recorded =
            preprocess::record_call(compile, &view, (&pass.call, &nvcc.host), &output, facts)?;
        let recorded = match all {
            Some((_, earlier)) => earlier.joined(recorded, &view)?,
            None => recorded,
        };
        all = Some((output, recorded));
    }
    all.filter(|_| compile.unit.toolchain.is_unchanged(&view))
        .ok_or(Bypass::InputChanged)
}

fn without_generated_files(text: &[u8]) -> Vec<u8> {
    let names_file = |line: &[u8]| line.starts_with(b"# ") || line.starts_with(b"#include");
    let is_generated = |line: &&[u8]| names_file(line) && line.contains_str(TEMPORARY);
    bstr::concat(
        text.lines_with_terminator()
            .filter(|line| !is_generated(line)),
    )
}
