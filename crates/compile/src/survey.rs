//! What can be told about a miss before any compiler runs.

use bstr::BString;
use recut_cmdline::Bypass;
use recut_engine::{Reason, Survey};
use recut_files::{Expectation, Input, View, join};
use recut_protocol::{Cause, Note};
use recut_records::Origin;
use recut_settings::Mode;

use crate::compile::Compile;
use crate::last_command;
use crate::unit::TranslationUnit;

/// Finds what has changed, and starts following all that the unit is likely to read.
pub fn survey(compile: &Compile, view: &View) -> Result<Survey, Bypass> {
    let (unit, records) = (&compile.unit, compile.runner.records());
    let facts = &compile.compilers.facts;
    let mut scanned = recut_inputs::prescan(view, facts, unit.call, unit.probe())?;
    let side_inputs = unit.side_files.all_inputs();
    scanned.extend(side_inputs.map(|path| join(&unit.call.folder, path)));
    let last = records.manifests.last_inputs(&unit.key);
    let paths = last.iter().map(|input| &input.path).chain(&scanned);
    let likely_inputs = view.follow(paths.map(|path| path.as_slice()));
    let is_ahead = compile.runner.request.background().is_some();
    let is_too_early = is_ahead && awaits_precompiled_file(unit, view, &last);
    let changed = last.into_iter().filter(|input| !view.finds(input));
    let changed_files: Vec<_> = changed.map(|input| input.path).collect();
    Ok(Survey {
        reason: reason(compile, &changed_files),
        likely_inputs,
        changed_files,
        bypass: is_too_early.then_some(Bypass::InputChanged),
    })
}

/// Why the unit is compiled, unless a rung finds out more.
fn reason(compile: &Compile, changed_files: &[BString]) -> Reason {
    let unit = &compile.unit;
    if compile.options().recache {
        return Cause::Recache.into();
    }
    let input_change = || {
        let path = changed_files.first()?.clone();
        Some(Cause::InputChanged { path })
    };
    let cause = last_command::replace(&compile.runner.records().index, unit).or_else(input_change);
    let note = match &unit.slices_off() {
        _ if unit.toolchain.nvcc.is_some() => None,
        _ if compile.options().mode == Mode::Exact => Some(Note::SlicesOffInExactMode),
        flag => flag.as_ref().map(|it| Note::SlicesOffWith(it.to_string())),
    };
    Reason {
        cause: Some(cause.unwrap_or_default()),
        note,
    }
}

/// Whether the build has yet to bring a header or module that this unit reads up to date.
fn awaits_precompiled_file(unit: &TranslationUnit, view: &View, last_inputs: &[Input]) -> bool {
    let side_files = &unit.side_files;
    let on_command_line = side_files.headers.iter().chain(&side_files.modules);
    let on_command_line = on_command_line.map(|name| join(&unit.call.folder, name));
    let found = last_inputs.iter().filter(|input| {
        matches!(input.expected, Expectation::Exists { .. })
            && (input.path.ends_with(b".gch") || input.path.ends_with(b".pch"))
    });
    let mut paths = on_command_line.chain(found.map(|input| input.path.clone()));
    let origin = |path: BString| Origin::at(unit.cache, view, &path);
    paths.any(|path| !origin(path).is_some_and(|origin| origin.is_current(view)))
}
