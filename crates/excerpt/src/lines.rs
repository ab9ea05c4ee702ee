//! A file's lines as the preprocessor reads them.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memchr_iter;
use recut_syntax::Language;
use recut_syntax::scan::{
    is_raw_prefix, line_end, number_end, quoted_end, raw_string_end, word_end,
};

use crate::Obstacle;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub fn is_include(name: &[u8]) -> bool {
    matches!(name, b"include" | b"include_next" | b"import")
}

/// The name and the operands of the directive on this line, if it has one.
pub fn directive(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.trim_ascii_start();
    let rest = line.strip_prefix(b"#").or(line.strip_prefix(b"%:"))?;
    let rest = rest.trim_ascii_start();
    let (name, operands) = rest.split_at(word_end(rest, 0));
    Some((name, operands.trim_ascii_start()))
}

/// A line as the preprocessor sees it: continued lines joined, and a space for each comment.
pub struct Line {
    pub text: Vec<u8>,
    pub first: u32,
    /// The number of the line after it.
    pub next: u32,
    /// How many more parentheses it opens than it closes.
    pub parentheses: isize,
}

pub struct Lines {
    joined: Vec<u8>,
    /// Where each line of the file ends in `joined`.
    line_ends: Vec<usize>,
    at: usize,
    language: Language,
    /// Whether the lines read so far have one. Older dialects read these as other tokens.
    pub has_raw_string: bool,
    pub has_digit_separator: bool,
}

impl Lines {
    pub fn new(source: &[u8], language: Language) -> Result<Self, Obstacle> {
        let source = source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(source);
        let trigraphs = ["??=", "??/", "??'"];
        if trigraphs.iter().any(|it| source.contains_str(it)) {
            return Err(Obstacle::Dialect("a trigraph"));
        }
        let is_lone = |at: usize| source.get(at + 1) != Some(&b'\n');
        if source.find_byteset(b"\0\x0b").is_some() || memchr_iter(b'\r', source).any(is_lone) {
            return Err(Obstacle::Dialect("a control character"));
        }
        let (mut joined, mut line_ends) = (Vec::new(), Vec::new());
        for line in source.lines_with_terminator() {
            let continued = line.trim_ascii_end().strip_suffix(b"\\");
            joined.extend(continued.unwrap_or(line));
            line_ends.extend(line.ends_with(b"\n").then_some(match continued {
                Some(_) => joined.len(),
                None => joined.len() - 1,
            }));
        }
        Ok(Self {
            joined,
            line_ends,
            at: 0,
            language,
            has_raw_string: false,
            has_digit_separator: false,
        })
    }

    fn number(&self) -> u32 {
        1 + self.line_ends.partition_point(|&end| end < self.at) as u32
    }

    pub fn next(&mut self) -> Result<Option<Line>, Obstacle> {
        if self.at == self.joined.len() {
            return Ok(None);
        }
        let (first, mut text, mut parentheses) = (self.number(), Vec::new(), 0);
        while let Some(&byte) = self.joined.get(self.at) {
            if byte == b'\n' {
                self.at += 1;
                break;
            }
            parentheses += isize::from(byte == b'(') - isize::from(byte == b')');
            self.at = match self.comment_end()? {
                Some(end) => {
                    text.push(b' ');
                    end
                }
                None => {
                    let end = self.token_end(&text)?;
                    text.extend(&self.joined[self.at..end]);
                    end
                }
            };
        }
        Ok(Some(Line {
            text,
            first,
            next: self.number(),
            parentheses,
        }))
    }

    fn comment_end(&self) -> Result<Option<usize>, Obstacle> {
        match &self.joined[self.at..] {
            [b'/', b'*', rest @ ..] => {
                let length = rest
                    .find("*/")
                    .ok_or(Obstacle::Dialect("an open comment"))?;
                Ok(Some(self.at + length + 4))
            }
            [b'/', b'/', ..] => {
                if self.language == Language::C {
                    self.opens_no_comment("`/*` after `//`")?;
                }
                Ok(Some(line_end(&self.joined, self.at)))
            }
            _ => Ok(None),
        }
    }

    /// `before` is the line so far.
    fn token_end(&mut self, before: &[u8]) -> Result<usize, Obstacle> {
        let (text, at) = (&self.joined[..], self.at);
        let names_header = || matches!(directive(before), Some((name, b"")) if is_include(name));
        let end = match text[at] {
            opener @ (b'<' | b'"') if names_header() => {
                let closer = if opener == b'<' { b'>' } else { b'"' };
                let rest = &text[at + 1..line_end(text, at)];
                let name = rest.find_byte(closer).map(|length| &rest[..length]);
                let is_plain =
                    |name: &&[u8]| name.find_byteset(b"\\'*\"").is_none() && name.is_ascii();
                let name = name.filter(is_plain);
                return Ok(at + 2 + name.ok_or(Obstacle::Dialect("an odd file name"))?.len());
            }
            quote @ (b'"' | b'\'') => {
                let end = quoted_end(text, at).min(text.len());
                if !text[..end].ends_with(&[quote]) || text[..end].ends_with(&[b'\\', quote]) {
                    self.opens_no_comment("an open quote")?;
                }
                return Ok(end);
            }
            b'0'..=b'9' => number_end(text, at),
            _ => word_end(text, at).max(at + 1),
        };
        match &text[at..end] {
            word if is_raw_prefix(word) && text.get(end) == Some(&b'"') => {
                self.has_raw_string = true;
                let end = raw_string_end(text, end).filter(|&end| !self.joins_lines(at..end));
                end.ok_or(Obstacle::Dialect("an odd raw string"))
            }
            word if !word.is_ascii()
                || word.contains(&b'$')
                || matches!(text[at..], [b'\\', b'u' | b'U' | b'N', ..]) =>
            {
                Err(Obstacle::Dialect("a name that is not plain ASCII"))
            }
            number if number.contains(&b'\'') => {
                self.has_digit_separator = true;
                self.opens_no_comment("a digit separator").map(|()| end)
            }
            _ => Ok(end),
        }
    }

    /// Whether a continued line was joined in there, which a raw string undoes.
    fn joins_lines(&self, span: Range<usize>) -> bool {
        let before = |at: usize| self.line_ends.partition_point(|&end| end < at);
        before(span.end) - before(span.start) != memchr_iter(b'\n', &self.joined[span]).count()
    }

    /// Checks that the rest of this line has no `/*`. Dialects may read that rest differently, but
    /// without a comment that spans lines they agree again from the next line on.
    fn opens_no_comment(&self, what: &'static str) -> Result<(), Obstacle> {
        const LONGEST_LINE: usize = 4096;
        let rest = &self.joined[self.at..line_end(&self.joined, self.at)];
        match rest.len() > LONGEST_LINE || rest.contains_str("/*") {
            true => Err(Obstacle::Dialect(what)),
            false => Ok(()),
        }
    }
}
