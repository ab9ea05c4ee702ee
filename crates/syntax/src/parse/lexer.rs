//! Turns pieces of preprocessor output into tokens, each tied to the source lines it came from.

use std::ops::Range;

use memchr::memchr_iter;
use recut_budget::spend;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::segment::Row;
use crate::text::pieces::Marker;
use crate::text::scan::{
    is_raw_prefix, is_word_byte, line_end, number_end, quoted_end, raw_string_end, word_end, words,
};
use crate::text::source::Source;
use crate::vocabulary::names::{Name, Names};
use crate::vocabulary::token::{T, Token, UNMATCHED, punctuation};
use crate::{DEEPEST_NESTING, Error, Language};

/// What a row's source lines hold beyond its tokens.
#[derive(Clone, Default)]
pub struct SourceLines {
    pub hash: u64,
    /// A hash of the lines between this row and the next: directives, and comments that warnings
    /// read.
    pub gap: u64,
    /// Words that may be macros, in [`Lexed::macros`].
    pub macros: Range<usize>,
}

/// A `#define`, `#undef`, `#pragma` or the like.
pub struct Directive {
    pub span: Range<u32>,
    /// The index of the token that follows it.
    pub before: usize,
    pub row: Row,
    pub written: u64,
}

#[derive(Default)]
pub struct Lexed {
    pub text: Vec<u8>,
    pub tokens: Vec<Token>,
    pub rows: Vec<Row>,
    pub written: Vec<SourceLines>,
    pub macros: Vec<Name>,
    /// Where each of those stands in its line.
    columns: Vec<u32>,
    /// Words of files whose lines cannot be told apart.
    pub unplaced_macros: Vec<Name>,
    pub directives: Vec<Directive>,
    open_brackets: Vec<usize>,
    /// Integer template parameters in scope, with the bracket depth of their template.
    integers: Vec<(Name, usize)>,
    in_template_head: bool,
}

impl Lexed {
    /// The column that a word was written in, unless a macro made it.
    pub fn column(&self, token: usize) -> Option<u32> {
        let token = &self.tokens[token];
        let mut written = self.written[token.row as usize].macros.clone();
        spend(written.len());
        written
            .find(|&at| self.macros[at] == token.name)
            .map(|at| self.columns[at])
    }

    /// `N < 3` compares if `N` is an integer template parameter. Seen here, that spares the parser
    /// from taking it for the start of template arguments.
    fn disambiguate_less(&mut self, kind: T) -> T {
        let depth = self.open_brackets.len();
        spend(self.integers.len() / 4);
        match (kind, &self.tokens[..]) {
            (T::Less, [.., keyword]) if keyword.kind == T::Template => self.in_template_head = true,
            (T::Less, [.., before, name])
                if !matches!(before.kind, T::Scope | T::Dot | T::Arrow | T::Template)
                    && self
                        .integers
                        .iter()
                        .any(|&(integer, _)| integer == name.name) =>
            {
                return T::Punct;
            }
            (T::Comma | T::Greater | T::Assign, [.., of, name]) if self.in_template_head => {
                let is_integer =
                    of.kind == T::Builtin || self.text[..of.end as usize].ends_with(b"_t");
                self.integers
                    .extend((is_integer && name.kind == T::Ident).then_some((name.name, depth)));
            }
            (T::OpenParen | T::OpenBrace, _) => self.in_template_head = false,
            (T::Semicolon | T::CloseBrace, _) => {
                self.in_template_head = false;
                let ended = depth.saturating_sub(usize::from(kind == T::CloseBrace));
                self.integers.retain(|&(_, depth)| depth < ended);
            }
            _ => {}
        }
        kind
    }
}

pub struct Lexer<'a> {
    pub out: &'a mut Lexed,
    pub names: &'a mut Names,
    pub language: Language,
    pub source: Option<&'a Source>,
    pub file: u32,
}

