//! What a run of the preprocessor printed.

use std::borrow::Cow;
use std::fs;
use std::time::SystemTime;

use bstr::BString;
use recut_cmdline::{Bypass, PreprocessPlan, SearchPath};
use recut_memory::Work;
use recut_protocol::Preprocessed;
use recut_system as os;

use crate::slices;

const LARGEST_TEXT: u64 = 1 << 30;

/// A successful preprocessor run, with its text.
pub struct PreprocessorOutput {
    pub run: Preprocessed,
    pub text: Vec<u8>,
    /// It was made from stored text, in which the values of `-D` flags are digests.
    pub is_redacted: bool,
}

impl PreprocessorOutput {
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

pub fn read_text(path: &[u8]) -> Result<Vec<u8>, Bypass> {
    read_up_to(path, LARGEST_TEXT, Bypass::TextTooLarge)
}

pub fn read_up_to(path: &[u8], most: u64, too_large: Bypass) -> Result<Vec<u8>, Bypass> {
    let length = fs::metadata(os::path(path)).map_or(0, |file| file.len());
    if length > most {
        return Err(too_large);
    }
    let _reservation = recut_memory::reserve(Work::Loading, length)?;
    fs::read(os::path(path)).or(Err(Bypass::PreprocessorFailed))
}
