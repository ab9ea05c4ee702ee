//! Files that only the assembler reads, which no line marker names.

use bstr::{BString, ByteSlice};
use recut_budget::spend;

use crate::directives::{is_word_byte, split_word};
use crate::preprocessed::unescape;

pub fn reads_file(assembly: &[u8]) -> bool {
    assembly.find_iter(".").any(|dot| {
        let directive = split_word(&assembly[dot + 1..]).0;
        directive.eq_ignore_ascii_case(b"incbin") || directive.eq_ignore_ascii_case(b"include")
    })
}

/// Whether the "asm" at `at` starts a statement whose text may read a file.
pub fn asm_reads_file(text: &[u8], at: usize) -> bool {
    let start = at
        - text[..at]
            .iter()
            .rev()
            .take_while(|&&byte| is_word_byte(byte))
            .count();
    let (keyword, mut rest) = split_word(&text[start..]);
    if !matches!(keyword, b"asm" | b"__asm" | b"__asm__") {
        return false;
    }
    // Qualifiers.
    while let (word, after) = split_word(skip_space(rest))
        && !word.is_empty()
    {
        rest = after;
    }
    let Some(mut rest) = skip_space(rest).strip_prefix(b"(") else {
        return false;
    };
    if skip_space(rest).starts_with(b"(") {
        // The text is a constant expression.
        return true;
    }
    let mut template = Vec::new();
    while let Some((piece, after)) = string_literal(skip_space(rest)) {
        template.extend_from_slice(&piece);
        rest = after;
    }
    reads_file(&template)
}

/// Skips white space and the lines that the preprocessor adds.
fn skip_space(mut text: &[u8]) -> &[u8] {
    loop {
        let visible = text.trim_ascii_start();
        spend(text.len() - visible.len());
        let Some(line) = visible.strip_prefix(b"#") else {
            return visible;
        };
        let length = line.find_byte(b'\n').unwrap_or(line.len());
        spend(length);
        text = &line[length..];
    }
}

/// The value of the literal at the start of `text`, and what follows it.
fn string_literal(text: &[u8]) -> Option<(BString, &[u8])> {
    let (prefix, rest) = split_word(text);
    let rest = rest.strip_prefix(b"\"")?;
    if prefix.ends_with(b"R") {
        let parts = rest
            .split_once_str("(")
            .and_then(|(delimiter, rest)| rest.split_once_str(&[b")", delimiter, b"\""].concat()));
        spend(rest.len() - parts.map_or(0, |(_, after)| after.len()));
        return parts.map(|(value, after)| (value.into(), after));
    }
    let mut end = 0;
    while *rest.get(end)? != b'"' {
        spend(2);
        end += if rest[end] == b'\\' { 2 } else { 1 };
    }
    Some((unescape(&rest[..end]), &rest[end + 1..]))
}