impl Lexer<'_> {
    pub fn lex(mut self, piece: &[u8]) -> Result<(), Error> {
        let base = self.out.text.len();
        self.out.text.extend_from_slice(piece);
        let first_row = self.out.rows.len();
        let mut row = Row {
            file: self.file,
            ..Row::default()
        };
        let mut at = 0;
        while at < piece.len() {
            let mut end = line_end(piece, at);
            let line = piece[at..end].trim_ascii_start();
            if let Some(marker) = Marker::parse(line) {
                (row.line, row.system) = (marker.line, marker.system);
                at = end + 1;
                continue;
            }
            row.last_line = row.line;
            if line.starts_with(b"#") {
                self.directive((base + end - line.len()) as u32..(base + end) as u32, row);
            } else if !line.is_empty() {
                let resumed;
                (end, resumed) = self.tokens(piece, at, base)?;
                if resumed {
                    let inner = memchr_iter(b'\n', &piece[at..end]).count() as u32;
                    row.last_line = row.line.saturating_add(inner);
                }
                self.out.rows.push(row);
            }
            row.line = row.last_line.saturating_add(1);
            at = end + 1;
        }
        self.read_written(first_row);
        Ok(())
    }

    fn directive(&mut self, span: Range<u32>, mut row: Row) {
        let written = self
            .source
            .filter(|source| !source.renumbered)
            .filter(|source| source.line(row.line).trim_ascii_start().starts_with(b"#"))
            .map_or(0, |source| {
                row.last_line = source.directive_extent(row.line);
                hash_lines(source, row.line..row.last_line + 1)
            });
        self.out.directives.push(Directive {
            span,
            before: self.out.tokens.len(),
            row,
            written,
        });
    }

    /// Lexes one line. Returns its end, and whether it held a raw string, which may span lines.
    fn tokens(&mut self, text: &[u8], mut at: usize, base: usize) -> Result<(usize, bool), Error> {
        let mut has_raw_string = false;
        while let Some(&byte) = text.get(at) {
            let (kind, name, end) = match byte {
                b'\n' => break,
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => {
                    at += 1;
                    continue;
                }
                b'"' | b'\'' => self.literal(text, quoted_end(text, at)),
                b'0'..=b'9' => self.number(text, at),
                b'.' if text.get(at + 1).is_some_and(u8::is_ascii_digit) => self.number(text, at),
                b'\\' => return Err(Error::EscapedName),
                _ if is_word_byte(byte) => {
                    let end = word_end(text, at);
                    match (&text[at..end], text.get(end)) {
                        (prefix, Some(b'"')) if is_raw_prefix(prefix) => {
                            has_raw_string = true;
                            self.literal(text, raw_string_end(text, end).ok_or(Error::Malformed)?)
                        }
                        (b"L" | b"u" | b"U" | b"u8", Some(b'"' | b'\'')) => {
                            self.literal(text, quoted_end(text, end))
                        }
                        (word, _) => {
                            let (kind, name) = self.names.word(word, self.language);
                            (kind, name, end)
                        }
                    }
                }
                _ => {
                    let (kind, length, name) = punctuation(&text[at..]);
                    (kind, name, at + length)
                }
            };
            self.push(kind, name, base + at..base + end);
            if self.out.open_brackets.len() > DEEPEST_NESTING {
                return Err(Error::TooDeep);
            }
            at = end;
        }
        Ok((at, has_raw_string))
    }

    fn literal(&mut self, text: &[u8], close: usize) -> (T, Name, usize) {
        if self.language == Language::C {
            return (T::Text, Name::NONE, close);
        }
        let end = word_end(text, close);
        (T::Text, self.names.intern(&text[close..end]), end)
    }

    fn number(&mut self, text: &[u8], start: usize) -> (T, Name, usize) {
        let end = number_end(text, start);
        let suffix = literal_suffix(&text[start..end]);
        (T::Number, self.names.intern(suffix), end)
    }

    fn push(&mut self, kind: T, name: Name, span: Range<usize>) {
        let out = &mut *self.out;
        let index = out.tokens.len();
        let kind = out.disambiguate_less(kind);
        if kind.opens() {
            out.open_brackets.push(index);
        } else if kind.closes()
            && let Some(opener) = out.open_brackets.pop()
        {
            out.tokens[opener].closer = index as u32;
        }
        out.tokens.push(Token {
            kind,
            name,
            start: span.start as u32,
            end: span.end as u32,
            row: out.rows.len() as u32,
            closer: UNMATCHED,
        });
    }

    fn read_written(&mut self, first_row: usize) {
        let out = &mut *self.out;
        out.written.resize(out.rows.len(), SourceLines::default());
        let Some(source) = self.source else { return };
        if source.renumbered {
            spend(8 * source.whole().len());
            let hash = xxh3_64(source.whole());
            out.written[first_row..]
                .iter_mut()
                .for_each(|row| row.hash = hash);
            out.unplaced_macros
                .extend(words(source.whole()).map(|word| self.names.intern(word)));
            return;
        }
        let mut first = first_row;
        while first < out.rows.len() {
            // GCC breaks a line wherever a system header's macro expands in it.
            let line = out.rows[first].line;
            let count = out.rows[first..]
                .iter()
                .take_while(|row| row.line == line)
                .count();
            let next = out
                .rows
                .get(first + count)
                .map(|row| row.line)
                .filter(|&next| next > line);
            let printed_last = out.rows[first + count - 1]
                .last_line
                .min(source.line_count());
            let last = source.extent(printed_last.max(line), next.unwrap_or(u32::MAX));

            let macros_start = out.macros.len();
            for text in (line..=last).map(|line| source.line(line)) {
                for word in words(text) {
                    spend(size_of::<(Name, u32)>());
                    out.macros.push(self.names.intern(word));
                    out.columns
                        .push((word.as_ptr().addr() - text.as_ptr().addr()) as u32);
                }
            }
            let after = last.saturating_add(1);
            let gap = (after..next.unwrap_or(0).min(source.line_count()))
                .map(|line| source.line(line))
                .filter(|text| !text.is_empty())
                .fold(0, |hash, text| xxh3_64_with_seed(text, hash));
            out.written[first..first + count].fill(SourceLines {
                hash: hash_lines(source, line..after),
                gap,
                macros: macros_start..out.macros.len(),
            });
            out.rows[first..first + count]
                .iter_mut()
                .for_each(|row| row.last_line = last);
            first += count;
        }
    }
}

