//! Recording the inputs of a run, and storing what it made.

use bstr::BString;
use recut_cmdline::{Bypass, Call, NOWHERE};
use recut_protocol::{Compiled, Ending, Outputs};
use recut_settings::Mode;

use super::preprocess::Printed;
use super::{Halt, Request};
use crate::cuda::source_times;
use crate::direct::Made;
use crate::files::View;
use crate::inputs::{self, Lineage, Recorded};
use crate::memory_limit::{self, Work};
use crate::portable;
use crate::slices::{CurrentSources, Provenance, Subject, Text};
use crate::toolchain::Toolchain;

impl Request<'_> {
    pub(super) fn store_and_finish(
        &mut self,
        subject: &Subject,
        printed: Result<Printed, Bypass>,
        Compiled {
            ending, duration, ..
        }: Compiled,
    ) -> Result<(), Halt> {
        let has_object = self.call.invocation.output != NOWHERE;
        let stored = match ending {
            Ending::Succeeded(outputs) if has_object && outputs.object.is_empty() => {
                Err(Bypass::EmptyOutput)
            }
            Ending::Succeeded(outputs) => printed.and_then(|printed| {
                self.day = self.day_of_compile(subject, &printed.text);
                let view = self.daemon.view(&self.options);
                let recorded = self.record(&view, subject, &printed, !outputs.stderr.is_empty())?;
                self.prepare(&view, subject, &printed, &recorded, &outputs, duration);
                self.store(&view, subject, &printed, recorded, &outputs, Mode::Exact)
            }),
            Ending::Failed | Ending::Disturbed => Ok(()),
            Ending::OutputUnreadable => Err(Bypass::OutputUnreadable),
            Ending::OutputTooLarge => Err(Bypass::OutputTooLarge),
        };
        stored.unwrap_or_else(|reason| self.count_bypass(reason));
        self.finish()
    }

    /// The inputs of the run, if they have not changed since it started.
    pub(super) fn record(
        &self,
        view: &View,
        subject: &Subject,
        printed: &Printed,
        has_diagnostics: bool,
    ) -> Result<Recorded, Bypass> {
        let run_by = (self.call, &**subject.toolchain);
        self.record_call(view, subject, run_by, printed, has_diagnostics)
    }

    /// The same for a run that another compiler made on the request's behalf.
    pub(super) fn record_call(
        &self,
        view: &View,
        subject: &Subject,
        (call, toolchain): (&Call, &Toolchain),
        printed: &Printed,
        has_diagnostics: bool,
    ) -> Result<Recorded, Bypass> {
        let run = inputs::Run {
            call: &portable::marked(call),
            toolchain,
            side_files: &self.side_files,
            cache: subject.cache,
            unit: subject.unit.key,
            text: &printed.text,
            text_with_includes: &|| self.text_with_includes(subject, printed),
            search_path: &printed.run.search_path,
            started: printed.run.started,
            has_diagnostics,
            may_expand_date: self.day.is_some(),
        };
        let mut recorded = inputs::record(view, &self.daemon.facts, &run)?;
        portable::unmark(
            &mut recorded,
            view,
            self.call,
            subject.portable().as_ref(),
            &printed.text,
        );
        Ok(recorded)
    }

    fn made(&self, outputs: &Outputs, lineage: Lineage) -> Result<Made, Bypass> {
        let is_written = |path: &BString| outputs.others.iter().any(|other| other.path == *path);
        if !self.side_files.listing.iter().all(is_written) {
            return Err(Bypass::OutputUnreadable);
        }
        let digest = || {
            let (_, path) = self.side_files.makes.as_ref()?;
            let bytes = match outputs.others.iter().find(|other| other.path == *path) {
                Some(other) => other.contents.as_ref(),
                None => (*path == self.call.invocation.output).then_some(&outputs.object),
            };
            Some(blake3::hash(bytes?))
        };
        let precompiled = match lineage.origin {
            Some(origin) => Some((digest().ok_or(Bypass::OutputUnreadable)?, origin)),
            None => None,
        };
        Ok(Made {
            outputs: outputs.clone(),
            readings: lineage.readings,
            precompiled,
            is_prefixed: self.is_prefixed,
            day: self.day.clone(),
        })
    }

    /// Stores for both rungs.
    pub(super) fn store(
        &self,
        view: &View,
        subject: &Subject,
        printed: &Printed,
        recorded: Recorded,
        outputs: &Outputs,
        mode: Mode,
    ) -> Result<(), Bypass> {
        if self.options.read_only {
            return Ok(());
        }
        let Recorded {
            entered,
            inputs,
            vouch,
            portable_inputs,
            lineage,
            is_dated,
            ..
        } = recorded;
        let is_all_text = lineage.readings.is_empty();
        let length = outputs.files().map(|file| file.len() as u64).sum();
        let room = memory_limit::reserve(Work::Storing, length)?;
        let made = self.made(outputs, lineage)?;
        let direct = &self.daemon.direct;
        let stored = direct.store(subject.cache, subject.unit, &inputs, vouch, made, mode);
        let entry = stored.map_err(|error| {
            tracing::warn!("cannot store a result: {error}");
            Bypass::StoreFailed
        })?;
        self.is_stored.set(true);
        if subject.toolchain.records_source_times() {
            source_times::note(subject.cache, &subject.unit.key, &outputs.object, &inputs);
        }
        if is_dated {
            // Its text hides the date, so it is no baseline. Tomorrow it is of no use to anyone.
            return Ok(());
        }
        let is_portable = is_all_text && self.offer(subject, portable_inputs, outputs, entry);
        drop(room);
        let can_be_sliced = printed.text.len() <= recut_slicer::LARGEST_TEXT;
        if is_all_text
            && can_be_sliced
            && subject.toolchain.probe.slice_traits.off.is_none()
            && let Some(_room) = self.room_to_slice(&printed.text, &entered)
        {
            let text = Text {
                preprocessed: &printed.redacted(),
                diagnostics: &printed.run.diagnostics,
                sources: CurrentSources::new(view, &entered),
            };
            if mode == Mode::Exact && self.options.mode != Mode::Exact {
                self.daemon.slices.prepare(subject, &text);
            }
            let prefix = subject.unit.prefix.filter(|_| self.is_prefixed);
            match subject.remember(&text, outputs, entry.result, is_portable, prefix) {
                Ok(baseline) if text.diagnostics.is_empty() => {
                    Provenance::new(&baseline, &inputs, printed.run.search_path.clone())
                        .save(&self.daemon.slices.index, &subject.unit.key);
                }
                Ok(_) => {}
                Err(error) => tracing::warn!("cannot store a baseline: {error}"),
            }
        }
        if mode == Mode::Exact && !self.is_prefixed {
            self.upload(subject, entry, is_portable);
        }
        Ok(())
    }
}
