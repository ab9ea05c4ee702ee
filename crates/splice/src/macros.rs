//! The macros that a unit may have, at any point.

use bstr::{BString, ByteSlice};
use recut_budget::spend;
use recut_syntax::scan::{word_end, words};
use rustc_hash::{FxHashMap, FxHashSet};

/// All definitions by name, each from just after the name.
#[derive(Default)]
pub struct Macros(FxHashMap<BString, Vec<BString>>);

/// The name that a `#define` or `#undef` has, and what follows it.
pub fn split_name(operands: &[u8]) -> (&[u8], &[u8]) {
    let operands = operands.trim_ascii_start();
    operands.split_at(word_end(operands, 0))
}

impl Macros {
    pub fn has(&self, name: &[u8]) -> bool {
        self.0.contains_key(name.as_bstr())
    }

    pub fn define(&mut self, operands: &[u8]) {
        let (name, rest) = split_name(operands);
        self.0.entry(name.into()).or_default().push(rest.into());
    }
}

/// The headers' macros and the rest's.
#[derive(Clone, Copy)]
pub struct AllMacros<'a>(pub [&'a Macros; 2]);

impl<'a> AllMacros<'a> {
    fn definitions(self, name: &[u8]) -> impl Iterator<Item = &'a BString> {
        let found = self.0.map(|macros| macros.0.get(name.as_bstr()));
        found
            .into_iter()
            .flatten()
            .flatten()
            .inspect(|it| spend(16 + it.len()))
    }

    /// Whether the preprocessor may change text that has been through it.
    pub fn expand_again(self, text: &[u8]) -> bool {
        words(text).any(|word| {
            let end = word.as_ptr().addr() - text.as_ptr().addr() + word.len();
            self.definitions(word)
                .any(|rest| match rest.starts_with(b"(") {
                    true => text[end..].trim_ascii_start().starts_with(b"("),
                    false => rest.trim_ascii() != word,
                })
        })
    }

    /// Whether expanding `text` may come to one of `wanted`. Pasted names are not followed.
    pub fn lead_to(self, text: &[u8], wanted: &dyn Fn(&[u8]) -> bool) -> bool {
        spend(4 * text.len());
        let mut seen = FxHashSet::default();
        let mut pending: Vec<&[u8]> = words(text).collect();
        while let Some(word) = pending.pop() {
            if wanted(word) {
                return true;
            }
            if seen.insert(word) {
                pending.extend(self.definitions(word).flat_map(|rest| words(rest)));
            }
        }
        false
    }
}
