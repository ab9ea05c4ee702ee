//! A file cut down to what shows which words each use of a macro can receive.

use bstr::ByteSlice;
use recut_syntax::Language;
use recut_syntax::scan::{is_raw_prefix, number_end, quoted_end, raw_string_end, word_end, words};

use crate::Obstacle;
use crate::lines::{Lines, directive, is_include};

/// An outline holds words, parentheses and `#`, with a space after each, and these marks.
pub const IF: &[u8] = b"{";
pub const ELSE: &[u8] = b"|";
pub const ENDIF: &[u8] = b"}";
pub const INCLUDE: &[u8] = b"@";
const OTHER_TOKENS: &[u8] = b"; ";

pub struct Outline {
    /// A line for each directive that expands macros, and one for all code, in every branch.
    pub(crate) lines: Vec<u8>,
    /// The names in `#pragma pop_macro("NAME")`. Those directives are not among the lines.
    pub(crate) restored: Vec<Vec<u8>>,
    /// It has tokens that earlier dialects split differently.
    pub(crate) needs_cxx14: bool,
}

impl Outline {
    pub fn of(source: &[u8], language: Language) -> Result<Self, Obstacle> {
        let mut source = Lines::new(source, language)?;
        let (mut lines, mut code, mut restored) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(line) = source.next()? {
            let Some((name, operands)) = directive(&line.text) else {
                append(&mut code, &line.text);
                continue;
            };
            let mark = match name {
                [b'i', b'f', ..] => IF,
                [b'e', b'l', ..] => ELSE,
                b"endif" => ENDIF,
                _ if is_include(name) => INCLUDE,
                _ => b"",
            };
            if !mark.is_empty() {
                push(&mut code, mark);
            }
            match name {
                b"define" | b"undef" | b"ifdef" | b"ifndef" | b"error" | b"warning" => continue,
                // The output does not show these, and a macro can test them.
                b"assert" | b"unassert" => return Err(Obstacle::Dialect("an assertion")),
                b"pragma" if let Some(name) = popped_macro(operands) => {
                    restored.push(name.to_vec());
                    continue;
                }
                b"pragma" => append(&mut lines, &[b"_Pragma(", operands, b")"].concat()),
                _ => append(&mut lines, operands),
            }
            lines.push(b'\n');
        }
        lines.extend(code);
        lines.shrink_to_fit();
        let needs_cxx14 = source.has_raw_string || source.has_digit_separator;
        Ok(Self {
            lines,
            restored,
            needs_cxx14,
        })
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.lines.len() + self.restored.iter().map(Vec::len).sum::<usize>()
    }
}

/// The name in a pragma that reads `pop_macro("NAME")`, where nothing is left to expand.
fn popped_macro(pragma: &[u8]) -> Option<&[u8]> {
    let call = pragma.trim_ascii().strip_prefix(b"pop_macro")?.trim_ascii();
    let literal = call.strip_prefix(b"(")?.strip_suffix(b")")?.trim_ascii();
    let name = literal.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    (word_end(name, 0) == name.len()).then_some(name)
}

pub fn tokens(outline: &[u8]) -> impl Iterator<Item = &[u8]> {
    outline
        .split(|&byte| byte == b' ')
        .filter(|it| !it.is_empty())
}

fn push(outline: &mut Vec<u8>, token: &[u8]) {
    outline.extend(token);
    outline.push(b' ');
}

/// `text` has no comments. The words in its literals count, since `_Pragma` reads them.
pub fn append(outline: &mut Vec<u8>, text: &[u8]) {
    let mut at = 0;
    while at < text.len() {
        let end = token_end(text, at);
        match &text[at..end] {
            [byte] if byte.is_ascii_whitespace() => {}
            token @ (b"(" | b")" | b"#" | b"##") => push(outline, token),
            b"%:" => push(outline, b"#"),
            b"%:%:" => push(outline, b"##"),
            [byte] if byte.is_ascii_punctuation() && *byte != b'_' => {
                if !outline.ends_with(OTHER_TOKENS) {
                    outline.extend(OTHER_TOKENS);
                }
            }
            token if word_end(token, 0) == token.len() => push(outline, token),
            literal => words(literal).for_each(|word| push(outline, word)),
        }
        at = end;
    }
}

fn token_end(text: &[u8], at: usize) -> usize {
    let operators = ["%:%:", "%:", "##"];
    match text[at] {
        b'"' | b'\'' => quoted_end(text, at).min(text.len()),
        b'0'..=b'9' => number_end(text, at),
        b'%' | b'#' => {
            let operator = operators.iter().find(|it| text[at..].starts_with_str(it));
            at + operator.map_or(1, |it| it.len())
        }
        _ => match word_end(text, at) {
            end if is_raw_prefix(&text[at..end]) && text.get(end) == Some(&b'"') => {
                raw_string_end(text, end).unwrap_or(end)
            }
            end => end.max(at + 1),
        },
    }
}
