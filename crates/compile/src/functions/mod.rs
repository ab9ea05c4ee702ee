//! Compiling only the functions that an edit concerns, and patching them into the last whole
//! object.

mod optimised;
mod patches;
mod plan;
mod sanitizers;
mod spellings;
mod warnings;

use recut_cmdline::Family;
use recut_files::View;
use recut_object::Compression;
use recut_object::patch::{Assumptions, Base, Parsed, Replacement, Resolution};
use recut_protocol::CompiledFunction;
use recut_records::baselines::Baseline;
use recut_slicer::{BaseSymbols, Edit, Reduced};
use recut_splice::Refusal;

use crate::compile::Compile;
use crate::outputs::{CompileOutputs, stored_object};
use crate::prepared::refuse;
use crate::project_header;
use crate::slices::{self, BaselineSources, Decompressed, StoredWarnings, Text};
use plan::{Plan, is_in_function};
use spellings::{check_base, check_constants};
use warnings::StandingWarnings;

/// A patch that lacks something is compiled once more, with that.
const MOST_COMPILES: usize = 2;
/// With more of its code stale, a unit is compiled whole, which also gives it a fresh base.
const LARGEST_STALE_SHARE: f64 = 0.5;

const REWORDED: &str = "it has warnings, which may now read differently";

pub struct Patched {
    /// They lack the depfile.
    pub outputs: CompileOutputs,
    pub functions: Vec<CompiledFunction>,
    /// No function had to be replaced.
    pub is_whole: bool,
}

fn refusal(why: impl ToString) -> Refusal {
    Refusal(why.to_string())
}

