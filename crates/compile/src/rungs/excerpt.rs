//! Comparing without preprocessing the unit: its new text is put together from its baseline and
//! from excerpts of the edited files.
//!
//! The user's command always gets a real run of the preprocessor, so no plain result rests on such
//! a text.

use std::time::SystemTime;

use bstr::BString;
use recut_engine::{Reply, Stop};
use recut_files::{Expectation, Seen, View};
use recut_inputs::Recorded;
use recut_memory::Work;
use recut_protocol::{Note, Preprocessed};
use recut_records::baselines::{Baseline, History};

use super::comparing::{baselines, gather, remote_baselines, slice_hit};
use crate::compile::Compile;
use crate::current_unit::CurrentUnit;
use crate::outputs::stored_depfile;
use crate::preprocess::{self, CompileFacts};
use crate::preprocessed::PreprocessorOutput;
use crate::project_header;
use crate::slices::{CurrentSources, Need, Provenance, Text};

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
    compile.note_slicing(|cost| {
        cost.preprocessed_bytes = current.output.text.len();
        cost.slicer_time = comparison.slicer_time;
    });
    let has_closer_remote = || {
        let mut remotes = remote_baselines(compile).iter();
        remotes.any(|it| {
            it.1.better_than_any_in(history, &text.sources.digests)
                .is_some()
        })
    };
    match (comparison.verdict, comparison.evidence) {
        (Ok(candidate), Some(evidence)) => {
            let _claim = gather(compile, &evidence)?;
            Ok(match evidence.need() {
                Need::Nothing => {
                    slice_hit(compile, current, candidate, Some(Note::NoPreprocessorRan)).into()
                }
                _ => Reply::PASS,
            })
        }
        (Err(reason), evidence) if compile.may_compile_functions() && !has_closer_remote() => {
            (compile.findings.used_change).replace(Some((current, evidence)));
            Ok(Reply::Pass(reason))
        }
        _ => Ok(Reply::PASS),
    }
}

/// A baseline's text, and the files that it names as they are now.
struct OldUnit<'a> {
    baseline: &'a Baseline,
    provenance: Provenance,
    output: PreprocessorOutput,
    recorded: Recorded,
}

impl<'a> OldUnit<'a> {
    /// Only a text names the files, so the newest baseline is read to find the closest.
    fn closest(
        compile: &Compile,
        view: &View,
        history: &'a History,
        started: SystemTime,
    ) -> Option<Self> {
        let read = |baseline| Self::read(compile, view, baseline, started);
        let newest = history.iter().find_map(read)?;
        let current = CurrentSources::new(view, &newest.recorded.entered).digests;
        let closer = history.by_closeness(&current).into_iter();
        let mut closer = closer.take_while(|&it| !std::ptr::eq(it, newest.baseline));
        closer.find_map(read).or(Some(newest))
    }

    fn read(
        compile: &Compile,
        view: &View,
        baseline: &'a Baseline,
        started: SystemTime,
    ) -> Option<Self> {
        let unit = &compile.unit;
        let provenance = Provenance::load(&compile.runner.records().index, &unit.key, baseline)?;
        let output = PreprocessorOutput {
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
        Some(Self {
            baseline,
            provenance,
            output,
            recorded,
        })
    }
}

/// What a run of the preprocessor would give.
fn predict(
    compile: &Compile,
    view: &View,
    history: &History,
    started: SystemTime,
) -> Option<CurrentUnit> {
    let (unit, excerpts) = (&compile.unit, &compile.compilers.slices.excerpts);
    let has_stand_ins = compile.may_compile_functions();
    (excerpts.may_cover(unit, view, &compile.changed_files, has_stand_ins)).then_some(())?;
    let OldUnit {
        baseline,
        provenance,
        mut output,
        recorded,
    } = OldUnit::closest(compile, view, history, started)?;
    let old = Text {
        preprocessed: &output.text,
        diagnostics: b"",
        sources: CurrentSources::new(view, &recorded.entered),
        precompiled: &recorded.precompiled_members,
    };
    let is_entered = |path: &BString| match view.look(path).seen {
        Seen::File(file) => recorded.entered.iter().any(|it| it.file.real == file.real),
        _ => false,
    };
    compile.changed_files.iter().all(is_entered).then_some(())?;
    let edited = old.sources.changed_since(baseline);
    let edited_bytes = edited.iter().map(|it| it.file.stamp.size).sum();
    let _reservation = recut_memory::reserve(Work::Slicing, edited_bytes).ok()?;
    let run = |text: &[u8]| has_stand_ins.then(|| preprocess::run_stand_in(compile, text))?;
    let prediction = excerpts.predict(unit, (baseline, &old), &edited, run)?;

    let mut former_inputs = recorded.inputs.clone();
    for input in &mut former_inputs {
        if let Expectation::Contents { digest, .. } = &mut input.expected
            && let Some(at) = edited.iter().position(|it| it.digest == *digest)
        {
            *digest = prediction.former_digests[at];
        }
    }
    provenance.had(&former_inputs).then_some(())?;

    output.text = prediction.text;
    recorded.check_text(&output.text, unit.probe()).ok()?;
    let depfile = stored_depfile(unit, &baseline.result)?;
    Some(CurrentUnit {
        depfile: project_header::confirm(compile, &recorded, depfile)?,
        output,
        recorded,
    })
}
