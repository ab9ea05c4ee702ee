//! The last rungs for nvcc. Its steps are run one by one, so that each can be reused.

use std::num::NonZeroUsize;
use std::time::Instant;
use std::{fs, thread};

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::Bypass;
use recut_cuda::{Plan, shell_line};
use recut_engine::{NewResult, Reason, Reply, Run, Stop};
use recut_files::{Input, View, join};
use recut_inputs::Nvcc;
use recut_inputs::preprocessed::marked_files;
use recut_memory::Work;
use recut_protocol::{Cause, Note, Outcome, Script, ScriptResult, SideRuns};
use recut_records::{Cost, Entry, MANIFESTS, Manifest, rules};
use recut_settings::Mode;
use recut_store::codec;
use recut_system as os;

use crate::compile::Compile;
use crate::cuda::{self, Pipeline, StoredSteps};
use crate::nvcc_passes::{self, Pass};
use crate::outputs::CompileOutputs;
use crate::preprocess::CompileFacts;
use crate::storing::{self, Derived, EndedCompile, Production};

/// Passes if a step fails.
pub fn run_steps<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    let (unit, runner) = (&compile.unit, compile.runner);
    let Some(nvcc) = &unit.toolchain.nvcc else {
        return Ok(Reply::PASS);
    };
    let plan = nvcc_passes::plan_steps(compile)?;
    let stored = StoredSteps {
        remotes: runner.remotes(),
        trusts_remotes: runner.records().remotes.trusts(&unit.key),
        cache: unit.cache,
        call: unit.call,
        options: *compile.options(),
        tools: nvcc.tools,
        presentation: unit.presentation,
        used: Default::default(),
    };
    let threads = match unit.call.invocation.nvcc_threads() {
        0 => thread::available_parallelism().map_or(1, NonZeroUsize::get),
        count => count,
    };
    let mut pipeline = Pipeline::new(runner, &plan, &stored, threads);
    let admission = runner.admit()?;
    let began = Instant::now();
    let ran = run_levels(compile, nvcc, &plan, &mut pipeline)?;
    drop(admission);
    let (Some((outputs, passes)), Some(started)) = (ran, pipeline.started) else {
        return Ok(Reply::PASS);
    };
    let architectures = pipeline.architectures;
    runner.note_peak_memory(pipeline.peak_memory);
    if architectures.reused == 0 && !pipeline.has_reused_host {
        let at_once = threads.min(architectures.compiled).max(1);
        runner.record_cost(Cost {
            time: began.elapsed(),
            peak_memory: pipeline.peak_memory * at_once as u64,
        });
    }
    let facts = CompileFacts {
        has_diagnostics: !outputs.stderr.is_empty(),
        has_known_day: false,
    };
    let recorded = nvcc_passes::record(compile, nvcc, passes, started, facts);
    let (outcome, reason) = match recorded {
        Ok(_) if pipeline.has_reused_host => (Outcome::Slice, Cause::SamePreprocessedText.into()),
        Ok(_) => {
            let note = Note::DeviceCodeReused {
                reused: architectures.reused,
                architectures: architectures.reused + architectures.compiled,
            };
            (Outcome::Compiled, note.into())
        }
        Err(reason) => (Outcome::Bypassed(reason), Cause::Bypass(reason).into()),
    };
    let mode = match architectures.is_sliced || pipeline.has_reused_host {
        true => Mode::Code,
        false => Mode::Exact,
    };
    let result = recorded.and_then(|(output, recorded)| {
        storing::new_result(
            compile,
            output,
            recorded,
            &outputs,
            Production::here(compile, mode),
        )
    });
    let host_key = pipeline.host_key;
    let result = result.map(|it| match host_key.filter(|_| pipeline.was_host_silent()) {
        Some(key) => listed_under(compile, key, it),
        None => it,
    });
    let withdraw = move || {
        stored.withdraw();
        if let Some(key) = host_key {
            let _ = unit.cache.put(MANIFESTS, &key, &Manifest::default());
        }
    };
    let derived = Derived {
        outputs,
        mode,
        result,
    };
    Ok(storing::answer(outcome, reason, derived, withdraw).into())
}

/// Has the result's object found under `key` too, once it is stored.
fn listed_under<'a>(compile: &'a Compile, key: Hash, result: NewResult<'a>) -> NewResult<'a> {
    let on_stored = result.on_stored;
    let on_stored = move |entry: Entry, inputs: &[Input]| {
        let manifest =
            Manifest::default().with_state(&[], Entry::new(entry.result, Mode::Code, None));
        let _ = compile.unit.cache.put(MANIFESTS, &key, &manifest);
        on_stored(entry, inputs)
    };
    NewResult {
        on_stored: Box::new(on_stored),
        ..result
    }
}

