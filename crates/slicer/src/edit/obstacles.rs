//! The cases in which a unit cannot be compiled by function, whatever its object holds.

use bstr::ByteSlice;
use recut_syntax::scan::{lines, word_end, words};
use recut_syntax::{Effect, Flags, Kind, Names, Way, unbraced_doubts};

use super::changes::{Changed, Changes, Why};
use crate::change::explain::{self, Change};
use crate::slice::Side;
use crate::unit::{Entry, Unit};
use crate::{Sources, rules};

/// What reduced text cannot have as the unit has it.
pub fn in_unit(&Side { unit, slice }: &Side, names: &Names) -> Result<(), Change> {
    if unit.outline.is_renumbered() {
        return Err("one of its files has `#line`".to_owned().into());
    }
    // Clang prints too many line breaks after one, so that the code below it seems to be further down.
    let has_long_string =
        |text: &[u8]| text.contains_str("R\"") && lines(text).any(|it| it.contains(&b'\n'));
    if unit.options.clang
        && unit.options.debug_info
        && unit
            .outline
            .segments
            .iter()
            .any(|it| has_long_string(&it.text))
    {
        return Err("it has a raw string of several lines".to_owned().into());
    }
    for (index, entry) in unit.indices().zip(&unit.entries) {
        let is_used = slice.contains(index);
        let has = |word: &str| words(entry.text()).any(|it| it == word.as_bytes());
        let why = match entry.kind {
            _ if entry.has(Flags::OPTIMISES) && is_used => "turns on optimisation",
            Kind::Pragma(Effect::Lasting)
                if entry.has(Flags::APPLIES_TO_NEXT) || has("weak") || has("redefine_extname") =>
            {
                "may apply to any declaration"
            }
            Kind::Code if !is_used => continue,
            Kind::Code if has_decorated_symbols(entry) => "has symbols of other names",
            Kind::Code if entry.has(Flags::READS_POSITION) => {
                "computes with positions in the source"
            }
            Kind::Code if entry.has(Flags::INLINES_CALLS) => "inlines the functions that it calls",
            Kind::Code if entry.has(Flags::NUMBERS_LAMBDAS) && !entry.has(Flags::SYSTEM) => {
                "has a lambda outside a body"
            }
            Kind::Code if entry.is_root && entry.provides().is_empty() && has_assembly(entry) => {
                "is assembly"
            }
            Kind::Code
                if unit.options.clang
                    && unit.options.openmp
                    && entry.text().contains_str("#pragma omp")
                    && unit.options.debug_info =>
            {
                "passes positions in the source to OpenMP"
            }
            _ => continue,
        };
        return Err(format!("{} {why}", explain::label(entry, names)).into());
    }
    Ok(())
}

/// The arrays have the old text first.
pub fn in_changes(
    [old, new]: [&Side; 2],
    sources: [&dyn Sources; 2],
    changes: &Changes,
    names: &Names,
) -> Result<(), Change> {
    if let Some(why) = rules::obstacle(old, new, &changes.delta, names) {
        return Err(why.into());
    }
    let (old, new) = (old.unit, new.unit);
    changes
        .old_entries()
        .try_for_each(|at| in_declaration(old, old.entry(at), names))?;
    changes
        .changed
        .keys()
        .try_for_each(|&at| in_declaration(new, new.entry(at), names))?;
    in_system_headers(old, new, changes, names)?;
    in_pairs(old, new, changes, names)?;
    in_layout([old, new], sources, changes, names)
}

/// The C library declares its own vector functions, and defines none.
fn has_decorated_symbols(entry: &Entry) -> bool {
    const ATTRIBUTES: [&str; 3] = ["simd", "vectorcall", "regcall"];
    let is_attribute = |word: &[u8]| {
        ATTRIBUTES
            .iter()
            .any(|it| word.trim_with(|c| c == '_') == it.as_bytes())
    };
    let is_marked = || entry.head().contains_str("__") || entry.head().contains_str("[[");
    entry.has(Flags::FUNCTION)
        && (entry.has(Flags::HAS_BODY) || !entry.has(Flags::SYSTEM))
        && words(entry.head()).any(is_attribute)
        && is_marked()
}

