//! A precompiled header that the project's own build has made.
//!
//! The preprocessor reads the header's text instead, so its output can be compared like any other.
//! What it cannot show is whether the compiler accepts the precompiled form, and the depfile.

use bstr::{BString, ByteSlice};
use recut_cmdline::{Family, Role};
use recut_files::{Seen, View, join};
use recut_inputs::Recorded;
use recut_protocol::{LARGEST_DEPFILE, SideRuns, TrialPlan, TrialResult};
use recut_records::Origin;
use rustc_hash::FxHashSet;

use crate::compile::Compile;
use crate::outputs::stored_depfile;
use crate::preprocessed::{read_text, read_up_to};
use crate::unit::TranslationUnit;

/// Meson puts only `NAME.gch` on the include path. Returns such a forced include, and the header
/// that it was made from.
pub fn substitute(unit: &TranslationUnit, view: &View) -> Option<(BString, BString)> {
    let invocation = &unit.call.invocation;
    let name = invocation.values(Role::ForcedInclude).next();
    let name = name.filter(|_| unit.probe().family == Family::Gcc)?;
    let folders = [&b"."[..]]
        .into_iter()
        .chain(invocation.values(Role::IncludeDir));
    let paths: Vec<_> = folders
        .map(|it| join(&unit.call.folder, &join(it, name)))
        .collect();
    let is_absent = |path: &BString| matches!(view.look(path).seen, Seen::Absent { .. });
    paths.iter().all(is_absent).then_some(())?;
    let origin = |path: &BString| Origin::at(unit.cache, view, &[path, &b".gch"[..]].concat());
    let header = paths.iter().find_map(origin)?.files.into_iter().next()?;
    Some((name.into(), header.path))
}

/// The depfile that a compile would write, given the preprocessor's or a stored one. `None` unless
/// the compiler would use the precompiled header without a word.
pub fn confirm(
    compile: &Compile,
    recorded: &Recorded,
    depfile: Option<BString>,
) -> Option<Option<BString>> {
    if recorded.reads_header_with_other_options {
        return None;
    }
    if recorded.precompiled_members.is_empty() {
        return recorded
            .precompiled_files
            .reads
            .is_empty()
            .then_some(depfile);
    }
    let (unit, runner) = (&compile.unit, compile.runner);
    let [text, written] = ["header.i", "header.d"].map(|it| runner.scratch_file(it).ok());
    let (text, written) = text.zip(written)?;
    let check = TrialPlan {
        args: (unit.call.invocation).header_check_args(unit.probe(), &text, &written),
        object: text.clone(),
    };
    let runs = SideRuns {
        preprocess: None,
        trials: vec![check],
    };
    match runner.run_aside(runs).ok()?.trials.pop()? {
        TrialResult::Ended {
            succeeded: true,
            stderr,
        } if stderr.is_empty() => {}
        _ => return None,
    }
    let is_gcc = unit.probe().family == Family::Gcc;
    if is_gcc
        && !read_text(&text)
            .ok()?
            .contains_str("\n#pragma GCC pch_preprocess ")
    {
        return None;
    }
    let Some(depfile) = depfile else {
        return Some(None);
    };
    match is_gcc {
        true => read_up_to(
            &written,
            LARGEST_DEPFILE,
            recut_cmdline::Bypass::OutputTooLarge,
        )
        .ok()
        .map(|it| Some(it.into())),
        false => with_clangs_order(compile, recorded, &depfile).map(Some),
    }
}

/// Clang's compile lists the header's files before the source, and its preprocessor after it. So
/// this is a baseline's depfile that names the same files.
fn with_clangs_order(compile: &Compile, recorded: &Recorded, listed: &[u8]) -> Option<BString> {
    let call = compile.unit.call;
    // A precompiled header has its files' names without doubled slashes.
    let path = |name: &[u8]| join(&call.folder, name).replace("//", "/");
    let prerequisites = |text: &[u8]| -> Vec<_> {
        let words = text.fields_with(|it| it == ' ' || it == '\n');
        let is_other =
            |it: &&[u8]| *it != b"\\" && *it != call.invocation.source && !it.ends_with(b":");
        words.filter(is_other).map(path).collect()
    };
    let members: FxHashSet<_> = recorded
        .precompiled_members
        .iter()
        .map(|it| path(it))
        .collect();
    let mut listed = prerequisites(listed);
    // A compile may leave out what the header only asked for with `__has_include`, and add the empty
    // source that it was made from.
    let own = listed.split_off(listed.iter().rposition(|it| members.contains(it))? + 1);
    let empty_source =
        Some(path(&recorded.precompiled_members[0])).filter(|it| !listed.contains(it));
    let is_same = |stored: &BString| {
        let mut stored = prerequisites(stored);
        stored.retain(|it| Some(it) != empty_source.as_ref());
        let is_kept = |it: &&Vec<u8>| members.contains(*it) || stored.contains(it);
        listed.iter().filter(is_kept).chain(&own).eq(&stored)
    };
    let history = compile.findings.local_baselines.get()?.as_ref()?;
    let mut stored = history
        .iter()
        .filter_map(|it| stored_depfile(&compile.unit, &it.result));
    stored.find_map(|it| it.filter(is_same))
}

/// Whether a patch has a file's name that the `base` spells in another way, or not at all. The
/// precompiled header's own compile may have had other names than the preprocessor now.
pub fn may_respell<'a>(
    mut names: impl Iterator<Item = &'a BString>,
    base: &[u8],
    patch: &[u8],
) -> bool {
    let has_string = |object: &[u8], name: &[u8]| {
        let string = [name, b"\0"].concat();
        let mut places = object.find_iter(&string);
        places.any(|at| !object[..at].last().is_some_and(|it| b"/.".contains(it)))
    };
    names.any(|name| has_string(patch, name) && !has_string(base, name))
}
