//! For a unit in which a slice rung has found a change to used code: compile only the functions
//! that the change concerns.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use bstr::BString;
use recut_engine::{NewResult, Reason, Reply, Stop};
use recut_files::{Input, View};
use recut_protocol::{Cause, Note, Outcome};
use recut_records::Entry;
use recut_settings::Mode;
use recut_splice::Refusal;

use crate::compile::Compile;
use crate::current_unit::CurrentUnit;
use crate::functions::{self, Patched};
use crate::prepared::{Audit, refuse};
use crate::preparing;
use crate::storing::{self, Production};

const PATCHES_PER_AUDIT: u64 = 32;

pub fn compile<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    let mut used_change = compile.findings.used_change.borrow_mut();
    let Some((current, evidence)) = used_change.take_if(|_| compile.may_compile_functions()) else {
        let needs_splice_mode = used_change.is_some() && compile.could_compile_functions();
        return Ok(Reply::Pass(Reason {
            cause: None,
            note: needs_splice_mode.then_some(Note::Optimised),
        }));
    };
    let Patched {
        outputs,
        functions,
        is_whole,
    } = match patch(compile, &current) {
        Ok(patched) => patched,
        Err(Refusal(why)) => {
            tracing::debug!(why, "not compiled by function");
            *used_change = Some((current, evidence));
            return Ok(Reply::Pass(Note::NotSpliced(why).into()));
        }
    };
    let reason = Reason {
        cause: Some(Cause::Spliced(functions)),
        note: current.is_predicted().then_some(Note::NoPreprocessorRan),
    };
    let production = Production {
        is_whole,
        ..Production::here(compile, compile.mode_of_patches())
    };
    let plain_time = compile.runner.cost().unwrap_or_default().time;
    preparing::submit_for_parts(compile, &current, &outputs, plain_time);
    let mut derived = storing::derived(compile, current, outputs, production);
    if !is_whole && derived.mode == Mode::Code && is_in_sample(compile) {
        let object = derived.outputs.object.clone();
        derived.result = derived.result.map(|it| audited(compile, it, object));
    }
    let withdraw = || {
        compile
            .compilers
            .slices
            .proofs
            .forbid_patches(&compile.unit.key)
    };
    Ok(storing::answer(Outcome::Spliced, reason, derived, withdraw).into())
}

fn patch(compile: &Compile, current: &CurrentUnit) -> Result<Patched, Refusal> {
    let reservation = compile.reserve_for_slicing(&current.output.text, &current.recorded.entered);
    let (view, redacted) = (compile.runner.view(), current.output.redacted());
    let text = current.text(&view, &redacted);
    let history = compile
        .findings
        .local_baselines
        .get()
        .and_then(Option::as_ref);
    let closest = history.filter(|it| !it.is_foreign).and_then(|it| {
        // Warnings seldom outlast an edit, so a baseline without any comes first.
        let all = it.by_closeness(&text.sources.digests).into_iter();
        all.min_by_key(|baseline| baseline.diagnostic_context.diagnostics.is_some())
    });
    let (slow, began) = (&compile.compilers.slowly_patched, Instant::now());
    let baseline = match closest {
        _ if reservation.is_none() => refuse("that would not fit in the daemon's memory"),
        _ if slow.lock().remove(&compile.unit.key) => {
            refuse("its last patch was no quicker than a whole compile")
        }
        Some(baseline) => Ok(baseline),
        None => refuse("it has not been compiled whole in this folder"),
    }?;
    let patched = functions::compile(compile, &view, baseline, &text)?;
    let is_slow = compile
        .runner
        .cost()
        .is_some_and(|whole| began.elapsed() >= whole.time);
    if is_slow && !compile.options().functions_above.is_zero() {
        slow.lock().insert(compile.unit.key);
    }
    Ok(patched)
}

fn is_in_sample(compile: &Compile) -> bool {
    let options = compile.options();
    let count = || compile.compilers.patches.fetch_add(1, Ordering::Relaxed);
    options.prepare && !options.verify && count().is_multiple_of(PATCHES_PER_AUDIT)
}

/// Has the result checked in the background once it is stored.
fn audited<'a>(compile: &'a Compile, result: NewResult<'a>, object: BString) -> NewResult<'a> {
    let (unit, on_stored) = (&compile.unit, result.on_stored);
    let on_stored = move |entry: Entry, inputs: &[Input]| {
        compile.compilers.prepared.submit_audit(Audit {
            call: unit.call.clone(),
            toolchain: Arc::clone(&unit.toolchain),
            options: *compile.options(),
            unit: unit.key,
            result: entry.result,
            inputs: inputs.to_vec(),
            object,
        });
        on_stored(entry, inputs)
    };
    NewResult {
        on_stored: Box::new(on_stored),
        ..result
    }
}
