//! The slice rung without the preprocessor, on excerpts that other units have lent.

use std::time::SystemTime;

use bstr::BString;
use recut_protocol::Preprocessed;

use super::preprocess::{Printed, Reading};
use super::{Halt, Request};
use crate::direct;
use crate::files::{Expectation, Seen, View};
use crate::memory_limit::{self, Work};
use crate::slices::{CurrentSources, History, Need, Provenance, Subject};

impl Request<'_> {
    /// Returns whether it has answered. It never compiles, so no `exact` result rests on a forecast.
    pub(super) fn slice_on_forecast(
        &mut self,
        subject: &Subject,
        history: &History,
    ) -> Result<bool, Halt> {
        if !self.options.direct || history.is_foreign || self.changed_files.is_empty() {
            return Ok(false);
        }
        let (daemon, started) = (self.daemon, SystemTime::now());
        let view = daemon.view(&self.options);
        let Some(reading) = self.forecast(&view, subject, history, started) else {
            return Ok(false);
        };
        let Some(room) = self.room_to_slice(&reading.printed.text, &reading.recorded.entered)
        else {
            return Ok(false);
        };
        let text = reading.text(&view, &reading.printed.text);
        let judgement = daemon.slices.judge(subject, history, &text);
        drop(room);
        let (Ok(candidate), Some(evidence)) = (judgement.verdict, judgement.evidence) else {
            return Ok(false);
        };
        let claim = self.gather(subject, &evidence)?;
        if evidence.need() != Need::Nothing {
            return Ok(false);
        }
        drop(claim);
        self.decision.preprocessed_bytes = reading.printed.text.len();
        self.decision.slicer_time = judgement.slicer_time;
        let detail = "; no preprocessor ran";
        self.reuse_candidate(&view, subject, reading, candidate, detail)?;
        Ok(true)
    }

    /// What a run of the preprocessor would give.
    fn forecast(
        &self,
        view: &View,
        subject: &Subject,
        history: &History,
        started: SystemTime,
    ) -> Option<Reading> {
        let slices = &self.daemon.slices;
        let size = |path: &BString| match view.look(path).seen {
            Seen::File(file) => file.stamp.size,
            _ => 0,
        };
        let changed_bytes = self.changed_files.iter().map(size).sum();
        let _room = memory_limit::reserve(Work::Slicing, changed_bytes).ok()?;
        let headers = slices
            .excerpts
            .versions(subject, view, &self.changed_files)?;
        let provenance = Provenance::load(&slices.index, &subject.unit.key)?;
        let baseline = provenance.baseline(history)?;
        let mut printed = Printed {
            run: Preprocessed {
                started,
                search_path: provenance.search_path.clone(),
                diagnostics: BString::default(),
            },
            text: baseline.text(subject.cache)?,
            is_redacted: true,
        };
        // The edits leave alone all that this goes by: markers, definitions and directives.
        let recorded = self.record(view, subject, &printed, false).ok()?;
        let old = (baseline, &printed.text[..], &recorded.entered[..]);
        let forecast = slices.excerpts.forecast(subject, view, old, &headers)?;

        let mut former_inputs = recorded.inputs.clone();
        for input in &mut former_inputs {
            if let Expectation::Contents { digest, .. } = &mut input.expected
                && let Some(at) = headers.iter().position(|it| it.digest == *digest)
            {
                *digest = forecast.former_digests[at];
            }
        }
        let changed = CurrentSources::new(view, &recorded.entered).changed_since(baseline);
        let is_covered = changed.len() == headers.len()
            && changed.iter().all(|file| {
                let mut all = headers.iter();
                all.any(|it| it.spelled == file.spelled && it.digest == file.digest)
            });
        (is_covered && provenance.had(&former_inputs)).then_some(())?;

        printed.text = forecast.text;
        recorded
            .check_text(&printed.text, &subject.toolchain.probe)
            .ok()?;
        let depfile = direct::depfile_of(subject.cache, subject.unit, &baseline.result)?;
        Some(Reading {
            printed,
            recorded,
            depfile,
        })
    }
}