pub fn compile(
    compile: &Compile,
    view: &View,
    baseline: &Baseline,
    text: &Text,
) -> Result<Patched, Refusal> {
    let (unit, slicer) = (&compile.unit, compile.compilers.slices.slicer());
    let evicted = || refusal("its last whole object has been evicted");
    let old_text = (baseline.text(unit.cache, recut_slicer::LARGEST_TEXT)).ok_or_else(evicted)?;
    let old_sources = BaselineSources(baseline.sources(unit.cache));
    let (language, options) = slices::slicer_options(unit.probe());
    let old = slicer
        .outline(&old_text, language, &old_sources)
        .map_err(refusal)?;
    let new = slicer
        .outline(text.preprocessed, language, &text.sources)
        .map_err(refusal)?;
    let changed = text.sources.changed_since(baseline);
    let paths: Vec<&[u8]> = changed.iter().map(|it| it.spelled.as_slice()).collect();
    let stored = stored_object(unit.cache, &baseline.result).ok_or_else(evicted)?;
    let plain = Decompressed::new(&stored).map_err(refusal)?;
    let (object, dwo) = plain.split_object();
    let parsed = Parsed::new(object).map_err(refusal)?;
    let atoms = parsed.atoms().map_err(refusal)?;
    let assumptions = Assumptions {
        has_exceptions: unit.probe().slice_traits.has_exceptions,
        is_gcc: unit.probe().family == Family::Gcc,
        optimises: options.optimises,
    };
    let base = Base::new(&atoms, assumptions).map_err(refusal)?;
    let edit = Edit::between(
        &slicer,
        [&old, &new],
        [&old_sources, &text.sources],
        &paths,
        &symbols_of(&base),
        options,
    )
    .map_err(|change| Refusal(change.what))?;

    let old = (baseline, &old_text[..], &old_sources);
    let warnings = StoredWarnings::new(unit, old, text, &stored)
        .and_then(|stored| StandingWarnings::of(&stored, &edit))
        .ok_or_else(|| refusal(REWORDED))?;
    let mut outputs = CompileOutputs {
        others: stored.others.clone(),
        stderr: warnings.shown.clone(),
        ..CompileOutputs::default()
    };
    if assumptions.is_gcc && assumptions.has_exceptions && edit.changes_imports(&base.imports()) {
        return refuse("it may rely on the old body of a function that another unit defines");
    }
    let moves = slices::file_moves(view, &changed, &edit.lines).map_err(Refusal)?;
    // The positions in a sanitizer's records are moved first, as that changes the object's data.
    let traits = &unit.probe().slice_traits;
    let moved = traits
        .sanitizes
        .then(|| sanitizers::with_moved_positions(unit, (object, dwo), &moves));
    let moved = moved.transpose()?;
    let moved_parsed = moved
        .as_deref()
        .map(Parsed::new)
        .transpose()
        .map_err(refusal)?;
    let moved_atoms = moved_parsed
        .as_ref()
        .map(Parsed::atoms)
        .transpose()
        .map_err(refusal)?;
    let moved_base = moved_atoms.as_ref().map(|it| Base::new(it, assumptions));
    let base = moved_base.transpose().map_err(refusal)?.unwrap_or(base);
    let object = moved.as_deref().unwrap_or(object);
    let mut plan = Plan::new(&base, &edit)?;
    check_base(object, &base, &plan, &edit)?;

    let mut lacking = String::new();
    for round in 0..MOST_COMPILES {
        if plan.stale_share() > LARGEST_STALE_SHARE && !compile.options().functions_above.is_zero()
        {
            return refuse("most of its code is concerned");
        }
        let reduced = edit
            .reduce(&plan.selection, &|it| plan.presence(it))
            .map_err(|it| Refusal(it.what))?;
        let patch = patches::of(compile, &reduced, &warnings, round)?;
        let (patch, _) = Compression::undo(&patch).map_err(refusal)?;
        let headers = text.sources.entered.iter().skip(1).map(|it| &it.spelled);
        if !text.precompiled.is_empty() && project_header::may_respell(headers, object, &patch) {
            return refuse("its precompiled header may have another name for a file");
        }
        let parsed = Parsed::new(&patch).map_err(refusal)?;
        let atoms = parsed.atoms().map_err(refusal)?;
        let replacement = Replacement {
            stale: &plan.stale,
            has_initialisers: plan.selection.has_initialisers,
            inlines_statics: edit.inlines_statics(),
            stub_marker: Reduced::STUB_SYMBOL,
            is_changed: &|symbol| plan.is_of(symbol, |_| true),
            is_changed_variable: &|symbol| {
                plan.is_of(symbol, |it| !it.is_function || is_in_function(symbol))
            },
            is_rewritten: &|symbol| plan.is_of(symbol, |it| it.is_rewritten),
            is_constant: &|symbol| edit.is_constant(symbol),
            is_instantiated: &|symbol| edit.definers(symbol).is_empty(),
        };
        let resolution = Resolution::new(&base, &atoms, &replacement).map_err(refusal)?;
        if let Some(what) = plan.complete(&resolution, &reduced)? {
            tracing::debug!(what, "a patch is incomplete");
            lacking = what;
            continue;
        }
        plan.check_losses(&resolution)?;
        if !warnings.hold_after(&base, &plan, &resolution) {
            return refuse(REWORDED);
        }
        check_constants(&resolution, &plan)?;
        if traits.has_redzones {
            resolution.check_redzones().map_err(refusal)?;
        }
        if traits.sanitizes {
            sanitizers::check_columns(&resolution, text)?;
        }
        // Then the compile has only confirmed that the object stays, and it can be a baseline again.
        let unpatched = (resolution.changes_nothing() && !options.optimises)
            .then(|| slices::move_lines(unit.call, unit.probe(), &stored, &moves));
        if let Some(Ok(moved)) = unpatched {
            outputs.set_split_object(moved);
            return Ok(Patched {
                outputs,
                functions: Vec::new(),
                is_whole: true,
            });
        }
        let patched = slices::with_debug_paths(unit.call, unit.probe(), |paths| {
            plain.compress(resolution.write((object, dwo), &patch, paths, &moves)?)
        });
        outputs.set_split_object(patched.map_err(refusal)?);
        let functions = plan.functions;
        return Ok(Patched {
            outputs,
            functions,
            is_whole: false,
        });
    }
    refuse(format!("its functions still lack {lacking}"))
}

fn symbols_of<'a>(base: &Base<'a>) -> BaseSymbols<'a> {
    let mut symbols = BaseSymbols::default();
    for it in base.definitions() {
        symbols.runs_initialisers |= base.name(it).starts_with(b"_GLOBAL__sub_I");
        if !base.is_function(it) {
            symbols.variables.extend(base.names(it));
        } else if base.assumptions.optimises && base.is_local(it) && base.is_callable(it) {
            symbols.address_taken.extend(base.names(it));
        }
    }
    symbols
}
