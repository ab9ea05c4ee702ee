//! Ties declarations to the source text that they came from.
//!
//! A macro may expand to several declarations, and a declaration may span macros. A chunk is the
//! smallest run of whole lines that holds whole declarations.

use std::ops::Range;

use bstr::ByteSlice;
use recut_syntax::{Form, IncludedMacro};

use crate::macros::split_name;
use crate::source::{Directive, Edit};
use crate::{Refusal, Unit, digest, refuse};

pub(crate) struct Chunk {
    /// Does not change when the chunk's code is edited.
    pub id: u128,
    pub entries: Range<usize>,
    pub lines: Range<u32>,
    /// Positions in the source's tokens.
    tokens: Range<usize>,
    pub written: u128,
    /// Of the directives that may define what its pragmas name, which `-E` leaves unexpanded.
    pub pragma_macros: u128,
    /// Only one part has it as it was written.
    pub is_owned: bool,
    pub is_ordered: bool,
    pub uses_counter: bool,
}

pub(crate) fn cut(unit: &Unit, included: &[IncludedMacro]) -> Result<Vec<Chunk>, Refusal> {
    let source = unit.source;
    let token_at = |line| {
        source
            .tokens
            .partition_point(|it| it.start < source.start_of(line))
    };
    let mut chunks = Vec::new();
    let (mut first_entry, mut first_token, mut last_line) = (0, 0, 0);
    let (mut counted, mut open_parentheses) = (0, 0);
    for (at, entry) in unit.entries.iter().enumerate() {
        last_line = last_line.max(entry.item.last_line);
        let next_line = unit
            .entries
            .get(at + 1)
            .map_or(u32::MAX, |next| next.item.first_line);
        if next_line <= last_line {
            continue;
        }
        let end = token_at(next_line);
        for token in &source.tokens[counted..end] {
            open_parentheses += i32::from(source.text[token.start] == b'(');
            open_parentheses -= i32::from(source.text[token.start] == b')');
        }
        counted = end;
        if open_parentheses <= 0 || next_line == u32::MAX {
            chunks.push(Chunk::new(
                unit,
                first_entry..at + 1,
                first_token..end,
                last_line,
            ));
            (first_entry, first_token, open_parentheses) = (at + 1, end, 0);
        }
    }
    for chunk in &chunks {
        chunk.check_includes(unit, included)?;
    }
    let code = bstr::join(
        " ",
        source.tokens.iter().map(|span| &source.text[span.clone()]),
    );
    if unit
        .all_macros()
        .lead_to(&code, &|word| matches!(word, b"push_macro" | b"pop_macro"))
    {
        return refuse("it saves or restores a macro with `_Pragma`");
    }
    Ok(chunks)
}

impl Chunk {
    fn new(unit: &Unit, entries: Range<usize>, tokens: Range<usize>, last_line: u32) -> Self {
        let (source, own) = (unit.source, &unit.entries[entries.clone()]);
        let spans = &source.tokens[tokens.clone()];
        let written_line = |offset: Option<usize>| offset.map(|at| source.line_of(at));
        let first = written_line(spans.first().map(|span| span.start));
        let last = written_line(spans.last().map(|span| span.end - 1));
        let lines = own[0].item.first_line.min(first.unwrap_or(u32::MAX))
            ..last_line.max(last.unwrap_or(0)).saturating_add(1);
        let text = &source.text[source.start_of(lines.start)..source.start_of(lines.end)];
        let uses_counter = unit.counter != unit.headers.counter
            && unit
                .all_macros()
                .lead_to(text, &|word| word == b"__COUNTER__");
        let items = own.iter().map(|entry| &entry.item);
        let mut pragmas = items.flat_map(|item| {
            item.pragmas
                .iter()
                .chain((item.form == Form::Pragma).then_some(&item.text))
        });
        let names_own_macro =
            pragmas.any(|it| unit.all_macros().lead_to(it, &|word| unit.macros.has(word)));
        Self {
            id: own
                .iter()
                .rfind(|entry| entry.is_owned())
                .unwrap_or(&own[0])
                .id,
            entries,
            lines,
            tokens,
            written: digest([text]),
            pragma_macros: match names_own_macro {
                true => source.preamble_digest(source.directives.len()),
                false => 0,
            },
            is_owned: uses_counter || own.iter().any(|entry| entry.is_owned()),
            is_ordered: own.iter().any(|entry| entry.is_ordered),
            uses_counter,
        }
    }

    /// The directives that would be left without their surroundings if the chunk were blanked.
    fn dependent_directives<'u>(&self, unit: &'u Unit) -> impl Iterator<Item = &'u Directive<'u>> {
        let source = unit.source;
        let items = || {
            unit.entries[self.entries.clone()]
                .iter()
                .map(|entry| &entry.item)
        };
        let last_line = items().map(|item| item.last_line).max().unwrap_or(0);
        let span = source.start_of(self.lines.start)..source.start_of(last_line + 1);
        let first = source
            .directives
            .partition_point(|it| it.span.start < span.start);
        let inside = source.directives[first..]
            .iter()
            .take_while(move |it| it.span.start < span.end);
        inside.filter(|it| {
            it.includes() || it.name == b"pragma" && !it.operands.contains_str("_macro")
        })
    }

    /// An include that may be blanked must not define what later code needs.
    fn check_includes(&self, unit: &Unit, included: &[IncludedMacro]) -> Result<(), Refusal> {
        let entries = &unit.entries[self.entries.clone()];
        let is_never_blanked = !self.is_owned && entries.iter().any(|entry| entry.is_everywhere);
        if is_never_blanked || !self.dependent_directives(unit).any(Directive::includes) {
            return Ok(());
        }
        let own = included.iter().filter(|it| self.lines.contains(&it.line));
        let names: Vec<_> = own
            .map(|it| split_name(split_name(&it.directive).1).0)
            .collect();
        let end = unit.source.start_of(self.lines.end);
        let mut later = unit
            .source
            .directives
            .iter()
            .filter(|it| it.span.start >= end);
        let is_needed = |word: &[u8]| names.contains(&word);
        if entries.iter().any(|entry| entry.item.is_included)
            || !names.is_empty() && later.any(Directive::includes)
            || unit
                .all_macros()
                .lead_to(&unit.source.text[end..], &is_needed)
        {
            let label = &entries[0].item.label;
            return refuse(format!(
                "`{label}` includes a file that later code depends on"
            ));
        }
        Ok(())
    }

    /// Blanks the chunk, and puts `text` on its first line.
    pub fn replace(&self, unit: &Unit, text: Vec<u8>, edits: &mut Vec<Edit>) {
        let tokens = unit.source.tokens[self.tokens.clone()].iter().cloned();
        let directives = self.dependent_directives(unit).map(|it| it.span.clone());
        let first = edits.len();
        edits.extend(tokens.chain(directives).map(|span| (span, Vec::new())));
        // The first token that is written may be in an inactive region, and this one is not.
        let line = unit.entries[self.entries.start].item.first_line;
        let active = edits[first..]
            .iter_mut()
            .filter(|(span, _)| span.start >= unit.source.start_of(line));
        if let Some((_, replacement)) = active.min_by_key(|(span, _)| span.start) {
            *replacement = text;
        }
    }
}
