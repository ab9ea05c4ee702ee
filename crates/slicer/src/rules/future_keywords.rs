//! Names that a later C++ reserves. GCC warns at the first use only, even if that is in a system
//! header and not shown, so unused code with one decides whether used code gets the warning.
//! Clang does the same in its preprocessor, whose messages are compared anyway.

use recut_syntax::scan::{
    is_raw_prefix, is_word_byte, number_end, quoted_end, raw_string_end, word_end,
};
use recut_syntax::{Kind, Language};

use crate::unit::{Entry, Unit};

/// By the value of `__cplusplus` from which they are keywords.
#[rustfmt::skip]
const RESERVED_SINCE: [(u32, &[&str]); 3] = [
    (201103, &["alignas", "alignof", "char16_t", "char32_t", "constexpr", "decltype", "noexcept",
        "nullptr", "static_assert", "thread_local"]),
    (202002, &["char8_t", "co_await", "co_return", "co_yield", "concept", "consteval", "constinit",
        "requires"]),
    (202400, &["contract_assert"]),
];

/// The first that one of `changed` has.
pub fn find<'a>(unit: &Unit, changed: impl Iterator<Item = &'a Entry<'a>>) -> Option<&'static str> {
    if unit.options.clang || unit.language != Language::Cxx {
        return None;
    }
    let standard = unit.standard().unwrap_or(0);
    let future = RESERVED_SINCE.iter().filter(|(since, _)| standard < *since);
    let future: Vec<_> = future.flat_map(|(_, words)| *words).copied().collect();
    changed
        .filter(|entry| entry.kind != Kind::Macro)
        .flat_map(|entry| words_outside_literals(entry.text()))
        .find_map(|word| future.iter().copied().find(|it| it.as_bytes() == word))
}

fn words_outside_literals(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at = match *text.get(start)? {
                b'"' | b'\'' => quoted_end(text, start),
                b'0'..=b'9' => number_end(text, start),
                byte if is_word_byte(byte) => word_end(text, start),
                _ => start + 1,
            };
            let token = &text[start..at];
            if is_raw_prefix(token) && text.get(at) == Some(&b'"') {
                at = raw_string_end(text, at).unwrap_or(at);
            } else if token[0].is_ascii_lowercase() {
                return Some(token);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_hold_no_words() {
        let text = br#"check(1'0, "it \" requires", '"', R"x(" concept)x", constinit)"#;
        let words: Vec<_> = words_outside_literals(text).collect();
        assert_eq!(words, [&b"check"[..], b"constinit"]);
    }
}
