//! The escape codes in a compiler's coloured messages.

use bstr::{BString, ByteSlice};
use recut_cmdline::Family;

/// The messages as they are without colours. `None` if they have any other escape code, which may
/// be the program's own text.
pub fn remove(messages: &[u8], family: Family) -> Option<BString> {
    let end = match family {
        Family::Gcc => "m\x1b[K",
        Family::Clang => "m",
    };
    let (mut plain, mut rest, mut is_coloured) = (BString::default(), messages, false);
    while let Some((before, code)) = rest.split_once_str("\x1b") {
        plain.extend_from_slice(before);
        let numbers = code.strip_prefix(b"[")?;
        let after = numbers.trim_start_with(|it| it.is_ascii_digit() || it == ';');
        rest = after.strip_prefix(end.as_bytes())?;
        // GCC ends each colour before it starts another.
        let is_reset = after.len() == numbers.len();
        if family == Family::Gcc && is_coloured && !is_reset {
            return None;
        }
        is_coloured = !is_reset;
    }
    plain.extend_from_slice(rest);
    Some(plain).filter(|_| family != Family::Gcc || !is_coloured)
}

/// Without any escape code, for searching.
pub fn without_colour(messages: &[u8]) -> Vec<u8> {
    let mut pieces = messages.split_str("\x1b[");
    let mut text = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let end = piece.iter().position(u8::is_ascii_alphabetic);
        text.extend_from_slice(&piece[end.map_or(0, |at| at + 1)..]);
    }
    text
}
