//! The baselines that are kept for a unit.

use std::io;

use blake3::Hash;
use bstr::ByteSlice;
use recut_cmdline::Family;
use recut_records::baselines::{Baseline, DiagnosticContext, History};
use recut_records::portable;
use recut_slicer::layout_digest;
use recut_store::codec;

use super::diagnostics;
use super::sources::Text;
use crate::outputs::CompileOutputs;
use crate::same_text;
use crate::unit::TranslationUnit;

/// Mixes the `prefix_command` into a key, so that its results never reach callers with another or
/// none.
pub(super) fn with_prefix(prefix: Option<Hash>, key: Hash) -> Hash {
    prefix.map_or(key, |prefix| codec::digest(&(prefix, key)))
}

/// The keys of all baselines that serve this unit in place of `key`.
fn variants(unit: &TranslationUnit, key: Hash) -> impl Iterator<Item = Hash> + use<> {
    let prefixed = unit.prefix.map(|prefix| with_prefix(Some(prefix), key));
    prefixed.into_iter().chain([key])
}

/// The baselines of this folder or, failing that, of any checkout.
pub fn load(unit: &TranslationUnit) -> Option<History> {
    let load = |key| {
        let histories = variants(unit, key).filter_map(|key| History::load(unit.cache, &key));
        histories.reduce(History::followed_by)
    };
    load(unit.slice_key()).or_else(|| {
        let mut history = load(unit.portable()?.slice_key)?;
        history.is_foreign = true;
        Some(history)
    })
}

/// Stores `text` as a baseline of the unit.
pub fn add(
    unit: &TranslationUnit,
    text: &Text,
    outputs: &CompileOutputs,
    result: Hash,
    is_portable: bool,
    prefix: Option<Hash>,
) -> io::Result<Baseline> {
    let baseline = pack(unit, text, outputs, result)?;
    let portable = unit.portable().filter(|_| is_portable);
    for key in portable
        .iter()
        .map(|it| it.slice_key)
        .chain([unit.slice_key()])
    {
        History::add(unit.cache, &with_prefix(prefix, key), baseline.clone())?;
    }
    Ok(baseline)
}

pub fn pack(
    unit: &TranslationUnit,
    text: &Text,
    outputs: &CompileOutputs,
    result: Hash,
) -> io::Result<Baseline> {
    let (sources, diagnostic_context) = (&text.sources, diagnostic_context(unit, text, outputs));
    let read = |at: usize| sources.view.read(&sources.entered[at].file);
    Baseline::pack(
        unit.cache,
        &sources.digests,
        read,
        text.preprocessed,
        result,
        diagnostic_context,
    )
}

/// Removes the unit's baselines, so that none of its old objects is reused.
pub fn withdraw(unit: &TranslationUnit) {
    let withdraw =
        |key| variants(unit, key).try_for_each(|key| History::withdraw(unit.cache, &key));
    let elsewhere = unit.portable().map_or(Ok(()), |portable| {
        withdraw(portable.slice_key).and(portable::withdraw(unit.cache, &portable))
    });
    if let Err(error) = withdraw(unit.slice_key())
        .and(elsewhere)
        .and(same_text::withdraw(unit))
    {
        tracing::error!("cannot withdraw a wrong baseline: {error}");
    }
}

pub fn diagnostic_context(
    unit: &TranslationUnit,
    text: &Text,
    outputs: &CompileOutputs,
) -> DiagnosticContext {
    let layout = || {
        layout_digest(text.preprocessed, |path| {
            diagnostics::name_file(outputs, path)
        })
    };
    // GCC may have passed over the precompiled header, and then warned of its text.
    let would_say_so =
        unit.call.invocation.has("-Winvalid-pch") && !outputs.stderr.contains_str("invalid-pch");
    let may_be_of_header = !text.precompiled.is_empty()
        && unit.probe().family == Family::Gcc
        && !diagnostics::are_empty(outputs)
        && !would_say_so;
    let printed = match may_be_of_header {
        true => text.preprocessed,
        false => text.diagnostics,
    };
    DiagnosticContext {
        preprocessor: text.with_precompiled(blake3::hash(printed)),
        diagnostics: (!diagnostics::are_empty(outputs))
            .then(|| (unit.presentation, layout().unwrap_or_default())),
    }
}
