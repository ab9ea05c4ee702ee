//! Byte-level scanning shared by the lexers of source text and of preprocessor output.

use memchr::{memchr, memchr3, memmem};
use recut_budget::spend;

const WORD_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        let b = byte as u8;
        table[byte] = b.is_ascii_alphanumeric() || b == b'_' || b == b'$' || b >= 0x80;
        byte += 1;
    }
    table
};

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    WORD_BYTES[byte as usize]
}

#[inline]
pub fn word_end(text: &[u8], start: usize) -> usize {
    let rest = &text[start..];
    start + rest.iter().take_while(|&&byte| is_word_byte(byte)).count()
}

pub fn line_end(text: &[u8], start: usize) -> usize {
    memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length)
}

pub fn number_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = text.get(at) {
        let continues = match byte {
            b'.' => true,
            b'+' | b'-' => matches!(text[at - 1], b'e' | b'E' | b'p' | b'P'),
            b'\'' => text.get(at + 1).is_some_and(|&next| is_word_byte(next)),
            _ => is_word_byte(byte),
        };
        if !continues {
            break;
        }
        at += 1;
    }
    at
}

/// Past the literal whose quote is at `start`. An unclosed one ends with its line.
pub fn quoted_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(found) = text
        .get(at..)
        .and_then(|rest| memchr3(text[start], b'\\', b'\n', rest))
    {
        at += found;
        match text[at] {
            b'\\' => at += 2,
            b'\n' => return at,
            _ => return at + 1,
        }
    }
    text.len()
}

pub fn is_raw_prefix(word: &[u8]) -> bool {
    matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
}

/// Past the raw string whose quote is at `start`.
pub fn raw_string_end(text: &[u8], start: usize) -> Option<usize> {
    const LONGEST_DELIMITER: usize = 16;
    let rest = &text[start + 1..];
    let open = memchr(b'(', &rest[..rest.len().min(LONGEST_DELIMITER + 1)])?;
    let closer = [b")", &rest[..open], b"\""].concat();
    let length = memmem::find(&rest[open..], &closer);
    spend(length.unwrap_or(rest.len()));
    Some(start + 1 + open + length? + closer.len())
}

/// The lines of preprocessed text, without their line breaks. A raw string does not end a line.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let line = text.get(start..)?;
        let mut end = line_end(line, 0);
        let may_have_raw_string =
            !line.starts_with(b"#") && memmem::find(&line[..end], b"R\"").is_some();
        let mut at = if may_have_raw_string { 0 } else { end };
        while at < end {
            let word = word_end(line, at);
            at = match (line[at], line.get(word)) {
                (b'0'..=b'9', _) => number_end(line, at),
                (_, Some(b'"')) if is_raw_prefix(&line[at..word]) => {
                    raw_string_end(line, word).unwrap_or(line.len())
                }
                (b'"' | b'\'', _) => quoted_end(line, at),
                _ => word.max(at + 1),
            };
            if at > end {
                end = line_end(line, at);
            }
        }
        start += end + 1;
        Some(&line[..end])
    })
}

/// Every run of word bytes that could be an identifier, inside literals too.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !is_word_byte(byte))
        .filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit()))
}