fn has_assembly(entry: &Entry) -> bool {
    words(entry.text()).any(|it| matches!(it, b"asm" | b"__asm" | b"__asm__"))
}

/// What makes a changed declaration's symbols or sections unknown.
fn in_declaration(unit: &Unit, entry: &Entry, names: &Names) -> Result<(), Change> {
    let same_name = entry
        .provides()
        .iter()
        .filter(|it| it.1.contains(Way::NAME) && !it.0.is_operator());
    let mut declarations = same_name
        .flat_map(|it| unit.providers(it.0))
        .map(|it| unit.entry(it.0));
    let body = &entry.text()[entry.head().len()..];
    let why = match entry.kind {
        Kind::Pragma(_) | Kind::Open if entry.is_root => "changed",
        Kind::Code if has_assembly(entry) => "has assembly",
        Kind::Code
            if declarations.any(|it| {
                it.decl.body.is_none()
                    && it.has(Flags::FUNCTION | Flags::VARIABLE)
                    && has_assembly(it)
            }) =>
        {
            "has a symbol of another name"
        }
        Kind::Code
            if entry.has(Flags::KEPT)
                && (body.contains_str("attribute") || body.contains_str("[[")) =>
        {
            "may emit something that nothing uses"
        }
        Kind::Code if entry.is_root && entry.has(Flags::DECLARES_TAG) => {
            "changed, and defines variables"
        }
        Kind::Code
            if entry.has(Flags::VARIABLE)
                && words(entry.head()).any(|it| it.ends_with(b"thread_local")) =>
        {
            "is thread-local"
        }
        _ => return Ok(()),
    };
    Err(format!("{} {why}", explain::label(entry, names)).into())
}

/// Only bodies may change there. What a system header's macro declares, as a test framework's does,
/// counts as part of that header.
fn in_system_headers(
    old: &Unit,
    new: &Unit,
    changes: &Changes,
    names: &Names,
) -> Result<(), Change> {
    let is_plain = |why: Why| !why.is_rewritten() || why == Why::Body && changes.macros.is_empty();
    let rewritten = changes.changed.iter().filter(|it| !is_plain(it.1.why));
    let before = rewritten.clone().filter_map(|it| it.1.before);
    let before = before.chain(changes.removed.iter().copied());
    let mut entries = (before.map(|at| old.entry(at))).chain(rewritten.map(|it| new.entry(*it.0)));
    match entries.find(|it| it.kind == Kind::Code && it.has(Flags::SYSTEM)) {
        Some(entry) => Err(format!(
            "{} changed in a system header",
            explain::label(entry, names)
        )
        .into()),
        None => Ok(()),
    }
}

/// What lets old code or old debug info depend on a definition that is to be replaced.
fn in_pairs(old: &Unit, new: &Unit, changes: &Changes, names: &Names) -> Result<(), Change> {
    let is_empty = |it: &Entry| {
        it.text()[it.head().len()..]
            .iter()
            .all(|byte| b"{}".contains(byte) || byte.is_ascii_whitespace())
    };
    let is_gone = |name| {
        changes
            .removed
            .iter()
            .any(|&at| old.entry(at).has(Flags::VARIABLE) && old.entry(at).decl.name == name)
    };
    for (&index, changed) in &changes.changed {
        let (before, after) = (changed.before.map(|at| old.entry(at)), new.entry(index));
        let is_destructor = after.has(Flags::FUNCTION)
            && after.decl.name == after.decl.owner
            && after.head().contains(&b'~');
        let has_open_type =
            || after.head().contains(&b'[') || words(after.head()).any(|it| it == b"auto");
        let may_change_type = match (changed.why, before) {
            (Why::Declaration, None) => is_gone(after.decl.name),
            (Why::Declaration, Some(_)) => has_open_type(),
            (Why::Uses(name), _) => {
                has_open_type() || words(after.head()).any(|it| it == names.text(name))
            }
            _ => false,
        };
        let why = match before {
            // Clang then leaves the pointer to the virtual table alone in other destructors.
            Some(before)
                if new.options.clang && is_destructor && is_empty(before) != is_empty(after) =>
            {
                "was empty, or is now"
            }
            _ if new.options.debug_info && after.has(Flags::VARIABLE) && may_change_type => {
                "may have another type than the debug info says"
            }
            _ if new.options.clang
                && changed.why.is_rewritten()
                && may_split_token_pair(new, after) =>
            {
                "has a macro that may get a warning"
            }
            _ => continue,
        };
        return Err(format!("{} {why}", explain::label(after, names)).into());
    }
    Ok(())
}

