//! The background thread, which prepares one unit at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use bstr::BString;
use recut_cmdline::{Probe, Purpose};
use recut_protocol::TrialPlan;
use recut_settings::Mode;
use recut_splice::{Refusal, Source};

use super::idle_runner::IdleRunner;
use super::includes::{Includes, confirm, vouch};
use super::whole::Proof;
use super::{Job, Parts, Workshop, refuse};
use crate::daemon::Daemon;
use crate::memory_limit::{self, Work};
use crate::os;

/// Another unit's shorter preamble serves if it has this share of the unit's text.
const LEAST_SHARED: f64 = 0.5;

pub fn start(daemon: &'static Daemon) {
    let work = || loop {
        let job = daemon.prepared.queue.next();
        if catch_unwind(AssertUnwindSafe(|| prepare(daemon, &job))).is_err() {
            tracing::error!(source = %job.call.invocation.source, "preparing failed");
        }
    };
    if let Err(error) = thread::Builder::new().spawn(work) {
        tracing::error!("nothing will be prepared: {error}");
        daemon.prepared.queue.close();
    }
}

fn prepare(daemon: &Daemon, job: &Job) {
    let prepared = &daemon.prepared;
    let mut is_refused = false;
    if job.options.mode == Mode::Splice {
        let parts = attempt(daemon, job, Purpose::Parts, |workshop| {
            let includes = includes_for(daemon, workshop, job)?;
            let earlier = prepared.parts(&job.unit).and_then(Result::ok);
            let earlier = earlier.filter(|it| Arc::ptr_eq(&it.includes, &includes));
            Parts::make(workshop, includes, earlier.as_deref(), job).map(Arc::new)
        });
        let Some(parts) = parts else { return };
        is_refused = parts.is_err();
        prepared.record(job, &daemon.cache, |unit| unit.parts = Some(parts));
    }
    let whole = attempt(daemon, job, Purpose::Whole, |workshop| {
        match prepared.whole(&job.unit).and_then(Result::ok) {
            Some(proof) if proof.covers(workshop, job) => {
                proof.note(workshop.source);
                Ok(proof)
            }
            _ => Proof::make(workshop, includes_for(daemon, workshop, job)?, job).map(Arc::new),
        }
    });
    let Some(whole) = whole else { return };
    is_refused |= whole.is_err() && job.options.mode != Mode::Splice;
    prepared.record(job, &daemon.cache, |unit| {
        unit.whole = Some(whole);
        unit.refusals = if is_refused { unit.refusals + 1 } else { 0 };
        unit.skipped = 0;
    });
    daemon.cache.trim();
}

/// `None` if the job was cancelled.
fn attempt<T>(
    daemon: &Daemon,
    job: &Job,
    purpose: Purpose,
    make: impl FnOnce(&Workshop) -> Result<T, Refusal>,
) -> Option<Result<T, Refusal>> {
    let queue = &daemon.prepared.queue;
    let try_it = || {
        let _room =
            memory_limit::reserve(Work::Slicing, memory_limit::length_to_slice(&job.printed))
                .or_else(|reason| refuse(format!("of `{}`", reason.name())))?;
        let scratch = daemon.scratch_folder().or_else(refuse)?;
        let runner = IdleRunner {
            call: &job.call,
            queue,
            temporary_folder: scratch.path(),
        };
        let (view, source) = (daemon.view(&job.options), Source::new(&job.source)?);
        let folder = BString::from(os::bytes(&scratch.path().join(format!("{purpose:?}"))));
        let workshop = Workshop::new(
            &job.call,
            &job.toolchain,
            purpose,
            &view,
            &source,
            folder,
            &runner,
        )?;
        check_same_compiler(&workshop, job)?;
        make(&workshop)
    };
    let made = try_it();
    if let Err(why) = &made {
        tracing::debug!(source = %job.call.invocation.source, ?purpose, "not prepared because {why}");
    }
    (!queue.is_cancelled()).then_some(made)
}

/// A wrapper may read variables that the daemon does not have.
fn check_same_compiler(workshop: &Workshop, job: &Job) -> Result<(), Refusal> {
    let object = workshop.copy(b"")?;
    let args = job.call.invocation.probe_args(&object);
    let ran = workshop.run(&[TrialPlan { args, object }]);
    let probe = ran
        .ok()
        .and_then(|ran| Probe::parse(&job.call, &ran[0].stderr).ok());
    match probe.is_some_and(|probe| probe.digest == job.toolchain.probe.digest) {
        true => Ok(()),
        false => refuse("its compiler behaves differently outside the build's environment"),
    }
}

/// Those of any unit that fit, or else new ones.
fn includes_for(daemon: &Daemon, workshop: &Workshop, job: &Job) -> Result<Arc<Includes>, Refusal> {
    let stand_in = &workshop.stand_in;
    let count = workshop.source.preambles().pop().unwrap_or(0);
    if count == 0 && stand_in.purpose == Purpose::Whole {
        return refuse("it does not start with includes");
    }
    let is_enough = |includes: &Includes| {
        let share =
            || includes.headers.code.0 as f64 / recut_splice::code_length(&job.printed) as f64;
        includes.count == count || stand_in.purpose == Purpose::Whole && share() >= LEAST_SHARED
    };
    let known = daemon
        .prepared
        .shared_includes(&stand_in.key(&job.toolchain.digest));
    let includes = match known
        .into_iter()
        .find(|it| it.check(workshop).is_ok() && is_enough(it))
    {
        Some(includes) => includes,
        None => {
            let vouch = vouch(workshop, &job.inputs)?;
            let includes = Includes::make(workshop, count, &job.inputs, &daemon.prepared.folder)?;
            confirm(workshop, &[vouch])?;
            Arc::new(includes)
        }
    };
    match recut_splice::starts_with_code(&job.printed, &includes.headers) {
        true => Ok(includes),
        false => refuse("its includes read differently by themselves"),
    }
}
