//! Whether the warnings of the last whole compile are also those of the edited unit.
//!
//! Real projects have standing warnings in their headers. They are replayed if the edit leaves alone
//! every line that they name, and the functions on those lines are emitted as before.

use bstr::ByteSlice;
use recut_object::patch::{Base, Resolution};
use recut_records::baselines::Baseline;
use recut_slicer::{Edit, Sources, SymbolPattern};
use recut_syntax::include_digest;
use rustc_hash::FxHashSet;

use super::plan::Plan;
use crate::outputs::CompileOutputs;
use crate::slices::{BaselineSources, Text, diagnostics, history};
use crate::unit::TranslationUnit;

/// A file and a line that a message names.
type Location<'a> = (&'a [u8], u32);

pub struct StandingWarnings {
    /// Without colour.
    text: Vec<u8>,
    /// For each function with a warning, its symbols.
    functions: Vec<SymbolPattern>,
}

impl StandingWarnings {
    /// `outputs` are the baseline's. `None` if the edit may change their messages.
    pub fn of(
        unit: &TranslationUnit,
        (baseline, old_text, old_sources): (&Baseline, &[u8], &BaselineSources),
        text: &Text,
        outputs: &CompileOutputs,
        edit: &Edit,
    ) -> Option<Self> {
        let changed = text.sources.changed_since(baseline);
        let (old_context, context) = (
            &baseline.diagnostic_context,
            history::diagnostic_context(unit, text, outputs),
        );
        let is_shown_alike = context.preprocessor == old_context.preprocessor
            && context.diagnostics.map(|it| it.0) == old_context.diagnostics.map(|it| it.0)
            && (diagnostics::are_empty(outputs)
                || outputs.stdout.is_empty()
                    && !diagnostics::suggest_names(outputs)
                    && include_digest(old_text) == include_digest(text.preprocessed));
        let is_same_line = |file: &[u8], line: u32| {
            let read = |sources: &dyn Sources| {
                Some(
                    sources
                        .read(file)?
                        .lines()
                        .nth(line.checked_sub(1)? as usize)?
                        .to_vec(),
                )
            };
            match changed.iter().any(|it| it.spelled == file) {
                true => read(old_sources).is_some_and(|old| read(&text.sources) == Some(old)),
                false => text.sources.digest(file).is_some() || file.starts_with(b"<"),
            }
        };
        Self::new(&outputs.stderr, edit, is_same_line).filter(|_| is_shown_alike)
    }

    /// `is_same_line` says whether a file reads as before there.
    fn new(
        messages: &[u8],
        edit: &Edit,
        is_same_line: impl Fn(&[u8], u32) -> bool,
    ) -> Option<Self> {
        let text = without_colour(messages);
        let named = locations(&text, true);
        let is_understood = text.is_empty() || !named.is_empty() && !edit.may_reword_messages;
        let holds = is_understood && named.iter().all(|&(file, line)| is_same_line(file, line));
        let functions = edit
            .unchanged_functions_at(&Vec::from_iter(locations(&text, false)))
            .filter(|_| holds)?;
        Some(Self { text, functions })
    }

    /// The first of a patch's messages that is not one of these.
    pub fn first_new(&self, messages: &[u8]) -> Option<String> {
        let (text, known) = (without_colour(messages), locations(&self.text, false));
        let is_message =
            |line: &&[u8]| line.contains_str("error: ") || line.contains_str("warning: ");
        let is_known = |line: &&[u8]| {
            let words = |line: &[u8]| line.split_once_str("warning: ").map(|it| it.1.to_vec());
            locations(line, false).is_subset(&known)
                && (!is_message(line) || words(line).is_some_and(|it| self.text.contains_str(it)))
        };
        let unknown = || text.lines().filter(|line| !is_known(line));
        let is_foreign = self.text.is_empty() && !text.is_empty();
        let first = unknown()
            .find(is_message)
            .or(unknown().next())
            .or(is_foreign.then_some(&text));
        first.map(|line| line.to_str_lossy().into_owned())
    }

    /// Some warnings are given only for a function that is emitted, and in the order in which the
    /// compiler first finds a use of each.
    pub fn hold_after(&self, base: &Base, plan: &Plan, resolution: &Resolution) -> bool {
        let is_warned = |name: &[u8]| self.functions.iter().any(|it| it.matches(name));
        let mut gained_or_lost = resolution
            .new_functions()
            .chain(resolution.dropped().map(|it| base.name(it)));
        let may_be_reordered = || {
            let rewritten = plan
                .stale
                .iter()
                .copied()
                .filter(|&it| plan.is_of(base.name(it), |it| it.is_rewritten));
            let callees =
                base.reachable_from(rewritten.chain(resolution.used_by_patch()).collect());
            base.definitions()
                .filter(|&it| is_warned(base.name(it)))
                .nth(1)
                .is_some()
                && plan.has_rewritten()
                && callees.into_iter().any(|it| is_warned(base.name(it)))
        };
        self.functions.is_empty() || !gained_or_lost.any(is_warned) && !may_be_reordered()
    }
}

fn without_colour(messages: &[u8]) -> Vec<u8> {
    let mut pieces = messages.split_str("\x1b[");
    let mut text = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let end = piece.iter().position(u8::is_ascii_alphabetic);
        text.extend_from_slice(&piece[end.map_or(0, |at| at + 1)..]);
    }
    text
}

/// `with_includes` adds the `#include` lines that lead to a message.
fn locations(text: &[u8], with_includes: bool) -> FxHashSet<Location<'_>> {
    let location = |line| {
        let line: &[u8] = line;
        let line = line.trim_ascii_start();
        let included =
            (line.strip_prefix(b"In file included from ")).or(line.strip_prefix(b"from "));
        let inlined = line
            .strip_prefix(b"inlined from ")
            .and_then(|it| Some(it.rsplit_once_str(" at ")?.1));
        let is_source = line.iter().find(|it| !it.is_ascii_digit() && **it != b' ') == Some(&b'|');
        let line = included.or(inlined).unwrap_or(line);
        let colon = line
            .find_iter(":")
            .find(|&at| line.get(at + 1).is_some_and(u8::is_ascii_digit))?;
        let digits = line[colon + 1..].split(|it| !it.is_ascii_digit()).next()?;
        let number = digits.to_str().ok()?.parse().ok()?;
        (!is_source && (with_includes || included.is_none())).then_some((&line[..colon], number))
    };
    text.lines().filter_map(location).collect()
}