fn hash_lines(source: &Source, lines: Range<u32>) -> u64 {
    lines.fold(1, |hash, line| xxh3_64_with_seed(source.line(line), hash))
}

/// What follows the digits of a number, which may name a literal operator.
fn literal_suffix(number: &[u8]) -> &[u8] {
    let hex = matches!(number, [b'0', b'x' | b'X', ..]);
    let mut at = if hex || matches!(number, [b'0', b'b' | b'B', ..]) {
        2
    } else {
        0
    };
    let mut in_exponent = false;
    while let Some(&byte) = number.get(at) {
        let starts_exponent = byte.to_ascii_lowercase() == if hex { b'p' } else { b'e' }
            && matches!(number.get(at + 1), Some(b'0'..=b'9' | b'+' | b'-'));
        let is_digit = matches!(byte, b'0'..=b'9' | b'.' | b'\'' | b'+' | b'-')
            || hex && !in_exponent && byte.is_ascii_hexdigit();
        if !is_digit && !starts_exponent {
            break;
        }
        in_exponent |= starts_exponent;
        at += 1;
    }
    &number[at..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn suffixes_follow_digits_and_exponents() {
        for (number, suffix) in [
            ("10ms", "ms"),
            ("1e-3_km", "_km"),
            ("0xfe_b", "_b"),
            ("2.", ""),
        ] {
            assert_eq!(super::literal_suffix(number.as_bytes()), suffix.as_bytes());
        }
    }
}
