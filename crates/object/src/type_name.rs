//! Source positions inside Clang's names for unnamed types, such as `(lambda at f.cc:2:26)`.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

const AT: &[u8] = b" at ";
static AT_FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(AT));

pub struct Position<'a> {
    pub path: &'a [u8],
    pub line: u64,
    /// Where the line is written in the text that was searched.
    pub line_digits: Range<usize>,
}

/// The positions in one name or a pool of NUL-terminated names, in order.
pub fn positions(names: &[u8]) -> impl Iterator<Item = Position<'_>> {
    AT_FINDER
        .find_iter(names)
        .filter(|&at| ends_with_unnamed_kind(&names[..at]))
        .filter_map(|at| position_at(names, at + AT.len()))
}

fn ends_with_unnamed_kind(text: &[u8]) -> bool {
    const LONGEST: usize = "(anonymous __interface".len();
    let tail = &text[text.len().saturating_sub(LONGEST)..];
    memchr::memrchr(b'(', tail).is_some_and(|open| {
        let kinds = ["(lambda", "(unnamed", "(anonymous"];
        kinds
            .iter()
            .any(|kind| tail[open..].starts_with(kind.as_bytes()))
    })
}

fn position_at(names: &[u8], start: usize) -> Option<Position<'_>> {
    // The path may itself hold colons and parentheses.
    let mut colons = (start..names.len())
        .take_while(|&index| names[index] != 0)
        .filter(|&index| names[index] == b':');
    colons.find_map(|colon| {
        let line_digits = digits_before(b':', names, colon + 1)?;
        digits_before(b')', names, line_digits.end + 1)?;
        Some(Position {
            path: &names[start..colon],
            line: str::from_utf8(&names[line_digits.clone()])
                .ok()?
                .parse()
                .ok()?,
            line_digits,
        })
    })
}

fn digits_before(terminator: u8, text: &[u8], start: usize) -> Option<Range<usize>> {
    let count = text
        .get(start..)?
        .iter()
        .position(|byte| !byte.is_ascii_digit())?;
    (count > 0 && text[start + count] == terminator).then_some(start..start + count)
}
