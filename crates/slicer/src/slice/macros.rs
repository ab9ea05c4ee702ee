//! Finds the code that uses a changed macro, even if the macro still expands to the same tokens.
//!
//! Compilers warn differently about tokens that come from a macro, so that is a change too.

use recut_budget::spend;
use recut_syntax::{Flags, Kind, Name, Names, Way};

use crate::unit::{Entry, Index, SCATTERED_READ, Unit};

fn definitions<'a>(unit: &'a Unit) -> impl Iterator<Item = &'a Entry<'a>> {
    unit.entries.iter().filter(|it| it.kind == Kind::Macro)
}

/// For each name, whether it is one of `macros` or may expand to one of them.
fn with_dependents(unit: &Unit, macros: impl IntoIterator<Item = Name>) -> Vec<bool> {
    let mut is_among = vec![false; unit.name_count()];
    for name in macros {
        is_among[name.index()] = true;
    }
    let definitions: Vec<_> = definitions(unit).collect();
    let mut grew = true;
    while std::mem::take(&mut grew) {
        spend(definitions.len() * SCATTERED_READ);
        for entry in &definitions {
            let own = entry.decl.name.index();
            if !is_among[own] && entry.macros().any(|name| is_among[name.index()]) {
                is_among[own] = true;
                grew = true;
            }
        }
    }
    is_among
}

/// The code that may expand one of `macros`.
pub fn users(unit: &Unit, macros: &[Name]) -> Vec<Index> {
    if macros.is_empty() {
        return Vec::new();
    }
    let is_among = with_dependents(unit, macros.iter().copied());
    let is_user = |&index: &Index| {
        let entry = unit.entry(index);
        entry.kind != Kind::Macro && entry.macros().any(|name| is_among[name.index()])
    };
    unit.indices().filter(is_user).collect()
}

/// A macro that may expand to one of `redefined`, and whose name `##` could put together. Code can
/// use such a macro without having its name in any source line.
pub fn pasted(unit: &Unit, redefined: &[Name], names: &Names) -> Option<Name> {
    if redefined.is_empty() {
        return None;
    }
    let is_operand = paste_operands(unit);
    let is_part = |part: &[u8]| {
        spend(SCATTERED_READ + part.len());
        let is_word = |name: Name| is_operand.get(name.index()) == Some(&true);
        part[0].is_ascii_digit() || names.find(part).is_some_and(is_word)
    };
    let can_be_pasted = |text: &[u8]| {
        let mut ends = vec![0];
        for end in 1..text.len() {
            if ends.iter().any(|&start| is_part(&text[start..end])) {
                ends.push(end);
            }
        }
        ends[1..].iter().any(|&start| is_part(&text[start..]))
    };
    let is_changed = with_dependents(unit, redefined.iter().copied());
    Name::all(unit.name_count())
        .find(|&name| is_changed[name.index()] && can_be_pasted(names.text(name)))
}

/// For each name, whether it can become an operand of `##`.
fn paste_operands(unit: &Unit) -> Vec<bool> {
    let pasting = definitions(unit).filter(|entry| entry.has(Flags::PASTES));
    let pasting: Vec<Name> = pasting.map(|entry| entry.decl.name).collect();
    let mut pending: Vec<Name> = users(unit, &pasting)
        .into_iter()
        .flat_map(|index| unit.entry(index).macros())
        .collect();
    let unplaced = unit.outline.segments.iter();
    pending.extend(unplaced.flat_map(|segment| &segment.unplaced_macros));
    let mut is_operand = vec![false; unit.name_count()];
    while let Some(name) = pending.pop() {
        if !std::mem::replace(&mut is_operand[name.index()], true) {
            let definitions = unit.providers(name).filter(|&(_, way)| way == Way::MACRO);
            pending.extend(definitions.flat_map(|(index, _)| unit.entry(index).macros()));
        }
    }
    is_operand
}
