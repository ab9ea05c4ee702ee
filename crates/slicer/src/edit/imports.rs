//! GCC learns from a body that a function cannot throw even if it leaves that function to another
//! unit, as with `extern template`. The object then shows neither that body nor what it calls.

use bstr::ByteSlice;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Name};
use rustc_hash::FxHashSet;

use super::Edit;
use super::extent::OLD;
use super::symbols::SymbolPattern;
use crate::slice::reach::{Depth, Reach};
use crate::unit::{Entry, Index};

impl Edit<'_> {
    /// Whether the edit changes what one of the old object's undefined functions would do.
    pub fn changes_imports(&self, imports: &[&[u8]]) -> bool {
        let (unit, names) = (&self.old, &*self.slicer.names());
        // The standard library's own are for its own types, and so call none of the project's code.
        let mut rewritten = unit.entries.iter().zip(&self.extent.is_rewritten[OLD]);
        let changes_system = rewritten.any(|(entry, &it)| it && entry.has(Flags::SYSTEM));
        let may_matter = |it: &Entry| changes_system || !unit.is_standard(it);
        let is_external = |it: &&Entry| it.has(Flags::INSTANTIATION) && may_matter(it);
        let external = unit.entries.iter().filter(is_external);
        let templates: FxHashSet<Name> = external
            .flat_map(|it| {
                let own = outside_arguments(it.text());
                let named = it
                    .mentioned_names()
                    .filter(move |&name| words(&own).any(|word| word == names.text(name)));
                named.chain([it.decl.name])
            })
            .collect();
        let is_of_template = |entry: &Entry| {
            let classes =
                std::iter::successors(Some(entry), |it| unit.entries.get(it.parent as usize));
            let mut named = classes
                .flat_map(|it| [it.decl.name, it.decl.owner])
                .filter_map(Name::some);
            entry.has(Flags::TEMPLATED) && named.any(|it| templates.contains(&it))
        };
        let is_imported = |index: Index| {
            let entry = unit.entry(index);
            let is_only_inlined = || may_matter(entry) && entry.head().contains_str("gnu_inline");
            entry.has(Flags::HAS_BODY) && (is_of_template(entry) || is_only_inlined()) && {
                let pattern = SymbolPattern::of(unit, entry, names);
                imports.iter().any(|it| pattern.matches(it))
            }
        };
        let mut bodies = Reach::new(unit, Depth::Whole);
        bodies.add_all(is_imported);
        if bodies.reached().next().is_some() {
            bodies.add_implicit_names();
        }
        (bodies.reached()).any(|at| self.extent.is_rewritten[OLD][at as usize])
    }
}

/// An explicit instantiation without its template arguments, where those are easy to tell.
fn outside_arguments(text: &[u8]) -> Vec<u8> {
    let count = |byte| text.iter().filter(|&&it| it == byte).count();
    if text.contains_str("operator") || count(b'<') != count(b'>') {
        return text.into();
    }
    let mut depth = 0;
    let blank = |&byte: &u8| {
        depth += i32::from(byte == b'<') - i32::from(byte == b'>');
        if depth > 0 { b' ' } else { byte }
    };
    text.iter().map(blank).collect()
}
