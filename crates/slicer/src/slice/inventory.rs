//! Lists a unit's declarations, so that a test can edit those that the slicer calls unused.

use std::ops::RangeInclusive;

use recut_syntax::{Flags, Kind, Name, Outline};
use rustc_hash::FxHashMap;

use crate::slice::reach::Reach;
use crate::unit::{Entry, Index, NONE, Unit};
use crate::{Error, Options, Slicer};

pub struct Declaration<'a> {
    pub file: &'a [u8],
    pub lines: RangeInclusive<u32>,
    /// After preprocessing.
    pub text: &'a [u8],
    /// Empty for an operator, and for what has no name.
    pub name: String,
    pub is_used: bool,
    /// Other code, used or not, mentions or declares one of its names.
    pub is_mentioned: bool,
    pub is_member: bool,
    pub is_in_class_template: bool,
    pub is_in_extern_c: bool,
    pub is_function: bool,
    pub has_body: bool,
}

/// In the order of the text. Leaves out macros, and declarations that share their first or last
/// line with another, since those cannot be edited by line.
pub fn inventory<'a>(
    slicer: &Slicer,
    outline: &'a Outline,
    options: Options,
) -> Result<Vec<Declaration<'a>>, Error> {
    let name_count = slicer.names().count();
    let unit = Unit::new(outline, options, name_count)?;
    let slice = Reach::slice(&unit);
    let spans = spans_of_names(&unit);
    let mut ends_on_line = FxHashMap::<_, u32>::default();
    for (file, lines) in unit.entries.iter().filter_map(place) {
        *ends_on_line.entry((file, *lines.start())).or_default() += 1;
        if lines.end() != lines.start() {
            *ends_on_line.entry((file, *lines.end())).or_default() += 1;
        }
    }

    let names = &*slicer.names();
    let mut declarations = Vec::new();
    let mut is_extern_c = Vec::new();
    for (index, entry) in unit.indices().zip(&unit.entries) {
        match entry.kind {
            Kind::Open if !entry.has(Flags::JOINED) => {
                is_extern_c.push(entry.has(Flags::C_LINKAGE));
            }
            Kind::Close => drop(is_extern_c.pop()),
            _ => {}
        }
        let Some((file, lines)) = place(entry).filter(|_| entry.kind == Kind::Code) else {
            continue;
        };
        if ends_on_line[&(file, *lines.start())] > 1 || ends_on_line[&(file, *lines.end())] > 1 {
            continue;
        }
        let is_elsewhere = |name: Name| {
            let (first, last) = spans[&name];
            first < index || last >= entry.members_end.max(index + 1)
        };
        let name = String::from_utf8_lossy(names.text(entry.decl.name));
        let name = match name.starts_with("operator") {
            true => String::new(),
            false => name.into_owned(),
        };
        let is_member = entry.parent != NONE;
        declarations.push(Declaration {
            file,
            lines,
            text: entry.text(),
            is_used: slice.contains(index),
            is_mentioned: name.is_empty() || entry.provides().iter().any(|it| is_elsewhere(it.0)),
            name,
            is_member,
            is_in_class_template: is_member && unit.entry(entry.parent).has(Flags::TEMPLATED),
            is_in_extern_c: is_extern_c.contains(&true),
            is_function: entry.has(Flags::FUNCTION),
            has_body: entry.has(Flags::HAS_BODY),
        });
    }
    Ok(declarations)
}

/// For each name, the first and the last entry that mentions or declares it.
fn spans_of_names(unit: &Unit) -> FxHashMap<Name, (Index, Index)> {
    let mut spans = FxHashMap::default();
    for (index, entry) in unit.indices().zip(&unit.entries) {
        let mentioned = entry.mentions().iter().map(|mention| mention.name);
        for name in mentioned.chain(entry.provides().iter().map(|it| it.0)) {
            spans.entry(name).or_insert((index, index)).1 = index;
        }
    }
    spans
}

/// `None` for a macro, and for what spans several files.
fn place<'a>(entry: &Entry<'a>) -> Option<(&'a [u8], RangeInclusive<u32>)> {
    if entry.kind == Kind::Macro {
        return None;
    }
    let (file, first) = entry.rows().next()?;
    let (mut start, mut end) = (first.line, first.last_line);
    for (other, row) in entry.rows() {
        if other.path_hash != file.path_hash {
            return None;
        }
        (start, end) = (start.min(row.line), end.max(row.last_line));
    }
    Some((&file.path, start..=end))
}
