//! A source as it was written: its directives, its tokens and its preamble.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem;
use recut_syntax::LARGEST_TEXT;
use recut_syntax::scan::{
    is_raw_prefix, is_word_byte, line_end, number_end, quoted_end, raw_string_end, word_end,
};

use crate::macros::Macros;
use crate::{Refusal, bounded, digest, refuse};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// For a copy of the source in another folder: the path to include in place of a quoted name, if
/// that is found beside the source.
pub type Redirect<'a> = &'a dyn Fn(&[u8]) -> Option<Vec<u8>>;

pub struct Source<'a> {
    pub text: &'a [u8],
    /// Those of inactive regions too.
    pub(crate) tokens: Vec<Range<usize>>,
    pub(crate) directives: Vec<Directive<'a>>,
    line_starts: Vec<usize>,
}

pub(crate) struct Directive<'a> {
    pub span: Range<usize>,
    pub name: &'a [u8],
    /// From its first operand on.
    pub operands: &'a [u8],
}

impl Directive<'_> {
    pub fn includes(&self) -> bool {
        matches!(self.name, b"include" | b"include_next" | b"import")
    }

    fn is_conditional(&self) -> bool {
        self.name.starts_with(b"if") || self.name.starts_with(b"el") || self.name == b"endif"
    }

    /// Whether it looks for a file relative to the source's folder, in a way that cannot be
    /// rewritten for a copy in another folder.
    fn depends_on_folder(&self) -> bool {
        let is_plain_include =
            self.name == b"include" && matches!(self.operands, [b'"' | b'<', ..]);
        self.includes() && !is_plain_include
            || self.operands.contains_str("__has_include") && !self.operands.contains(&b'<')
            || self.operands.contains_str("__has_include") && self.operands.contains(&b'"')
    }
}

impl<'a> Source<'a> {
    pub fn new(text: &'a [u8]) -> Result<Self, Refusal> {
        if text.len() > LARGEST_TEXT {
            return refuse(format!("it is larger than {} MiB", LARGEST_TEXT >> 20));
        }
        let ends_lines_alone = |at: usize| text.get(at + 1) != Some(&b'\n');
        if memchr::memchr_iter(b'\r', text).any(ends_lines_alone)
            || ["??/", "??=", "??'", "\\ \n", "\\ \r"]
                .iter()
                .any(|odd| text.contains_str(odd))
        {
            return refuse("it has a trigraph or an unusual line ending");
        }
        let breaks = memchr::memchr_iter(b'\n', text).map(|at| at + 1);
        let mut source = Self {
            text,
            tokens: Vec::new(),
            directives: Vec::new(),
            line_starts: [0].into_iter().chain(breaks).collect(),
        };
        bounded(text.len(), || source.lex())?;
        Ok(source)
    }

    fn lex(&mut self) -> Result<(), Refusal> {
        let text = self.text;
        let mut at = usize::from(text.starts_with(BYTE_ORDER_MARK)) * BYTE_ORDER_MARK.len();
        let mut starts_line = true;
        while at < text.len() {
            at = skip_space(text, at)?;
            match &text[at..] {
                [] => break,
                [b'\n', ..] => (at, starts_line) = (at + 1, true),
                [b'%', b':', ..] if starts_line => return refuse("it has a digraph"),
                [b'#', ..] if starts_line => at = self.directive(at)?,
                _ => {
                    let end = token_end(text, at)?;
                    self.tokens.push(at..end);
                    (at, starts_line) = (end, false);
                }
            }
        }
        Ok(())
    }

    fn directive(&mut self, start: usize) -> Result<usize, Refusal> {
        let text = self.text;
        let name_start = skip_space(text, start + 1)?;
        let name = &text[name_start..word_end(text, name_start)];
        let operands = skip_space(text, name_start + name.len())?;
        let mut end = operands;
        if name == b"include" && text.get(end) == Some(&b'<') {
            end += text[end..line_end(text, end)].find_byte(b'>').unwrap_or(0);
        }
        while text.get(end).is_some_and(|&byte| byte != b'\n') {
            end = skip_space(text, token_end(text, end)?)?;
        }
        self.directives.push(Directive {
            span: start..end,
            name,
            operands: &text[operands..end],
        });
        Ok(end)
    }

