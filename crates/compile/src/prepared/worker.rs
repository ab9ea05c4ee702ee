//! The background thread, which prepares or audits one unit at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use bstr::BString;
use recut_cmdline::{Probe, Purpose};
use recut_engine::Engine;
use recut_inputs::Toolchain;
use recut_memory::Work;
use recut_protocol::TrialPlan;
use recut_settings::Mode;
use recut_splice::{Refusal, Source};
use recut_system as os;

use super::audit::Audit;
use super::copies::{CopyCompiler, CopyRunner};
use super::idle_runner::IdleRunner;
use super::includes::{Includes, confirm, snapshot};
use super::parts::Parts;
use super::queue::{Job, Queue, Task};
use super::refusal::refuse;
use super::units::Prepared;
use super::whole::VerifiedIncludes;

/// Another unit's shorter preamble serves if it has this share of the unit's text.
const LEAST_SHARED: f64 = 0.5;

pub fn start(engine: &'static Engine, prepared: &'static Prepared) {
    let work = || loop {
        let (task, began) = (prepared.queue.next(), Instant::now());
        let work = || match task {
            Task::Prepare(job) => prepare(engine, prepared, &job),
            Task::Audit(audit) => {
                if let Err(why) = run_audit(engine, &prepared.queue, &audit) {
                    tracing::debug!(source = %audit.call.invocation.source, "not audited because {why}");
                }
            }
        };
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            tracing::error!("preparing failed");
        }
        let overheads = &engine.records.counters.overheads;
        overheads.update(|overheads| overheads.background += began.elapsed());
    };
    if let Err(error) = thread::Builder::new().spawn(work) {
        tracing::error!("nothing will be prepared: {error}");
        prepared.queue.close();
    }
}

fn run_audit(engine: &Engine, queue: &Queue, audit: &Audit) -> Result<(), Refusal> {
    let scratch = engine.scratch_folder().or_else(refuse)?;
    let runner = IdleRunner {
        call: &audit.call,
        queue,
        temporary_folder: scratch.path(),
    };
    check_same_compiler(&runner, &audit.toolchain)?;
    audit.run(engine, &runner, scratch.path())
}

fn prepare(engine: &Engine, prepared: &Prepared, job: &Job) {
    let cache = &engine.records.cache;
    let mut is_refused = false;
    if job.options.mode == Mode::Splice {
        let parts = attempt(engine, &prepared.queue, job, Purpose::Parts, |compiler| {
            let includes = includes_for(prepared, compiler, job)?;
            let earlier = prepared.parts(&job.unit).and_then(Result::ok);
            let earlier = earlier.filter(|it| Arc::ptr_eq(&it.includes, &includes));
            Parts::make(compiler, includes, earlier.as_deref(), job).map(Arc::new)
        });
        let Some(parts) = parts else { return };
        is_refused = parts.is_err();
        prepared.record(job, cache, |unit| unit.parts = Some(parts));
    }
    if job.is_patched {
        return;
    }
    let whole = attempt(
        engine,
        &prepared.queue,
        job,
        Purpose::Whole,
        |compiler| match prepared.whole(&job.unit).and_then(Result::ok) {
            Some(verified) if verified.covers(compiler, job) => {
                verified.note(compiler.source);
                Ok(verified)
            }
            _ => VerifiedIncludes::make(compiler, includes_for(prepared, compiler, job)?, job)
                .map(Arc::new),
        },
    );
    let Some(whole) = whole else { return };
    is_refused |= whole.is_err() && job.options.mode != Mode::Splice;
    prepared.record(job, cache, |unit| {
        unit.whole = Some(whole);
        unit.refusals = if is_refused { unit.refusals + 1 } else { 0 };
        unit.skipped = 0;
    });
    cache.trim();
}

/// `None` if the job was cancelled.
fn attempt<T>(
    engine: &Engine,
    queue: &Queue,
    job: &Job,
    purpose: Purpose,
    make: impl FnOnce(&CopyCompiler) -> Result<T, Refusal>,
) -> Option<Result<T, Refusal>> {
    let try_it = || {
        let _reservation =
            recut_memory::reserve(Work::Slicing, recut_memory::length_to_slice(&job.printed))
                .or_else(|reason| refuse(format!("of `{}`", reason.name())))?;
        let scratch = engine.scratch_folder().or_else(refuse)?;
        let runner = IdleRunner {
            call: &job.call,
            queue,
            temporary_folder: scratch.path(),
        };
        let (view, source) = (engine.files(&job.options).view(), Source::new(&job.source)?);
        let folder = BString::from(os::bytes(&scratch.path().join(format!("{purpose:?}"))));
        let compiler = CopyCompiler::new(
            &job.call,
            &job.toolchain,
            purpose,
            &view,
            &source,
            folder,
            &runner,
        )?;
        check_same_compiler(&runner, &job.toolchain)?;
        make(&compiler)
    };
    let result = try_it();
    if let Err(why) = &result {
        tracing::debug!(source = %job.call.invocation.source, ?purpose, "not prepared because {why}");
    }
    (!queue.is_cancelled()).then_some(result)
}

/// Fails if the compiler behaves differently when the daemon runs it: a wrapper may read variables
/// that only the build has.
fn check_same_compiler(runner: &IdleRunner, toolchain: &Toolchain) -> Result<(), Refusal> {
    let object = BString::from(os::bytes(&runner.temporary_folder.join("probe.o")));
    let args = runner.call.invocation.probe_args(&object);
    let ran = runner.run(&[TrialPlan { args, object }]).pop().flatten();
    let probe = ran
        .filter(|it| it.succeeded)
        .and_then(|it| Probe::parse(runner.call, &it.stderr).ok());
    match probe.is_some_and(|probe| probe.digests.exact == toolchain.probe.digests.exact) {
        true => Ok(()),
        false => refuse("its compiler behaves differently outside the build's environment"),
    }
}

/// Reuses another unit's precompiled includes if they fit, or else makes new ones.
fn includes_for(
    prepared: &Prepared,
    compiler: &CopyCompiler,
    job: &Job,
) -> Result<Arc<Includes>, Refusal> {
    let copy_commands = &compiler.copy_commands;
    let count = compiler.source.preambles().pop().unwrap_or(0);
    if count == 0 && copy_commands.purpose == Purpose::Whole {
        return refuse("it does not start with includes");
    }
    let is_enough = |includes: &Includes| {
        let share =
            || includes.headers.code.0 as f64 / recut_splice::code_length(&job.printed) as f64;
        includes.count == count
            || copy_commands.purpose == Purpose::Whole && share() >= LEAST_SHARED
    };
    let candidates = prepared.shared_includes(&copy_commands.key(&job.toolchain.digests.exact));
    let includes = match candidates
        .into_iter()
        .find(|it| it.check(compiler).is_ok() && is_enough(it))
    {
        Some(includes) => includes,
        None => {
            let snapshot = snapshot(compiler, &job.inputs)?;
            let includes = Includes::make(compiler, count, &job.inputs, &prepared.folder)?;
            confirm(compiler, &[snapshot])?;
            Arc::new(includes)
        }
    };
    match recut_splice::starts_with_code(&job.printed, &includes.headers) {
        true => Ok(includes),
        false => refuse("its includes read differently by themselves"),
    }
}
