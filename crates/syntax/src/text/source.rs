//! A source file as diagnostics and debug info see it: its lines and columns, without the
//! comments that neither can notice.

use memchr::{memchr_iter, memmem};
use recut_budget::spend;
use xxhash_rust::xxh3::xxh3_128;

use crate::hash::mix;
use crate::text::scan::{
    is_raw_prefix, is_word_byte, line_end, number_end, quoted_end, raw_string_end, word_end,
};

pub struct Source {
    /// The file with comments blanked in place, so that columns stay.
    text: Vec<u8>,
    starts: Vec<usize>,
    /// `#line` or a lone carriage return makes the preprocessor count lines differently.
    pub renumbered: bool,
    /// A digest of what the preprocessor does not print about its macros: the lines with `push_macro`
    /// or `pop_macro`, and the definitions with a comment about falling through.
    pub macro_stack: u128,
}

/// Stands for a comment that GCC's `-Wmisleading-indentation` takes for the end of a block.
const OUTDENTED_COMMENT: u8 = b'@';

fn macro_stack(text: &[u8]) -> u128 {
    let is_pragma = |&at: &usize| text[..at].ends_with(b"push") || text[..at].ends_with(b"pop");
    let pragmas = memmem::find_iter(text, b"_macro").filter(is_pragma);
    pragmas.fold(0, |state, at| {
        let pragma = &text[at - 1..line_end(text, at)];
        spend(pragma.len());
        mix(state, xxh3_128(pragma.trim_ascii_end()))
    })
}

impl Source {
    pub fn new(original: &[u8]) -> Self {
        let mut text = original.to_vec();
        blank_comments(&mut text);
        let mut starts = vec![0];
        starts.extend(memchr_iter(b'\n', &text).map(|at| at + 1));
        starts.push(text.len() + 1);
        let macro_stack = macro_stack(&text);
        let mut source = Self {
            text,
            starts,
            macro_stack,
            renumbered: false,
        };
        source.renumbered = (1..=source.line_count()).any(|line| renumbers(source.line(line)))
            || memchr_iter(b'\r', original).any(|at| original.get(at + 1) != Some(&b'\n'));
        source.mark_outdented_comments(original);
        source.macro_stack = source.with_commented_definitions(macro_stack);
        source
    }

    fn with_commented_definitions(&self, mut digest: u128) -> u128 {
        let mut done = 0;
        // The other comments have been blanked.
        for at in memmem::find_iter(&self.text, b"/*") {
            let line = self.starts.partition_point(|&start| start <= at) as u32;
            if line <= done {
                continue;
            }
            let first = self.directive_start(line);
            done = self.directive_extent(line);
            let start = self.line(first).trim_ascii_start();
            if start.starts_with(b"#") || start.starts_with(b"%:") {
                let lines = (first..=done).map(|it| xxh3_128(self.line(it)));
                digest = lines.fold(digest, mix);
            }
        }
        digest
    }

    fn mark_outdented_comments(&mut self, original: &[u8]) {
        let mut next_indent = 0;
        for line in (1..=self.line_count()).rev() {
            let start = self.starts[line as usize - 1];
            let written = &original[start..self.starts[line as usize] - 1];
            let blanks = written.len() - written.trim_ascii_start().len();
            let indent = written[..blanks].iter().fold(0, |column, &byte| {
                if byte == b'\t' {
                    column / 8 * 8 + 8
                } else {
                    column + 1
                }
            });
            if !self.line(line).is_empty() {
                next_indent = indent;
            } else if blanks < written.len() && indent < next_indent {
                self.text[start + blanks] = OUTDENTED_COMMENT;
            }
        }
    }

    pub fn whole(&self) -> &[u8] {
        &self.text
    }