    /// Lines count from 1.
    pub(crate) fn line_of(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    pub(crate) fn line_count(&self) -> u32 {
        self.line_starts.len() as u32
    }

    pub(crate) fn start_of(&self, line: u32) -> usize {
        let start = self.line_starts.get(line.saturating_sub(1) as usize);
        start.copied().unwrap_or(self.text.len())
    }

    pub fn first_line_after(&self, preamble: usize) -> u32 {
        let last = self.directives[..preamble].last();
        last.map_or(1, |last| self.line_of(last.span.end) + 1)
    }

    /// The numbers of leading directives that can be precompiled by themselves, in rising order.
    pub fn preambles(&self) -> Vec<usize> {
        let code = self.tokens.first().map_or(usize::MAX, |token| token.start);
        let is_movable = |directive: &&Directive| {
            let is_simple = matches!(directive.name, b"include" | b"define" | b"undef" | b"error");
            directive.span.start < code
                && (is_simple || directive.is_conditional())
                && !directive.depends_on_folder()
                && (directive.name == b"define" || !directive.operands.contains_str("__LINE__"))
        };
        let (mut depth, mut has_include) = (0, false);
        let mut counts = vec![0];
        for (at, directive) in self.directives.iter().take_while(is_movable).enumerate() {
            depth += i32::from(directive.name.starts_with(b"if"));
            depth -= i32::from(directive.name == b"endif");
            has_include |= directive.includes();
            if depth == 0 && std::mem::take(&mut has_include) {
                counts.push(at + 1);
            }
        }
        counts
    }

    /// Equal for sources that differ only in comments, spacing and directives.
    pub fn token_digest(&self) -> u128 {
        digest(self.tokens.iter().map(|span| &self.text[span.clone()]))
    }

    /// Equal for sources whose first `count` directives read the same.
    pub fn preamble_digest(&self, count: usize) -> u128 {
        digest(
            self.directives[..count]
                .iter()
                .map(|it| &self.text[it.span.clone()]),
        )
    }

    /// Up to the end of the first `count` directives.
    pub fn preamble_text(&self, count: usize) -> &'a [u8] {
        &self.text[..self.directives[..count]
            .last()
            .map_or(0, |last| last.span.end)]
    }

    /// The first `count` directives as a header.
    pub fn preamble(&self, count: usize, redirect: Redirect) -> Vec<u8> {
        let mut header = Vec::new();
        for directive in &self.directives[..count] {
            let written = &self.text[directive.span.clone()];
            header.extend(redirected(directive, redirect).unwrap_or_else(|| written.to_vec()));
            header.push(b'\n');
        }
        header
    }

    pub(crate) fn macros_after(&self, preamble: usize) -> Macros {
        let mut macros = Macros::default();
        let definitions = self.directives[preamble..]
            .iter()
            .filter(|it| it.name == b"define");
        definitions.for_each(|it| macros.define(it.operands));
        macros
    }

    /// Equal for texts that look for the same files, given that those say the same.
    pub fn lookup_digest(&self, preamble: usize) -> u128 {
        let looks = |it: &Directive| it.includes() || it.is_conditional();
        match self.directives[preamble..].iter().any(looks) {
            true => self.preamble_digest(self.directives.len()),
            false => self.preamble_digest(preamble),
        }
    }

    /// Whether the rest needs more of the preamble than the macros that it leaves.
    pub fn needs_whole_preamble(&self, preamble: usize) -> bool {
        self.directives[preamble..].iter().any(Directive::includes)
            || self.text.contains_str("pop_macro")
    }

    /// Whether it may restore a macro that a header has saved.
    pub fn pops_more_than_it_pushes(&self) -> bool {
        self.text.find_iter("pop_macro").count() > self.text.find_iter("push_macro").count()
    }

    /// Fails unless a copy in another folder can mean the same.
    pub fn check_movable(&self) -> Result<(), Refusal> {
        match self.directives.iter().find(|it| it.depends_on_folder()) {
            Some(rooted) => refuse(format!(
                "line {} looks for a file in a way that a copy cannot repeat",
                self.line_of(rooted.span.start)
            )),
            None => Ok(()),
        }
    }

    /// The text with its first `count` directives blanked.
    pub fn without_preamble(&self, count: usize, redirect: Redirect) -> Vec<u8> {
        self.edited(count, redirect, Vec::new())
    }

