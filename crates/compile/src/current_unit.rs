//! What a run of the preprocessor, or its stand-in, has found out.

use bstr::BString;
use recut_files::View;
use recut_inputs::Recorded;

use crate::preprocessed::PreprocessorOutput;
use crate::slices::{CurrentSources, Text};

/// The unit as it is now: all that an answer needs besides an object.
pub struct CurrentUnit {
    pub output: PreprocessorOutput,
    pub recorded: Recorded,
    pub depfile: Option<BString>,
}

impl CurrentUnit {
    /// Whether the text was put together from excerpts. No plain result may rest on such a text.
    pub fn is_predicted(&self) -> bool {
        self.output.is_redacted
    }

    /// For the slicer, given the `redacted` text.
    pub fn text<'a>(&'a self, view: &'a View, redacted: &'a [u8]) -> Text<'a> {
        Text {
            preprocessed: redacted,
            diagnostics: &self.output.run.diagnostics,
            sources: CurrentSources::new(view, &self.recorded.entered),
            precompiled: &self.recorded.precompiled_members,
        }
    }
}