    pub fn line_count(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    /// Counted from 1, without trailing blanks; empty outside the file.
    pub fn line(&self, line: u32) -> &[u8] {
        spend(1);
        if line == 0 || line > self.line_count() {
            return &[];
        }
        let line = line as usize;
        spend(self.starts[line] - self.starts[line - 1]);
        self.text[self.starts[line - 1]..self.starts[line] - 1].trim_ascii_end()
    }

    /// Like [`Source::line`], and empty where the line has only a comment.
    pub fn code(&self, line: u32) -> &[u8] {
        let text = self.line(line);
        if text.trim_ascii_start() == [OUTDENTED_COMMENT] {
            &[]
        } else {
            text
        }
    }

    /// The last line before `limit` of what starts on `first`. The preprocessor prints a macro
    /// call on one line, however many it was written on.
    pub fn extent(&self, first: u32, limit: u32) -> u32 {
        let limit = limit.min(self.line_count() + 1);
        let mut last = first;
        if first.saturating_add(1) >= limit {
            return last;
        }
        let mut depth = paren_depth(self.line(first), 0);
        for line in first + 1..limit {
            let text = self.line(line);
            if matches!(text.trim_ascii_start(), [] | [OUTDENTED_COMMENT]) {
                continue;
            }
            let continued = self.line(last).ends_with(b"\\");
            if depth == 0 && !continued && !text.trim_ascii_start().starts_with(b"(") {
                break;
            }
            depth = paren_depth(text, depth);
            last = line;
        }
        last
    }

    /// The first line of the directive that has `line`.
    pub fn directive_start(&self, line: u32) -> u32 {
        let is_continued = |line: &u32| self.line(*line).ends_with(b"\\");
        (1..line)
            .rev()
            .take_while(is_continued)
            .last()
            .unwrap_or(line)
    }

    /// The last line of the directive that starts on `first`.
    pub fn directive_extent(&self, first: u32) -> u32 {
        let mut last = first;
        while self.line(last).ends_with(b"\\") {
            last += 1;
        }
        last
    }
}

fn paren_depth(line: &[u8], mut depth: usize) -> usize {
    let mut at = 0;
    while let Some(&byte) = line.get(at) {
        at = match byte {
            b'"' | b'\'' => quoted_end(line, at),
            b'0'..=b'9' if at == 0 || !is_word_byte(line[at - 1]) => number_end(line, at),
            _ => at + 1,
        };
        match byte {
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth
}

fn renumbers(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    line.strip_prefix(b"#")
        .or_else(|| line.strip_prefix(b"%:"))
        .map(<[u8]>::trim_ascii_start)
        .is_some_and(|rest| {
            rest.starts_with(b"line") || rest.first().is_some_and(u8::is_ascii_digit)
        })
}

fn blank_comments(text: &mut [u8]) {
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        at = match (byte, text.get(at + 1)) {
            (b'/', Some(b'*')) => {
                let end = memmem::find(&text[at + 2..], b"*/").map_or(text.len(), |n| at + n + 4);
                blank(&mut text[at..end]);
                end
            }
            (b'/', Some(b'/')) => {
                let mut end = line_end(text, at);
                while end < text.len() && text[..end].ends_with(b"\\") {
                    end = line_end(text, end + 1);
                }
                blank(&mut text[at..end]);
                end
            }
            (b'"' | b'\'', _) => quoted_end(text, at),
            (b'0'..=b'9', _) => number_end(text, at),
            _ if is_word_byte(byte) => {
                let end = word_end(text, at);
                let raw = text.get(end) == Some(&b'"') && is_raw_prefix(&text[at..end]);
                raw.then(|| raw_string_end(text, end))
                    .flatten()
                    .unwrap_or(end)
            }
            _ => at + 1,
        };
    }
}

/// GCC reads comments about falling through, so those stay as they are.
fn blank(comment: &mut [u8]) {
    let has = |word: &[u8]| {
        memchr::memchr2_iter(word[0], word[0].to_ascii_uppercase(), comment).any(|at| {
            comment[at..]
                .get(..word.len())
                .is_some_and(|found| found.eq_ignore_ascii_case(word))
        })
    };
    if has(b"fall") && has(b"thr") {
        return;
    }
    for at in 0..comment.len() {
        let splices = comment[at] == b'\\' && matches!(comment.get(at + 1), Some(b'\n' | b'\r'));
        if !matches!(comment[at], b'\n' | b'\t') && !splices {
            comment[at] = b' ';
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_columns_stay() {
        let source = Source::new(b"a /* x */ b // y\n\"/* s */\" R\"(//)\"\n/* fall through */\n");
        assert_eq!(source.line(1), b"a         b");
        assert_eq!(source.line(2), b"\"/* s */\" R\"(//)\"");
        assert_eq!(source.line(3), b"/* fall through */");
    }

    #[test]
    fn a_macro_call_extends_to_its_closing_parenthesis() {
        let source = Source::new(b"M(a, \")\",\n\n  b)\nN\n(c)\nint x;\n");
        assert_eq!(source.extent(1, 99), 3);
        assert_eq!(source.extent(4, 99), 5);
        assert_eq!(source.extent(1, 3), 1);
    }

    #[test]
    fn line_directives_are_noticed() {
        assert!(Source::new(b"  # line 7\n").renumbered);
        assert!(!Source::new(b"// #line 7\r\n").renumbered);
    }
}
