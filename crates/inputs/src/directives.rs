//! Finding directives in source text.
//!
//! This does not track comments, strings or conditions, so it also finds what only looks like a
//! directive. That costs a needless lookup, whereas a missed directive would cost a stale object.

use std::borrow::Cow;

use bstr::{BString, ByteSlice};
use recut_budget::spend;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeaderName {
    pub text: BString,
    /// In quotes rather than angle brackets.
    pub is_quoted: bool,
}

impl HeaderName {
    /// The name at the start of `text`, and what follows it.
    pub fn parse(text: &[u8]) -> Option<(Self, &[u8])> {
        let (closer, rest) = match text.split_first()? {
            (b'"', rest) => (b'"', rest),
            (b'<', rest) => (b'>', rest),
            _ => return None,
        };
        let end = memchr::memchr2(closer, b'\n', rest);
        spend(end.unwrap_or(rest.len()));
        let end = end.filter(|&end| end > 0 && rest[end] == closer)?;
        Some((
            Self {
                text: rest[..end].into(),
                is_quoted: closer == b'"',
            },
            &rest[end + 1..],
        ))
    }
}

/// What a macro is called with.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operand {
    Header(HeaderName),
    Word(BString),
    Other,
}

impl Operand {
    /// The operand at the start of `text`, and what follows it.
    pub fn parse(text: &[u8]) -> (Self, &[u8]) {
        let text = text.trim_ascii_start();
        match (HeaderName::parse(text), split_word(text)) {
            (Some((name, rest)), _) => (Self::Header(name), rest.trim_ascii_start()),
            (None, (b"", _)) => (Self::Other, text),
            (None, (word, rest)) => (Self::Word(word.into()), rest.trim_ascii_start()),
        }
    }
}

/// Each word of a line without comments, with its operand if it is called. Words that are only
/// tested with `defined` are left out.
pub fn word_uses(mut line: &[u8]) -> Vec<(&[u8], Option<Operand>)> {
    let mut uses = Vec::new();
    let mut is_tested = false;
    while let Some(start) = line.iter().position(|&byte| is_word_byte(byte)) {
        let (word, rest) = split_word(&line[start..]);
        line = rest;
        if !std::mem::replace(&mut is_tested, word == b"defined") && !is_tested {
            let operand = rest.trim_ascii_start().strip_prefix(b"(").map(|inside| {
                match Operand::parse(inside) {
                    (operand, [b')', ..]) => operand,
                    _ => Operand::Other,
                }
            });
            uses.push((word, operand));
        }
    }
    uses
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The identifiers in `text`, also those in strings.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let runs = text.split(|&byte| !is_word_byte(byte));
    runs.filter(|run| run.first().is_some_and(|first| !first.is_ascii_digit()))
}

pub fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let length = text.iter().take_while(|&&byte| is_word_byte(byte)).count();
    spend(1 + length);
    text.split_at(length)
}

/// `text` with continued lines joined, `\n` for every line ending and `#` for its other spellings.
pub fn normalize(text: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::Borrowed(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text));
    for (from, to) in [("\r\n", "\n"), ("\r", "\n"), ("??=", "#"), ("%:", "#")] {
        if text.contains_str(from) {
            text = Cow::Owned(text.replace(from, to));
        }
    }
    let mut joined = Vec::new();
    let mut copied = 0;
    for backslash in memchr::memchr_iter(b'\\', &text) {
        let blanks = text[backslash + 1..]
            .iter()
            .take_while(|byte| b" \t".contains(byte))
            .count();
        if text.get(backslash + 1 + blanks) == Some(&b'\n') {
            joined.extend_from_slice(&text[copied..backslash]);
            copied = backslash + blanks + 2;
        }
    }
    if copied == 0 {
        return text;
    }
    joined.extend_from_slice(&text[copied..]);
    Cow::Owned(joined)
}

/// The name of each directive in normalized text, and all the text from its first operand on.
pub fn directives(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    memchr::memchr_iter(b'#', text).filter_map(move |hash| {
        let blanks = text[..hash]
            .iter()
            .rev()
            .take_while(|&&byte| is_blank(byte))
            .count();
        let before = &text[..hash - blanks];
        let starts_line = before.is_empty() || before.ends_with(b"\n") || before.ends_with(b"*/");
        starts_line.then(|| {
            let (name, rest) = split_word(skip_blanks(&text[hash + 1..]));
            (name, skip_blanks(rest))
        })
    })
}

fn is_blank(byte: u8) -> bool {
    b" \t\x0b\x0c\0".contains(&byte)
}

fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [b'/', b'*', rest @ ..] => after_comment(rest),
            [byte, rest @ ..] if is_blank(*byte) => rest,
            _ => return text,
        };
        spend(1);
    }
}

fn after_comment(inside: &[u8]) -> &[u8] {
    let rest = inside
        .split_once_str("*/")
        .map_or(&[][..], |(_, rest)| rest);
    spend(inside.len() - rest.len());
    rest
}

/// The rest of a directive, with a space for each comment.
pub fn rest_of_line(mut text: &[u8]) -> Vec<u8> {
    let mut line = Vec::new();
    let mut in_string = false;
    loop {
        let (byte, rest) = match text {
            [] | [b'\n', ..] => return line,
            [b'/', b'/', ..] if !in_string => return line,
            [b'/', b'*', rest @ ..] if !in_string => (b' ', after_comment(rest)),
            [b'\\', b'"' | b'\\', rest @ ..] => (b'\\', rest),
            [b'\'', b'"', b'\'', rest @ ..] if !in_string => (b'0', rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        spend(8);
        in_string ^= byte == b'"';
        line.push(byte);
        text = rest;
    }
}
