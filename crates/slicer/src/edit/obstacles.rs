//! The cases in which a unit cannot be compiled by function, whatever its object holds.

use bstr::ByteSlice;
use recut_syntax::scan::{lines, words};
use recut_syntax::{Effect, Flags, Kind, Names, Way, unbraced_doubts};

use super::changes::{Changed, Changes};
use crate::change::explain::{self, Change};
use crate::slice::Side;
use crate::unit::{Entry, Unit};
use crate::Sources;

/// What reduced text cannot have as the unit has it.
pub fn in_unit(&Side { unit, slice }: &Side, names: &Names) -> Result<(), Change> {
    if unit.outline.is_renumbered() {
        return Err("one of its files has `#line`".to_owned().into());
    }
    // Clang prints too many line breaks after one, so that the code below it seems to be further down.
    let has_long_string = |text: &[u8]| text.contains_str("R\"") && lines(text).any(|it| it.contains(&b'\n'));
    if unit.options.clang && unit.options.debug_info && unit.outline.segments.iter().any(|it| has_long_string(&it.text)) {
        return Err("it has a raw string of several lines".to_owned().into());
    }
    for (index, entry) in unit.indices().zip(&unit.entries) {
        let is_used = slice.contains(index);
        let has = |word: &str| words(entry.text()).any(|it| it == word.as_bytes());
        let why = match entry.kind {
            _ if entry.has(Flags::OPTIMISES) && is_used => "turns on optimisation",
            Kind::Pragma(Effect::Lasting) if entry.has(Flags::APPLIES_TO_NEXT) || has("weak") || has("redefine_extname") => {
                "may apply to any declaration"
            }
            Kind::Code if !is_used => continue,
            Kind::Code if entry.has(Flags::READS_POSITION) => "computes with positions in the source",
            Kind::Code if entry.has(Flags::INLINES_CALLS) => "inlines the functions that it calls",
            Kind::Code if entry.has(Flags::NUMBERS_LAMBDAS) && !entry.has(Flags::SYSTEM) => "has a lambda outside a body",
            Kind::Code if entry.has(Flags::UNPARSED) && !entry.has(Flags::SYSTEM) => "is not understood",
            Kind::Code if entry.is_root && entry.provides().is_empty() && has_assembly(entry) => "is assembly",
            Kind::Code if unit.options.clang && unit.options.openmp && entry.text().contains_str("#pragma omp") && unit.options.debug_info => {
                "passes positions in the source to OpenMP"
            }
            _ => continue,
        };
        return Err(format!("{} {why}", explain::label(entry, names)).into());
    }
    Ok(())
}

fn has_assembly(entry: &Entry) -> bool {
    words(entry.text()).any(|it| matches!(it, b"asm" | b"__asm" | b"__asm__"))
}

/// What makes a changed declaration's symbols or sections unknown.
pub fn in_declaration(unit: &Unit, entry: &Entry, names: &Names) -> Result<(), Change> {
    let same_name = entry.provides().iter().filter(|it| it.1.contains(Way::NAME) && !it.0.is_operator());
    let mut declarations = same_name.flat_map(|it| unit.providers(it.0)).map(|it| unit.entry(it.0));
    let body = &entry.text()[entry.head().len()..];
    let why = match entry.kind {
        Kind::Pragma(_) | Kind::Open if entry.is_root => "changed",
        Kind::Code if entry.has(Flags::SYSTEM) => "changed in a system header",
        Kind::Code if has_assembly(entry) => "has assembly",
        Kind::Code if declarations.any(|it| it.decl.body.is_none() && it.has(Flags::FUNCTION | Flags::VARIABLE) && has_assembly(it)) => {
            "has a symbol of another name"
        }
        Kind::Code if entry.has(Flags::KEPT) && (body.contains_str("attribute") || body.contains_str("[[")) => {
            "may emit something that nothing uses"
        }
        Kind::Code if entry.is_root && entry.has(Flags::DECLARES_TAG) => "changed, and defines variables",
        Kind::Code if entry.has(Flags::VARIABLE) && words(entry.head()).any(|it| it.ends_with(b"thread_local")) => "is thread-local",
        _ => return Ok(()),
    };
    Err(format!("{} {why}", explain::label(entry, names)).into())
}

/// Refuses changed code that may have a warning which only its written form gets.
pub fn in_layout(units: [&Unit; 2], sources: [&dyn Sources; 2], changes: &Changes, names: &Names) -> Result<(), Change> {
    let doubts = |side: usize, entry: &Entry| {
        let (file, first) = entry.rows().next()?;
        let is_in_one_file = entry.rows().all(|it| it.0.path_hash == file.path_hash);
        let last = entry.rows().map(|it| it.1.last_line).max().filter(|_| is_in_one_file)?;
        let source = sources[side].read(&file.path)?;
        unbraced_doubts(entry.text(), &source, first.line..=last, units[side].language).ok()
    };
    for (&index, &Changed { before, .. }) in &changes.changed {
        let (before, after) = (before.map(|at| units[0].entry(at)), units[1].entry(index));
        let has_guard = || words(after.text()).any(|it| matches!(it, b"if" | b"for" | b"while" | b"switch"));
        // A class's text has that of its member functions, which are entries of their own.
        let is_settled = after.kind != Kind::Code || changes.macros.is_empty() && before.is_some_and(|it| it.id == after.id);
        if is_settled || !has_guard() {
            continue;
        }
        let is_known = |new: Vec<u64>| {
            let known = || before.filter(|_| changes.macros.is_empty()).and_then(|it| doubts(0, it));
            new.is_empty() || known().is_some_and(|old| new.iter().all(|it| old.contains(it)))
        };
        if !doubts(1, after).is_some_and(is_known) {
            let label = explain::label(after, names);
            return Err(format!("{label} has a statement without braces, which may get a warning").into());
        }
    }
    Ok(())
}
