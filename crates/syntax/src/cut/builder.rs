//! Collects the hash, source lines and mentions of a declaration while its tokens are read.

use std::ops::Range;

use memchr::memmem;
use recut_budget::spend;
use xxhash_rust::xxh3::Xxh3Default;

use crate::hash::mix;
use crate::parse::lexer::Lexed;
use crate::parse::mentions::Mentions;
use crate::segment::Row;
use crate::text::scan::words;
use crate::vocabulary::names::{Mention, Names, Way};

#[derive(Default)]
pub struct DeclBuilder {
    hasher: Xxh3Default,
    pub rows: Vec<Row>,
    /// See [`Decl::written`](crate::Decl::written).
    pub written: u128,
    tokens_taken: u64,
    pub head: Mentions,
    /// Mentions of the part that a stub leaves out.
    pub tail: Mentions,
    last_macros: Range<usize>,
}

impl DeclBuilder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.hasher.update(&[0]);
    }

    /// Takes in tokens, the source lines they were written on, and the pragmas between them.
    pub fn take(&mut self, lexed: &Lexed, tokens: Range<usize>) {
        let mut previous_row = None;
        for token in &lexed.tokens[tokens.clone()] {
            let row = token.row as usize;
            if previous_row != Some(row) {
                if let Some(previous) = previous_row {
                    let gap: u64 = lexed.written[previous].gap;
                    self.written = mix(self.written, gap.into());
                }
                self.take_row(lexed, row);
                previous_row = Some(row);
            }
            self.feed(&lexed.text[token.start as usize..token.end as usize]);
            self.tokens_taken += 1;
        }
        let first = lexed
            .directives
            .partition_point(|directive| directive.before <= tokens.start);
        for directive in lexed.directives[first..]
            .iter()
            .take_while(|d| d.before < tokens.end)
        {
            let text = &lexed.text[directive.span.start as usize..directive.span.end as usize];
            if memmem::find(&text[..text.len().min(12)], b"pragma").is_some() {
                self.feed(&(directive.before - tokens.start).to_le_bytes());
                self.feed(text);
                self.rows.push(directive.row);
                self.head.implied.extend(words(text).map(Vec::from));
            }
        }
    }

    fn take_row(&mut self, lexed: &Lexed, index: usize) {
        let (row, written) = (lexed.rows[index], &lexed.written[index]);
        let lines = u128::from(written.hash ^ u64::from(row.system));
        self.written = mix(self.written, lines << 64 | u128::from(self.tokens_taken));
        if self.rows.last() != Some(&row) {
            self.rows.push(row);
        }
        if written.macros != self.last_macros {
            spend(written.macros.len() * 2 * size_of::<Mention>());
            self.last_macros = written.macros.clone();
            for &name in &lexed.macros[written.macros.clone()] {
                self.head.add(name, Way::MACRO);
            }
        }
    }

    /// Takes in the tokens alone.
    pub fn take_tokens(&mut self, lexed: &Lexed, tokens: Range<usize>) {
        for token in &lexed.tokens[tokens] {
            self.feed(&lexed.text[token.start as usize..token.end as usize]);
        }
    }

    pub fn hash(&self) -> u128 {
        mix(self.tokens_hash(), self.written)
    }

    pub fn tokens_hash(&self) -> u128 {
        self.hasher.digest128()
    }
}

/// Appends each mention once.
pub fn append_mentions(found: &mut Mentions, names: &mut Names, out: &mut Vec<Mention>) {
    for word in std::mem::take(&mut found.implied) {
        found.add(names.intern(&word), Way::NAME | Way::MACRO);
    }
    found.mentions.sort_unstable_by_key(|mention| mention.name);
    found.mentions.dedup_by(|next, kept| {
        let merges = next.name == kept.name;
        if merges {
            kept.way |= next.way;
        }
        merges
    });
    out.append(&mut found.mentions);
}