/// Clang warns if only one half of `({` or `[[` comes from a macro.
fn may_split_token_pair(unit: &Unit, entry: &Entry) -> bool {
    let visible = |text: &[u8]| {
        text.iter()
            .copied()
            .filter(|it| !it.is_ascii_whitespace())
            .collect::<Vec<_>>()
    };
    let is_half = |definition: &Entry| {
        let text = definition.text();
        let name_end = word_end(text, "#define ".len().min(text.len()));
        let start = if text.get(name_end) == Some(&b'(') {
            text.find_byte(b')').map_or(name_end, |at| at + 1)
        } else {
            name_end
        };
        let body = visible(&text[start..]);
        matches!(
            body[..],
            [b'{' | b')' | b']', ..] | [.., b'(' | b'['] | [b'}']
        ) || body.starts_with(b"[") && !body.starts_with(b"[[")
    };
    let definitions = entry
        .macros()
        .flat_map(|name| unit.providers(name))
        .filter(|it| it.1 == Way::MACRO);
    let code = visible(entry.text());
    (code.contains_str("({") || code.contains_str("[["))
        && definitions.map(|it| unit.entry(it.0)).any(is_half)
}

/// Refuses changed code that may have a warning which only its written form gets.
fn in_layout(
    units: [&Unit; 2],
    sources: [&dyn Sources; 2],
    changes: &Changes,
    names: &Names,
) -> Result<(), Change> {
    let doubts = |side: usize, entry: &Entry| {
        let (file, first) = entry.rows().next()?;
        let is_in_one_file = entry.rows().all(|it| it.0.path_hash == file.path_hash);
        let last = entry
            .rows()
            .map(|it| it.1.last_line)
            .max()
            .filter(|_| is_in_one_file)?;
        let source = sources[side].read(&file.path)?;
        unbraced_doubts(
            entry.text(),
            &source,
            first.line..=last,
            units[side].language,
        )
        .ok()
    };
    for (&index, &Changed { before, .. }) in &changes.changed {
        let (before, after) = (before.map(|at| units[0].entry(at)), units[1].entry(index));
        let has_guard =
            || words(after.text()).any(|it| matches!(it, b"if" | b"for" | b"while" | b"switch"));
        // A class's text has that of its member functions, which are entries of their own.
        let is_settled = after.kind != Kind::Code
            || changes.macros.is_empty() && before.is_some_and(|it| it.id == after.id);
        if is_settled || !has_guard() {
            continue;
        }
        let is_known = |new: Vec<u64>| {
            let known = || {
                before
                    .filter(|_| changes.macros.is_empty())
                    .and_then(|it| doubts(0, it))
            };
            new.is_empty() || known().is_some_and(|old| new.iter().all(|it| old.contains(it)))
        };
        if !doubts(1, after).is_some_and(is_known) {
            let label = explain::label(after, names);
            return Err(
                format!("{label} has a statement without braces, which may get a warning").into(),
            );
        }
    }
    Ok(())
}
