//! Reads the names of attributes, in their GNU and their standard spelling.

use std::ops::Range;

use crate::parse::cursor::Cursor;
use crate::vocabulary::known::KEEPING_ATTRIBUTES;
use crate::vocabulary::token::T;

/// The tokens that name the attributes of the specifier at `start`, if one is there.
pub fn names_at(c: Cursor, start: usize) -> impl Iterator<Item = usize> {
    let list = match (c.attribute(start), c.spelling(start)) {
        (None, _) | (_, b"alignas" | b"_Alignas") => 0..0,
        (_, b"__attribute__" | b"__attribute") => c.inside(start + 2),
        _ => c.inside(start + 1),
    };
    let outermost = std::iter::successors(Some(list.start), move |&at| c.step(at));
    outermost
        .take_while(move |&at| at < list.end)
        .filter(move |&at| {
            !matches!(
                c.kind(at),
                T::OpenParen | T::Comma | T::Scope | T::Colon | T::Using | T::Ellipsis
            ) && !matches!(c.kind(at + 1), T::Scope | T::Colon)
        })
}

/// `__cold__` is `cold`.
pub fn bare(word: &[u8]) -> &[u8] {
    let inner = word.strip_prefix(b"__");
    inner.and_then(|it| it.strip_suffix(b"__")).unwrap_or(word)
}

/// For each attribute among `tokens`, whether it is in `list`.
fn are_listed(c: Cursor, tokens: Range<usize>, list: &[&str]) -> impl Iterator<Item = bool> {
    tokens
        .filter(move |&at| matches!(c.kind(at), T::Attribute | T::OpenSquare))
        .flat_map(move |start| names_at(c, start))
        .map(move |at| list.iter().any(|it| it.as_bytes() == bare(c.spelling(at))))
}

pub fn has_attribute(c: Cursor, tokens: Range<usize>, wanted: &[&str]) -> bool {
    are_listed(c, tokens, wanted).any(|is_listed| is_listed)
}

pub fn has_attribute_besides(c: Cursor, tokens: Range<usize>, harmless: &[&str]) -> bool {
    are_listed(c, tokens, harmless).any(|is_listed| !is_listed)
}

pub fn is_kept(c: Cursor, tokens: Range<usize>) -> bool {
    has_attribute(c, tokens, KEEPING_ATTRIBUTES)
}