    /// Also blanks each of `edits` and puts its text there.
    pub(crate) fn edited(&self, count: usize, redirect: Redirect, mut edits: Vec<Edit>) -> Vec<u8> {
        let (preamble, later) = self.directives.split_at(count);
        edits.extend(preamble.iter().map(|it| (it.span.clone(), Vec::new())));
        edits.extend(
            later
                .iter()
                .filter_map(|it| Some((it.span.clone(), redirected(it, redirect)?))),
        );
        // Of two edits of one span, the caller's comes first and wins.
        edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut out, mut copied) = (Vec::with_capacity(self.text.len()), 0);
        for (span, text) in edits {
            if span.start >= copied {
                out.extend_from_slice(&self.text[copied..span.start]);
                out.extend(text);
                out.extend(
                    self.text[span.clone()]
                        .iter()
                        .filter(|&&byte| byte == b'\n'),
                );
                copied = span.end;
            }
        }
        out.extend_from_slice(&self.text[copied..]);
        out
    }
}

/// A span to blank, and what to put at its start.
pub(crate) type Edit = (Range<usize>, Vec<u8>);

fn redirected(directive: &Directive, redirect: Redirect) -> Option<Vec<u8>> {
    let quoted = directive
        .operands
        .strip_prefix(b"\"")
        .filter(|_| directive.includes())?;
    let path = redirect(&quoted[..quoted.find_byte(b'"')?])?;
    Some([b"#include \"", path.as_slice(), b"\""].concat())
}

/// Past blanks, comments and continuations, but not past the end of a line.
pub(crate) fn skip_space(text: &[u8], mut at: usize) -> Result<usize, Refusal> {
    loop {
        at += match &text[at..] {
            [b' ' | b'\t' | b'\r' | 0x0b | 0x0c, ..] => 1,
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'/', b'*', rest @ ..] => match memmem::find(rest, b"*/") {
                Some(end) if !rest[..end].contains_str("*\\\n/") => end + 4,
                _ => return refuse("a comment does not end plainly"),
            },
            [b'/', b'/', ..] => {
                let mut end = line_end(text, at);
                while end < text.len() && matches!(text[..end], [.., b'\\'] | [.., b'\\', b'\r']) {
                    end = line_end(text, end + 1);
                }
                end - at
            }
            _ => return Ok(at),
        };
    }
}

pub(crate) fn token_end(text: &[u8], at: usize) -> Result<usize, Refusal> {
    let end = match text[at] {
        b'"' | b'\'' => {
            let end = quoted_end(text, at);
            if text[..end].ends_with(b"\\\r") {
                return refuse("a literal is continued over a CRLF line ending");
            }
            end
        }
        b'0'..=b'9' => number_end(text, at),
        byte if is_word_byte(byte) => match word_end(text, at) {
            end if is_raw_prefix(&text[at..end]) && text.get(end) == Some(&b'"') => {
                raw_string_end(text, end).unwrap_or(end)
            }
            end => end,
        },
        b'/' if text[at..].starts_with(b"/\\") => return refuse("a comment may start oddly"),
        _ => at + 1,
    };
    Ok(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preamble_ends_after_an_include_outside_any_condition() {
        let text = b"/* a */\n#define A\n#include <a>\n#if B // \\\n x\n#include \"b\"\n#endif\n#define C\nint c;\n#include <d>\n";
        let source = Source::new(text).unwrap();
        assert_eq!(source.preambles(), [0, 2, 5]);
        let redirect = |name: &[u8]| Some([b"/src/", name].concat());
        assert_eq!(
            source.preamble(5, &redirect).as_bstr(),
            "#define A\n#include <a>\n#if B // \\\n x\n#include \"/src/b\"\n#endif\n"
        );
        assert_eq!(
            source.without_preamble(5, &redirect).as_bstr(),
            "/* a */\n\n\n\n\n\n\n#define C\nint c;\n#include <d>\n"
        );
    }

    #[test]
    fn what_only_looks_like_a_directive_is_none() {
        let source =
            Source::new(b"/*\n#include <a>\n*/ auto s = R\"(\n#include <b>\n)\";").unwrap();
        assert!(source.directives.is_empty());
    }

    #[test]
    fn a_preamble_stops_at_what_a_header_would_do_differently() {
        for line in [
            "#pragma pack(1)",
            "#include NAME",
            "#if __has_include(\"x\")\n#endif",
        ] {
            let text = format!("#include <a>\n{line}\n#include <b>\n");
            assert_eq!(
                Source::new(text.as_bytes()).unwrap().preambles(),
                [0, 1],
                "{line}"
            );
        }
    }
}
