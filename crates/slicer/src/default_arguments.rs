//! In `__PRETTY_FUNCTION__`, GCC prints as many template arguments as the type's first mention had,
//! used or not. So `Box<char>` reads `Box<char, int>` once an earlier line spells out the default.

use bstr::ByteSlice;
use recut_budget::spend;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Language;
use crate::explain::Side;
use crate::names::{Name, NameFilter, Names, Way};
use crate::scan::is_word_byte;
use crate::segment::Flags;
use crate::unit::{Entry, Unit};

/// A used template that affected code names, and that the unit gives now more arguments, now fewer.
pub fn find(&Side { unit, slice }: &Side, affected: &[bool], names: &Names) -> Option<Name> {
    if unit.options.clang || unit.language == Language::C || !slice.has(Flags::SPELLS_TYPES) {
        return None;
    }
    let entries = || unit.entries.iter().zip(affected);
    let named = entries().filter(|it| *it.1).flat_map(|it| named_by(it.0));
    let mut templates: FxHashSet<Name> = named.collect();
    templates.retain(|&name| slice.is_marked(name, Way::NAME) && has_default(unit, name));
    let mut filter = NameFilter::default();
    templates.iter().for_each(|&name| filter.add(name));

    let mut counts = FxHashMap::default();
    for (entry, &is_affected) in entries().filter(|it| it.0.names.meets(filter)) {
        // A template's own members repeat all of its parameters, and form no other type by that.
        if entry.has(Flags::TEMPLATED) && (!is_affected || entry.has(Flags::SYSTEM)) {
            continue;
        }
        for name in named_by(entry).filter(|name| templates.contains(name)) {
            let mut written = argument_counts(entry.text(), names.text(name));
            if written.any(|count| *counts.entry(name).or_insert(count) != count) {
                return Some(name);
            }
        }
    }
    None
}

fn named_by<'a>(entry: &Entry<'a>) -> impl Iterator<Item = Name> + use<'a> {
    let mentions = entry.mentions().iter();
    mentions
        .filter(|it| it.way.contains(Way::NAME))
        .map(|it| it.name)
}

fn has_default(unit: &Unit, name: Name) -> bool {
    unit.providers(name).any(|(index, _)| {
        let entry = unit.entry(index);
        let mut head = entry.text().iter().take_while(|&&byte| byte != b'{');
        entry.has(Flags::TEMPLATED)
            && entry.has(Flags::DECLARES_TAG)
            && head.any(|&byte| byte == b'=')
    })
}

fn argument_counts<'a>(text: &'a [u8], template: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    spend(text.len() / 8);
    text.find_iter(template).filter_map(move |at| {
        let starts_word = !text[..at].last().is_some_and(|&byte| is_word_byte(byte));
        let rest = text[at + template.len()..].trim_ascii_start();
        let list = rest.strip_prefix(b"<").filter(|_| starts_word)?;
        let mut count = usize::from(!list.trim_ascii_start().starts_with(b">"));
        let mut depth = 0;
        for byte in list {
            spend(1);
            match byte {
                b'<' | b'(' | b'[' | b'{' => depth += 1,
                b'>' | b')' | b']' | b'}' if depth == 0 => break,
                b'>' | b')' | b']' | b'}' => depth -= 1,
                b',' if depth == 0 => count += 1,
                _ => {}
            }
        }
        Some(count)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lists_own_arguments_count() {
        let text =
            b"Box<> a; Box <Map<A, B>, f(1, 2)> b; ToolBox<A, B, C> c; Box* d; Box<Box<A>> e;";
        let counts: Vec<_> = argument_counts(text, b"Box").collect();
        assert_eq!(counts, [0, 2, 1, 1]);
    }
}
