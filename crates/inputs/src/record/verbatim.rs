//! The inputs of a source that goes through no preprocessor.

use bstr::ByteSlice;
use recut_cmdline::{Bypass, Language};

use super::recorder::Recorder;
use crate::directives::{directives, normalize};
use crate::run::Entered;
use crate::{assembly, preprocessed};

impl Recorder<'_> {
    /// Returns the source, and its text.
    pub(super) fn enter_verbatim(&mut self) -> Result<(Entered, Vec<u8>), Bypass> {
        let source = self.enter(&self.run.call.invocation.source)?;
        let text = self.view.read(&source.file).ok_or(Bypass::InputChanged)?;
        // The checks look for what follows a line break.
        let text = [b"\n", &text[..]].concat();
        match self.run.toolchain.probe.language {
            Language::Assembly if assembly::reads_file(&text) => Err(Bypass::AssemblerInclude),
            Language::Assembly => Ok(()),
            language => check_preprocessed(&text, language),
        }?;
        Ok((source, text))
    }
}

/// Checks a `.i` or `.ii` source. Clang preprocesses such a text again, and GCC obeys `#pragma GCC
/// pch_preprocess` in it.
fn check_preprocessed(text: &[u8], language: Language) -> Result<(), Bypass> {
    let is_active = |(name, _): (&[u8], _)| {
        !matches!(name, b"pragma" | b"ident" | b"line") && !name.iter().all(u8::is_ascii_digit)
    };
    let normal = normalize(text);
    let mentions = |words: &[&str]| words.iter().any(|word| normal.contains_str(word));
    if mentions(&["pch_preprocess"]) {
        Err(Bypass::PrecompiledHeader)
    } else if mentions(&["__DATE__", "__TIME__", "__TIMESTAMP__"]) {
        Err(Bypass::TimeMacro)
    } else if directives(&normal).any(is_active) {
        Err(Bypass::UnsupportedLanguage)
    } else {
        preprocessed::check_self_contained(&normal, language)
    }
}