/// Runs nvcc itself after a step has failed, so that the user sees nvcc's own error. A background
/// job gives up instead.
pub fn run_driver<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    if compile.runner.request.background().is_some() {
        return Err(Bypass::Offloading.into());
    }
    Ok(Reply::Run(Run {
        outcome: Outcome::Compiled,
        reason: Reason::NONE,
        beside: SideRuns::default(),
        on_end: Box::new(|ended, is_prefixed| {
            let ended = EndedCompile::load(compile, ended, is_prefixed)?;
            ended.into_result(compile, Err(Bypass::Offloading), Vec::new())
        }),
    }))
}

/// A digest of all that the host's compile reads, given the pass that shows its text.
fn host_key(compile: &Compile, pipeline: &Pipeline, pass: &Pass) -> Option<Hash> {
    let unit = &compile.unit;
    let scratch = compile.runner.scratch_file("").ok()?;
    // The text has no columns, and none of the generated files' comments.
    let text = pass.text()?.replace(&scratch, "");
    let read = |path: &BString| {
        Some(blake3::hash(
            &fs::read(os::path(&join(&unit.call.folder, path)))
                .ok()?
                .replace(&scratch, ""),
        ))
    };
    let files: Vec<_> = marked_files(&pass.text()?)
        .entered
        .iter()
        .chain(pipeline.host_inputs())
        .map(read)
        .collect::<Option<_>>()?;
    let key = (unit.slice_key(), blake3::hash(&text), files);
    Some(rules::key(&codec::digest(&("host object", key))))
}

/// Runs all steps, each level with the passes that show its inputs. `None` if a step has failed.
fn run_levels(
    compile: &Compile,
    nvcc: &Nvcc,
    plan: &Plan,
    pipeline: &mut Pipeline,
) -> Result<Option<(CompileOutputs, Vec<Pass>)>, Stop> {
    let (call, runner) = (compile.unit.call, compile.runner);
    let (object, depfile) = (
        runner.scratch_file("unit.o")?,
        runner.scratch_file("unit.d")?,
    );
    let depfile_args = call.invocation.nvcc_depfile_args(&depfile);
    let depfile_script = depfile_args.map(|args| Script {
        line: shell_line([&call.program].into_iter().chain(&args)),
        is_driver: true,
        may_use_terminal: false,
    });
    let mut passes = Vec::new();
    for level in 0..=plan.host().level {
        let steps = plan
            .passes()
            .chain([plan.host()])
            .filter(|it| it.level == level);
        let first_new = passes.len();
        for step in steps {
            passes.push(Pass::new(compile, nvcc, plan, step, passes.len())?);
        }
        // If no tool has had to run, the host's text decides whether its compile has to.
        if level == plan.host().level && plan.has_device_code() && pipeline.has_reused_all() {
            let script = passes[first_new].script();
            passes[first_new].note_result(pipeline.run_alone(script)?);
            let key = host_key(compile, pipeline, &passes[first_new]);
            if key.is_some_and(|key| pipeline.reuse_host_object(&key, &object)) {
                break;
            }
        }
        let others = passes[first_new..].iter().map(Pass::script);
        let others = others.chain(depfile_script.clone().filter(|_| level == 0));
        let Some(results) = pipeline.run_level(level, others.collect())? else {
            return Ok(None);
        };
        let mut results = results.into_iter();
        for (pass, result) in passes[first_new..].iter_mut().zip(&mut results) {
            pass.note_result(result);
        }
        if results.any(|depfile| !depfile.succeeded) {
            return Ok(None);
        }
    }
    pipeline.host_key = passes
        .last()
        .and_then(|last| host_key(compile, pipeline, last));
    // The host's compile has read generated files, which the unit's source stands for.
    if let Some(last) = passes.last_mut().filter(|_| plan.has_device_code()) {
        let view = runner.view();
        last.call = cuda::host_call(
            &view,
            call,
            plan,
            plan.host(),
            &cuda::included_by_stub(plan),
        )?;
        last.call.invocation.source = call.invocation.source.clone();
    }
    let length = fs::metadata(os::path(&object)).map_or(0, |file| file.len());
    let _reservation = recut_memory::reserve(Work::Loading, length)?;
    let read = |path: &BString| fs::read(os::path(path)).ok().map(BString::from);
    let ScriptResult { stdout, stderr, .. } = pipeline.printed();
    let outputs = || {
        Some(CompileOutputs {
            object: read(&object)?,
            depfile: depfile_script.map_or(Some(None), |_| read(&depfile).map(Some))?,
            stdout,
            stderr,
            ..CompileOutputs::default()
        })
    };
    Ok(outputs().map(|outputs| (outputs, passes)))
}
