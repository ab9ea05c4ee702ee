//! When the compiler emits a declaration, and who can see or change it.

use bstr::ByteSlice;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Language};

use crate::unit::{Entry, NONE, Unit};

pub fn may_initialise(unit: &Unit, entry: &Entry) -> bool {
    let is_variable = entry.has(Flags::VARIABLE) && entry.has(Flags::ROOT | Flags::CONSTANT)
        || entry.has(Flags::MAY_BE_VARIABLE) && !entry.has(Flags::SYSTEM);
    let is_constructor = entry.has(Flags::KEPT) && entry.has(Flags::FUNCTION);
    unit.language == Language::Cxx
        && entry.parent == NONE
        && !entry.has(Flags::TEMPLATED | Flags::INSTANTIATION)
        && (is_constructor || is_variable && !words(entry.head()).any(|it| it == b"constexpr"))
        || entry.is_root && entry.has(Flags::INSTANTIATION)
        || entry.has(Flags::KEPT) && entry.has(Flags::FUNCTION) && !entry.has(Flags::TEMPLATED)
}

/// Whether the compiler may emit the function only if it is used.
pub fn is_on_demand(unit: &Unit, entry: &Entry) -> bool {
    !entry.has(Flags::ROOT)
        || unit.options.clang && is_internal(unit, entry)
        || entry.has(Flags::INLINE)
}

pub fn is_internal(unit: &Unit, entry: &Entry) -> bool {
    entry.must_be_used || entry.has(Flags::STATIC) || unit.is_in_unnamed_namespace(entry)
}

pub fn is_read_only(variable: &Entry) -> bool {
    let last_level = variable.head().rsplit_str("*").next().unwrap_or_default();
    words(last_level).any(|it| matches!(it, b"const" | b"constexpr"))
}

/// Whether an attribute on any of its declarations has it emitted.
pub fn is_marked_used(unit: &Unit, entry: &Entry) -> bool {
    let mut declarations = unit.providers(entry.decl.name).map(|it| unit.entry(it.0));
    entry.has(Flags::KEPT)
        || !entry.decl.name.is_operator() && declarations.any(|it| it.has(Flags::KEPT))
}
