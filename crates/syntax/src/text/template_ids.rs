//! Finds a template's name with its arguments, such as `Box<int>`, in a declaration's text.

use std::ops::Range;

use bstr::ByteSlice;
use recut_budget::spend;

use crate::text::scan::{is_word_byte, word_end};

#[derive(Clone, Copy)]
pub struct TemplateId<'a> {
    /// The offset of its name.
    pub start: usize,
    /// Between the angle brackets.
    pub arguments: &'a [u8],
    /// The text after it.
    pub rest: &'a [u8],
}

/// The offsets at which `word` stands by itself.
pub fn occurrences<'a>(text: &'a [u8], word: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    spend(text.len() / 32);
    text.find_iter(word).filter(move |&at| {
        !text[..at].last().is_some_and(|&byte| is_word_byte(byte))
            && word_end(text, at) == at + word.len()
    })
}

pub fn template_ids<'a>(text: &'a [u8], name: &'a [u8]) -> impl Iterator<Item = TemplateId<'a>> {
    occurrences(text, name).filter_map(move |start| {
        let rest = text[start + name.len()..].trim_ascii_start();
        let list = rest.strip_prefix(b"<")?;
        let length = list_length(list);
        let arguments = list[..length].trim_ascii();
        Some(TemplateId {
            start,
            arguments,
            rest: list[length..].get(1..).unwrap_or(b"").trim_ascii_start(),
        })
    })
}

/// What stands in the brackets that open at `open`.
pub fn inside(text: &[u8], open: usize) -> Range<usize> {
    open + 1..open + 1 + list_length(&text[open + 1..])
}

/// The length of a list up to its closing bracket.
fn list_length(list: &[u8]) -> usize {
    let mut depth = 0;
    for (at, byte) in list.iter().enumerate() {
        spend(1);
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' | b')' | b']' | b'}' if depth > 0 => depth -= 1,
            b'>' | b')' | b']' | b'}' | b';' => return at,
            _ => {}
        }
    }
    list.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_ends_at_its_own_bracket() {
        let text = b"Box<> a; Box <Map<A, B>, f(1, 2)> b; ToolBox<A> c; Box* d; Box<Box<A>> e;";
        let found: Vec<_> = template_ids(text, b"Box").map(|id| id.arguments).collect();
        assert_eq!(
            found,
            ["", "Map<A, B>, f(1, 2)", "Box<A>", "A"].map(str::as_bytes)
        );
    }
}
