//! Planning a run of the preprocessor, and reading what it printed.

use std::borrow::Cow;
use std::fs;
use std::time::SystemTime;

use bstr::BString;
use recut_cmdline::{Bypass, PreprocessPlan, SearchPath};
use recut_protocol::{LARGEST_DEPFILE, Preprocessed};

use super::Request;
use crate::files::View;
use crate::inputs::Recorded;
use crate::memory_limit::{self, Work};
use crate::os;
use crate::slices::{self, CurrentSources, Subject, Text};

const LARGEST_TEXT: u64 = 1 << 30;

/// A successful preprocessor run, with its text.
pub struct Printed {
    pub run: Preprocessed,
    pub text: Vec<u8>,
    /// It was made from stored text.
    pub is_redacted: bool,
}

/// All that a slice hit needs of the unit as it is now.
pub struct Reading {
    pub printed: Printed,
    pub recorded: Recorded,
    pub depfile: Option<BString>,
}

impl Reading {
    /// For the slicer, given the `redacted` text.
    pub fn text<'a>(&'a self, view: &'a View, redacted: &'a [u8]) -> Text<'a> {
        Text {
            preprocessed: redacted,
            diagnostics: &self.printed.run.diagnostics,
            sources: CurrentSources::new(view, &self.recorded.entered),
        }
    }
}

impl Printed {
    /// For a compile that has no preprocessor.
    pub fn nothing(started: SystemTime) -> Self {
        let run = Preprocessed {
            started,
            search_path: SearchPath::default(),
            diagnostics: BString::default(),
        };
        Self::plain(run, Vec::new())
    }

    pub fn read(plan: &PreprocessPlan, run: Option<Preprocessed>) -> Result<Self, Bypass> {
        let run = run.ok_or(Bypass::PreprocessorFailed)?;
        let text = read_text(&plan.output)?;
        Ok(Self::plain(run, text))
    }

    fn plain(run: Preprocessed, text: Vec<u8>) -> Self {
        Self {
            run,
            text,
            is_redacted: false,
        }
    }

    /// The text as it may be stored.
    pub fn redacted(&self) -> Cow<'_, [u8]> {
        match self.is_redacted {
            true => Cow::Borrowed(&self.text),
            false => slices::redact(&self.text),
        }
    }
}

pub(super) fn read_text(path: &[u8]) -> Result<Vec<u8>, Bypass> {
    read_up_to(path, LARGEST_TEXT, Bypass::TextTooLarge)
}

fn read_up_to(path: &[u8], most: u64, too_large: Bypass) -> Result<Vec<u8>, Bypass> {
    let length = fs::metadata(os::path(path)).map_or(0, |file| file.len());
    if length > most {
        return Err(too_large);
    }
    let _room = memory_limit::reserve(Work::Loading, length)?;
    fs::read(os::path(path)).or(Err(Bypass::PreprocessorFailed))
}

impl Request<'_> {
    pub(super) fn preprocess_plan(&mut self, subject: &Subject) -> Result<PreprocessPlan, Bypass> {
        Ok(PreprocessPlan::new(
            self.call,
            &subject.toolchain.probe,
            self.scratch_file("unit.i")?,
        ))
    }

    /// For a run that has to stand in for the compile's depfile too.
    pub(super) fn plan_with_depfile(
        &mut self,
        subject: &Subject,
    ) -> Result<PreprocessPlan, Bypass> {
        let mut plan = self.preprocess_plan(subject)?;
        if self.call.invocation.depfile.is_some() {
            plan.depfile = Some(self.scratch_file("unit.d")?);
        }
        Ok(plan)
    }

    pub(super) fn read_with_depfile(
        &self,
        view: &View,
        subject: &Subject,
        plan: &PreprocessPlan,
        run: Option<Preprocessed>,
    ) -> Result<Reading, Bypass> {
        let printed = Printed::read(plan, run)?;
        let recorded = self.record(view, subject, &printed, false)?;
        if !recorded.lineage.readings.is_empty() {
            // The compile would not read this text.
            return Err(Bypass::PrecompiledHeader);
        }
        let depfile = plan
            .depfile
            .as_ref()
            .map(|path| read_up_to(path, LARGEST_DEPFILE, Bypass::OutputTooLarge));
        Ok(Reading {
            printed,
            recorded,
            depfile: depfile.transpose()?.map(Into::into),
        })
    }
}
