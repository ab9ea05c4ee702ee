//! A direct hit on a result that an earlier version has listed, once its inputs are confirmed.
//!
//! The result is then stored in the present format, so the check is made once.

use std::sync::Arc;
use std::time::SystemTime;

use recut_cmdline::{Bypass, Language};
use recut_engine::{Answer, Reply, Stop};
use recut_files::{Input, View};
use recut_inputs::Recorded;
use recut_protocol::{Cause, Outcome};
use recut_records::migration::{self, OLD_MANIFESTS, OLD_PORTABLE_MANIFESTS, OldManifest};
use recut_records::remote::Remote;
use recut_records::{Entry, Manifest, StoredResult, portable};
use recut_settings::Mode;

use crate::checkouts::are_relocatable;
use crate::compile::Compile;
use crate::outputs::{self, CompileOutputs};
use crate::preprocess::{self, CompileFacts};
use crate::preprocessed::PreprocessorOutput;
use crate::slices::CurrentSources;
use crate::storing::{self, Derived, Production};
use crate::{nvcc_passes, remote_results};

/// A plain result whose inputs, as an old manifest lists them, are unchanged.
struct OldResult {
    entry: Entry,
    inputs: Vec<Input>,
    /// It may have been compiled in another checkout.
    is_portable: bool,
    /// Where it lies, unless that is the local cache.
    remote: Option<Arc<Remote>>,
}

pub fn confirm<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let unit = &compile.unit;
    // With `verify`, the compiler has to run in any case.
    let found = (!compile.options().verify)
        .then(|| find(compile, view))
        .flatten();
    let Some((outputs, old)) = found.and_then(|old| Some((load(compile, view, &old)?, old))) else {
        return Ok(Reply::PASS);
    };
    let facts = CompileFacts {
        has_diagnostics: !outputs.stderr.is_empty(),
        has_known_day: false,
    };
    let (output, mut recorded) = match record_all_passes(compile, facts) {
        Err(Stop::Bypass(_)) => return Ok(Reply::PASS),
        recorded => recorded?,
    };
    let view = compile.runner.view();
    let files = CurrentSources::new(&view, &recorded.entered).digests;
    let (then, now) = (
        (&old.entry.result, &old.inputs[..]),
        (&files[..], &output.redacted()[..], &recorded.inputs[..]),
    );
    let fits_any_checkout = || {
        let is_relocatable = |it| are_relocatable(&outputs, unit.call, &it);
        recorded.portable_inputs.is_some() && unit.portable().is_some_and(is_relocatable)
    };
    let is_confirmed = migration::is_confirmed(unit.cache, &unit.slice_key(), then, now)
        && (!old.is_portable || fits_any_checkout());
    let both = Input::sorted([&old.inputs[..], &recorded.inputs].concat());
    let Some(snapshot) = view.snapshot(&both).ok().filter(|_| is_confirmed) else {
        return Ok(Reply::PASS);
    };
    if unit.toolchain.nvcc.is_some() {
        // Only the old list has the toolkit's headers that nvcc's generated files include.
        (recorded.inputs, recorded.snapshot, recorded.portable_inputs) = (both, snapshot, None);
    }
    let mut production = Production::here(compile, Mode::Exact);
    production.is_prefixed = ![None, Some(unit.presentation)].contains(&old.entry.presentation);
    // No compile has run here, so it may go back to the remote that it came from, and to no other.
    production.remotes.narrow_to(old.remote.as_ref());
    let derived = Derived {
        mode: production.mode,
        result: storing::new_result(compile, output, recorded, &outputs, production),
        outputs,
    };
    let reason = Cause::SameInputsInOldFormat.into();
    Ok(Reply::from(Answer {
        is_remote: old.remote.is_some(),
        ..storing::answer(Outcome::Direct, reason, derived, || ())
    }))
}

/// In the local cache or, failing that, on a remote.
fn find(compile: &Compile, view: &View) -> Option<OldResult> {
    let unit = &compile.unit;
    let portable = unit
        .call
        .old_portable(&unit.toolchain.digests, unit.probe());
    let mut places = vec![(OLD_MANIFESTS, unit.key, None)];
    places.extend((portable.iter()).map(|it| (OLD_PORTABLE_MANIFESTS, it.unit_key, Some(it))));
    let search = |manifest: Manifest, portable, remote: Option<&Arc<Remote>>| {
        let wanted = |entry: &Entry| unit.accepts(entry, Mode::Exact);
        let (entry, inputs, _) =
            portable::find_in(&manifest, view, portable, &unit.call.folder, wanted)?;
        Some(OldResult {
            entry,
            inputs,
            is_portable: Option::is_some(&portable),
            remote: remote.cloned(),
        })
    };
    let local = places.iter().find_map(|(kind, key, portable)| {
        let manifest: OldManifest = unit.cache.get(*kind, key)?;
        search(manifest.plain_states()?, *portable, None)
    });
    let on_remote = |remote: &Arc<Remote>| {
        let keys: Vec<_> = places.iter().map(|place| place.1).collect();
        let mut manifests = remote.old_manifests(&keys).into_iter().zip(&places);
        manifests.find_map(|(manifest, place)| search(manifest?, place.2, Some(remote)))
    };
    local.or_else(|| {
        compile
            .runner
            .remotes_to_ask(&unit.key)
            .iter()
            .find_map(on_remote)
    })
}

fn load(compile: &Compile, view: &View, old: &OldResult) -> Option<CompileOutputs> {
    let unit = &compile.unit;
    let stored = match &old.remote {
        Some(remote) => remote_results::fetch(compile, view, remote, &old.entry, &old.inputs)?,
        None => StoredResult::get(unit.cache, &old.entry.result)?,
    };
    let (list, _) = outputs::unpack(unit, view, stored)?;
    (old.remote.is_none() || outputs::are_expected(unit, &list)).then_some(())?;
    CompileOutputs::load(list, unit.cache).ok()
}

/// Runs every pass of the preprocessor that a compile would have run beside it.
fn record_all_passes(
    compile: &Compile,
    facts: CompileFacts,
) -> Result<(PreprocessorOutput, Recorded), Stop> {
    let unit = &compile.unit;
    if let Some(nvcc) = &unit.toolchain.nvcc {
        return nvcc_passes::run_and_record(compile, nvcc, facts);
    }
    let run = |plan| -> Result<_, Stop> {
        Ok(PreprocessorOutput::read(
            &plan,
            preprocess::run(compile, &plan)?,
        )?)
    };
    let mut device_passes = Vec::new();
    let output = if unit.call.invocation.verbatim_language().is_some() {
        PreprocessorOutput::nothing(SystemTime::now())
    } else {
        let mut host = preprocess::plan(compile)?;
        if unit.probe().language == Language::Cuda {
            host = host.with_includes();
        }
        for architecture in &unit.probe().architectures {
            device_passes.push(run(host.for_device(architecture))?);
        }
        run(host)?
    };
    let view = compile.runner.view();
    let record = |pass| preprocess::record(compile, &view, pass, facts);
    let join = |all: Recorded, pass| -> Result<_, Bypass> { all.joined(record(pass)?, &view) };
    let recorded = device_passes.iter().try_fold(record(&output)?, join)?;
    Ok((output, recorded))
}
