//! Direct hits: a stored result for these very inputs, from this folder, another one or a remote.

use std::sync::Arc;

use blake3::Hash;
use recut_engine::{Answer, Keep, Reply, Stop, Verdict};
use recut_files::{View, join};
use recut_protocol::{Cause, Outcome, OutputName, Outputs};
use recut_records::remote::{Remote, UnitRecord};
use recut_records::{Contents, Entry, Origin, StoredResult, portable};
use recut_settings::Mode;

use crate::compile::Compile;
use crate::cuda::source_times;
use crate::day::ask_clock;
use crate::slices::history;
use crate::unit::TranslationUnit;
use crate::{colours, outputs, remote_results};

/// A stored result's outputs, with the origin of a precompiled file among them.
type Hit = (Outputs<Contents>, Option<Origin>);

pub fn own_manifest<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let (unit, manifests) = (&compile.unit, &compile.runner.records().manifests);
    let wanted = |entry: &Entry| unit.accepts(entry, compile.options().mode);
    let find = || manifests.find(view, &unit.key, wanted, |stored| open(unit, view, stored));
    let found = find().or_else(|| {
        // An entry that does not match may expand `__DATE__` and be valid today. Asking the
        // compiler for its date costs a process, so that is done only then.
        let is_for_others = |it: &Entry| it.satisfies(it.mode) && !unit.accepts(it, it.mode);
        let may_be_dated = !unit.shares_clock() && manifests.has(view, &unit.key, is_for_others);
        let clock = may_be_dated.then(|| ask_clock(compile))??;
        unit.compilers_day.set(clock.day).ok()?;
        find()
    });
    Ok(found.map_or(Reply::PASS, |(entry, hit)| {
        answer(
            compile,
            hit,
            entry.mode,
            Keep::Listed(entry),
            Cause::SameInputs,
        )
        .into()
    }))
}

/// A result whose messages were printed in colour serves a call that wants none.
pub fn other_colours<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let (unit, manifests) = (&compile.unit, &compile.runner.records().manifests);
    let coloured = unit.call.coloured_presentation_keys(unit.probe());
    let wanted = |entry: &Entry| {
        entry.satisfies(compile.options().mode)
            && entry.presentation.is_some_and(|it| coloured.contains(&it))
    };
    let open = |stored| {
        let mut hit = open(unit, view, stored)?;
        hit.0.stderr = colours::remove(&hit.0.stderr, unit.probe().family)?;
        Some(hit)
    };
    let found = (!coloured.is_empty() && !unit.call.is_nvcc())
        .then(|| manifests.find(view, &unit.key, wanted, open));
    Ok(found.flatten().map_or(Reply::PASS, |(entry, hit)| {
        let cause = Cause::SameInputsInOtherColours;
        answer(compile, hit, entry.mode, Keep::Listed(entry), cause).into()
    }))
}

pub fn other_checkouts<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let unit = &compile.unit;
    let wanted = |entry: &Entry| unit.accepts(entry, compile.options().mode);
    let find = || {
        let (entry, inputs, snapshot) = portable::find(
            unit.cache,
            view,
            &unit.portable()?,
            &unit.call.folder,
            wanted,
        )?;
        let hit = open(unit, view, StoredResult::get(unit.cache, &entry.result)?)?;
        let keep = Keep::Found(entry, inputs, snapshot);
        Some(answer(
            compile,
            hit,
            entry.mode,
            keep,
            Cause::SameInputsInOtherFolder,
        ))
    };
    Ok(find().map_or(Reply::PASS, Reply::from))
}

pub fn remotes<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let (unit, folder) = (&compile.unit, &compile.unit.call.folder);
    let remotes = compile.runner.remotes_to_ask(&unit.key);
    let portable = remotes.first().and_then(|_| unit.portable());
    let keys: Vec<_> = portable
        .iter()
        .map(|it| it.unit_key)
        .chain([unit.key])
        .collect();
    let wanted = |entry: &Entry| unit.accepts(entry, compile.options().mode);
    let try_record = |remote: &Arc<Remote>, key: &Hash, record: &UnitRecord| {
        let portable = portable.as_ref().filter(|_| *key != unit.key);
        let (entry, inputs, snapshot) =
            portable::find_in(&record.manifest, view, portable, folder, wanted)?;
        remote.prefetch_around(*key, record.batch, folder, compile.runner.files());
        let stored = remote_results::fetch(compile, view, remote, &entry, &inputs)?;
        let hit = open(unit, view, stored).filter(|hit| outputs::are_expected(unit, &hit.0))?;
        let url = remote.setting.url();
        let keep = Keep::Found(entry, inputs, snapshot);
        Some(Answer {
            is_remote: true,
            ..answer(
                compile,
                hit,
                entry.mode,
                keep,
                Cause::SameInputsOnRemote { url },
            )
        })
    };
    let ask = |remote: &Arc<Remote>| remote.find(&keys, |key, it| try_record(remote, key, it));
    Ok(remotes
        .iter()
        .find_map(ask)
        .map_or(Reply::PASS, Reply::from))
}

/// Unpacks a stored result, unless a precompiled file or an mtime that it depends on has changed.
fn open(unit: &TranslationUnit, view: &View, stored: StoredResult) -> Option<Hit> {
    let (outputs, made) = outputs::unpack(unit, view, stored)?;
    if unit.toolchain.records_source_times() {
        let main = outputs
            .files
            .iter()
            .find(|it| it.name == OutputName::Main)?;
        let object = main.contents.clone()?.load(unit.cache).ok()?;
        source_times::are_same(unit.cache, &unit.key, &blake3::hash(&object)).then_some(())?;
    }
    if let Some((digest, origin)) = &made {
        // Store the origin again: it may have been evicted, or replaced by another for the same
        // bytes.
        let _ = origin.publish(unit.cache, digest);
    }
    Some((outputs, made.map(|(_, origin)| origin)))
}

fn answer<'a>(
    compile: &'a Compile,
    (outputs, origin): Hit,
    mode: Mode,
    keep: Keep<'a>,
    cause: Cause,
) -> Answer<'a> {
    let unit = &compile.unit;
    let on_verdict = move |verdict| match (verdict, origin, &unit.side_files.makes) {
        (Verdict::Wrong, ..) => history::withdraw(unit),
        (Verdict::Confirmed, Some(origin), Some((_, path))) => {
            // The precompiled file that the compiler has just left may have other bytes.
            let path = join(&unit.call.folder, path);
            origin.publish_for_file(unit.cache, &compile.runner.view(), &path);
        }
        (Verdict::Confirmed, ..) => {}
    };
    Answer {
        outcome: Outcome::Direct,
        reason: cause.into(),
        outputs,
        mode,
        keep,
        is_remote: false,
        on_verdict: Box::new(on_verdict),
    }
}
