//! Replays stored warnings after an edit, with the lines that they name moved.

use bstr::{BString, ByteSlice};
use recut_records::baselines::Baseline;
use recut_slicer::{Location, Sources};
use recut_syntax::inclusions;
use rustc_hash::FxHashMap;

use super::messages::{self, Messages};
use super::sources::{BaselineSources, Text};
use super::{diagnostics, history};
use crate::outputs::CompileOutputs;
use crate::unit::TranslationUnit;

/// The stored messages of a baseline, and the two texts.
pub struct StoredWarnings<'a> {
    pub messages: Messages<'a>,
    old_text: &'a [u8],
    old_sources: &'a BaselineSources<'a>,
    text: &'a Text<'a>,
    may_wrap: bool,
}

impl<'a> StoredWarnings<'a> {
    /// `outputs` are the baseline's. `None` if their messages cannot be followed through an edit.
    pub fn new(
        unit: &TranslationUnit,
        (baseline, old_text, old_sources): (&Baseline, &'a [u8], &'a BaselineSources),
        text: &'a Text,
        outputs: &'a CompileOutputs,
    ) -> Option<Self> {
        let (before, now) = (
            &baseline.diagnostic_context,
            history::diagnostic_context(unit, text, outputs),
        );
        let is_shown_alike = now.preprocessor == before.preprocessor
            && now.diagnostics.map(|it| it.0) == before.diagnostics.map(|it| it.0)
            && outputs.stdout.is_empty()
            && !diagnostics::suggest_names(outputs);
        let sets_length = |word: &BString| {
            word.starts_with(b"-fmessage-length=") && word.len() > 18
                || word.contains_str("diagnostics-minimum-margin-width")
        };
        let flags = &unit.probe().backend_flags;
        // A quoted line could be taken for a margin.
        let has_margins = outputs.stderr.is_empty()
            || !flags
                .iter()
                .any(|it| it.word == "-fno-diagnostics-show-line-numbers");
        Some(Self {
            messages: Messages::read(&outputs.stderr).filter(|_| is_shown_alike && has_margins)?,
            old_text,
            old_sources,
            text,
            may_wrap: unit.call.terminal.is_some() || flags.iter().any(|it| sets_length(&it.word)),
        })
    }

    /// The messages as they read now. `lines` has the new line of each of their locations that is in
    /// a declaration.
    pub fn moved(&self, lines: &[Option<u32>]) -> Option<BString> {
        let locations = self.messages.locations();
        if locations.is_empty() {
            return Some(BString::default());
        }
        let includes = self.moved_includes(locations)?;
        let mut files = FxHashMap::default();
        let mut new_lines = Vec::new();
        for (&(file, line), &followed) in locations.iter().zip(lines) {
            let (old, new) = (
                self.old_sources.digest(file),
                self.text.sources.digest(file),
            );
            let is_unchanged = old.is_some() && old == new || file.starts_with(b"<");
            let included = includes.get(&(file, line)).copied();
            let now = followed.or(included).or(is_unchanged.then_some(line))?;
            if !is_unchanged {
                let read = || Some([self.old_sources.read(file)?, self.text.sources.read(file)?]);
                let [old, new] = files.entry(file).or_insert_with(read).as_ref()?;
                let quoted = messages::line_of(old, line)?;
                (messages::line_of(new, now) == Some(quoted)).then_some(())?;
            }
            new_lines.push(now);
        }
        self.messages.with_lines(&new_lines, self.may_wrap)
    }

    /// The new line of each `#include` that leads to a file with a message. `None` if such a file is
    /// included in another way.
    fn moved_includes<'l>(&self, named: &[Location<'l>]) -> Option<FxHashMap<Location<'l>, u32>> {
        let name_of = |path: &[u8]| named.iter().map(|it| it.0).find(|it| *it == path);
        let [old, new] = [self.old_text, self.text.preprocessed].map(|text| {
            let mut all = inclusions(text)?;
            all.retain(|it| name_of(&it.path).is_some());
            Some(all)
        });
        let (old, new, mut moved) = (old?, new?, FxHashMap::default());
        (old.len() == new.len()).then_some(())?;
        for (before, now) in old.iter().zip(&new) {
            (before.path == now.path && before.includer == now.includer).then_some(())?;
            if let Some(includer) = name_of(before.includer.as_bytes()) {
                let known = *moved.entry((includer, before.line)).or_insert(now.line);
                (known == now.line).then_some(())?;
            }
        }
        Some(moved)
    }
}
