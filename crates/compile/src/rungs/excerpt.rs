//! A slice hit without the preprocessor: the unit's new text is put together from its baseline and
//! from excerpts of the edited headers, which other units have left.
//!
//! This rung never has the unit compiled, so no plain result rests on such a text.

use std::time::SystemTime;

use bstr::BString;
use recut_engine::{Reply, Stop};
use recut_files::{Expectation, Seen, View};
use recut_memory::Work;
use recut_protocol::{Note, Preprocessed};
use recut_records::baselines::History;

use super::comparing::{baselines, gather, slice_hit};
use crate::compile::Compile;
use crate::outputs::stored_depfile;
use crate::preprocess::{self, CompileFacts, CurrentUnit};
use crate::preprocessed::PreprocessorOutput;
use crate::slices::{CurrentSources, Need, Provenance};

pub fn compare<'a>(compile: &'a Compile, view: &'a View) -> Result<Reply<'a>, Stop> {
    let may_apply = compile.options().direct && !compile.changed_files.is_empty();
    let history = may_apply.then(|| baselines(compile, view).ok()).flatten();
    let Some(history) = history.filter(|it| !it.is_foreign) else {
        return Ok(Reply::PASS);
    };
    let started = SystemTime::now();
    let view = compile.runner.view();
    let Some(current) = predict(compile, &view, history, started) else {
        return Ok(Reply::PASS);
    };
    let Some(reservation) =
        compile.reserve_for_slicing(&current.output.text, &current.recorded.entered)
    else {
        return Ok(Reply::PASS);
    };
    let text = current.text(&view, &current.output.text);
    let comparison = compile
        .compilers
        .slices
        .compare(&compile.unit, history, &text);
    drop(reservation);
    let (Ok(candidate), Some(evidence)) = (comparison.verdict, comparison.evidence) else {
        return Ok(Reply::PASS);
    };
    let _claim = gather(compile, &evidence)?;
    if evidence.need() != Need::Nothing {
        return Ok(Reply::PASS);
    }
    compile.note_slicing(|cost| {
        cost.preprocessed_bytes = current.output.text.len();
        cost.slicer_time = comparison.slicer_time;
    });
    Ok(slice_hit(compile, current, candidate, Some(Note::NoPreprocessorRan)).into())
}

/// What a run of the preprocessor would give.
fn predict(
    compile: &Compile,
    view: &View,
    history: &History,
    started: SystemTime,
) -> Option<CurrentUnit> {
    let (unit, excerpts) = (&compile.unit, &compile.compilers.slices.excerpts);
    let size = |path: &BString| match view.look(path).seen {
        Seen::File(file) => file.stamp.size,
        _ => 0,
    };
    let changed_bytes = compile.changed_files.iter().map(size).sum();
    let _reservation = recut_memory::reserve(Work::Slicing, changed_bytes).ok()?;
    let headers = excerpts.versions(unit, view, &compile.changed_files)?;
    let provenance = Provenance::load(&compile.runner.records().index, &unit.key)?;
    let baseline = provenance.baseline(history)?;
    let mut output = PreprocessorOutput {
        run: Preprocessed {
            started,
            search_path: provenance.search_path.clone(),
            diagnostics: BString::default(),
        },
        text: baseline.text(unit.cache, recut_slicer::LARGEST_TEXT)?,
        is_redacted: true,
    };
    // The old text still gives the right inputs, because the edits change no line marker,
    // definition or directive.
    let recorded = preprocess::record(compile, view, &output, CompileFacts::default()).ok()?;
    let old = (baseline, &output.text[..], &recorded.entered[..]);
    let prediction = excerpts.predict(unit, view, old, &headers)?;

    let mut former_inputs = recorded.inputs.clone();
    for input in &mut former_inputs {
        if let Expectation::Contents { digest, .. } = &mut input.expected
            && let Some(at) = headers.iter().position(|it| it.digest == *digest)
        {
            *digest = prediction.former_digests[at];
        }
    }
    let changed = CurrentSources::new(view, &recorded.entered).changed_since(baseline);
    let is_covered = changed.len() == headers.len()
        && changed.iter().all(|file| {
            let mut all = headers.iter();
            all.any(|it| it.spelled == file.spelled && it.digest == file.digest)
        });
    (is_covered && provenance.had(&former_inputs)).then_some(())?;

    output.text = prediction.text;
    recorded.check_text(&output.text, unit.probe()).ok()?;
    Some(CurrentUnit {
        output,
        recorded,
        depfile: stored_depfile(unit, &baseline.result)?,
    })
}
