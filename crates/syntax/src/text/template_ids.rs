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
    /// The number of arguments. `None` where a pack, an operator or a literal makes it uncertain.
    pub count: Option<usize>,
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
        let (length, commas) = list_length(list);
        let arguments = list[..length].trim_ascii();
        let is_plain = list.get(length) == Some(&b'>')
            && !arguments.ends_with(b"-")
            && list.get(length + 1) != Some(&b'=')
            && arguments.find_byteset("'\"").is_none()
            && !["<<", "..."].iter().any(|it| arguments.contains_str(it));
        Some(TemplateId {
            start,
            arguments,
            count: is_plain.then_some(commas + usize::from(!arguments.is_empty())),
            rest: list[length..].get(1..).unwrap_or(b"").trim_ascii_start(),
        })
    })
}

/// What stands in the brackets that open at `open`.
pub fn inside(text: &[u8], open: usize) -> Range<usize> {
    open + 1..open + 1 + list_length(&text[open + 1..]).0
}

/// The length of a list up to its closing bracket, and the number of its own commas.
fn list_length(list: &[u8]) -> (usize, usize) {
    let (mut depth, mut parentheses, mut commas) = (0, 0, 0);
    for (at, byte) in list.iter().enumerate() {
        spend(1);
        match byte {
            // In `Log<(N >> 1)>`, the shift closes nothing.
            b'(' => parentheses += 1,
            b')' if parentheses > 0 => parentheses -= 1,
            _ if parentheses > 0 => {}
            b'<' | b'[' | b'{' => depth += 1,
            b'>' | b']' | b'}' if depth > 0 => depth -= 1,
            b'>' | b')' | b']' | b'}' | b';' => return (at, commas),
            b',' if depth == 0 => commas += 1,
            _ => {}
        }
    }
    (list.len(), commas)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(text: &str) -> Vec<Option<usize>> {
        let ids = template_ids(text.as_bytes(), b"Box");
        ids.map(|id| id.count).collect()
    }

    #[test]
    fn only_a_lists_own_arguments_count() {
        let text =
            "Box<> a; Box <Map<A, B>, f(1, 2)> b; ToolBox<A, B, C> c; Box* d; Box<Box<A>> e;";
        assert_eq!(counts(text), [0, 2, 1, 1].map(Some));
    }

    #[test]
    fn packs_and_operators_leave_the_count_open() {
        let text = "Box<T...> a; Box<1 << 2, 3> b; Box<auto() -> int, 3> c; Box<n < 2, 3> d;";
        assert_eq!(counts(text), [None; 4]);
    }
}
