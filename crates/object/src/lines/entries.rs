//! Rewrites `DW_AT_decl_line` and `DW_AT_call_line` in `.debug_info`.

use std::ops::Range;

use gimli::leb128::write::Leb128;
use gimli::{Abbreviation, AttributeValue, DwForm};

use super::abbreviations::{NewAbbreviations, Variant};
use super::edit::{Edited, Editor};
use super::files::{Moves, Role};
use crate::Error;
use crate::dwarf::{LONGEST_CHAIN, Unit};
use crate::elf::Elf;

/// The new `.debug_info`, with references still to be fixed, and `.debug_abbrev` if it grew.
pub fn rewrite(
    elf: &Elf,
    unit: &Unit,
    moves: &Moves,
    calls: Role,
) -> Result<(Edited, Option<Edited>), Error> {
    let mut editor = Editor::open(elf, ".debug_info")?;
    let mut abbreviations = NewAbbreviations::beside(&unit.abbreviations);
    let entries = placed_entries(unit)?;
    for entry in &entries {
        let declared = declared_change(entry, &entries, moves)?;
        let called = called_change(entry, moves, calls)?;
        if declared.is_some() || called.is_some() {
            apply(entry, declared, called, &mut abbreviations, &mut editor)?;
        }
    }
    let abbreviations = abbreviations.finish(elf, unit.header.debug_abbrev_offset())?;
    Ok((editor.finish_unit()?, abbreviations))
}

/// An entry that has a position or can pass one on. There are hundreds of thousands.
struct Entry<'a> {
    abbreviation: &'a Abbreviation,
    /// Where its abbreviation code is.
    code: Range<u32>,
    origin: Option<u32>,
    decl_file: Option<Field>,
    decl_line: Option<Field>,
    call_file: Option<Field>,
    call_line: Option<Field>,
}

#[derive(Clone, Copy)]
struct Field {
    value: u32,
    start: u32,
    width: u8,
    form: DwForm,
}

impl Field {
    fn span(&self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.width)
    }
}

fn placed_entries<'a>(unit: &'a Unit) -> Result<Vec<Entry<'a>>, Error> {
    let mut entries = Vec::new();
    let mut input = unit.entries_raw(None)?;
    while !input.is_empty() {
        let start = input.next_offset().0 as u32;
        let Some(abbreviation) = input.read_abbreviation()? else {
            continue;
        };
        let mut entry = Entry {
            abbreviation,
            code: start..input.next_offset().0 as u32,
            origin: None,
            decl_file: None,
            decl_line: None,
            call_file: None,
            call_line: None,
        };
        let specs = abbreviation.attributes();
        let mut unread = 0;
        for (index, &spec) in specs.iter().enumerate() {
            let slot = match spec.name() {
                gimli::DW_AT_decl_file => Some(&mut entry.decl_file),
                gimli::DW_AT_decl_line => Some(&mut entry.decl_line),
                gimli::DW_AT_call_file => Some(&mut entry.call_file),
                gimli::DW_AT_call_line => Some(&mut entry.call_line),
                gimli::DW_AT_specification | gimli::DW_AT_abstract_origin => None,
                _ => continue,
            };
            input.skip_attributes(&specs[unread..index])?;
            unread = index + 1;
            let start = input.next_offset().0;
            let attribute = input.read_attribute_inline(spec)?;
            let unreadable = || Error::unsupported(format!("{} as {}", spec.name(), spec.form()));
            if let Some(slot) = slot {
                let value = attribute
                    .udata_value()
                    .and_then(|value| u32::try_from(value).ok());
                *slot = Some(Field {
                    value: value.ok_or_else(unreadable)?,
                    start: start as u32,
                    width: u8::try_from(input.next_offset().0 - start).map_err(|_| unreadable())?,
                    form: spec.form(),
                });
            } else {
                entry.origin = Some(match attribute.raw_value() {
                    AttributeValue::UnitRef(offset) => offset.0 as u32,
                    AttributeValue::DebugInfoRef(offset) => offset.0 as u32,
                    _ => return Err(unreadable()),
                });
            }
        }
        input.skip_attributes(&specs[unread..])?;
        if unread > 0 {
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// A new line for a field, which is empty if the entry does not have it yet.
#[derive(Clone, Copy)]
struct Change {
    field: Field,
    line: u64,
}

fn declared_change(
    entry: &Entry,
    entries: &[Entry],
    moves: &Moves,
) -> Result<Option<Change>, Error> {
    let new_line = |file: Field, line: Field| {
        moves.new_line(file.value.into(), line.value.into(), Role::Declaration)
    };
    let (field, line, unchanged) = match (entry.decl_file, entry.decl_line) {
        (None, None) => return Ok(None),
        (Some(file), Some(line)) => (line, new_line(file, line)?, line.value.into()),
        (None, Some(line)) => match inherited(entry, entries, |origin| origin.decl_file) {
            Some(file) => (line, new_line(file, line)?, line.value.into()),
            None if line.value == 0 => return Ok(None),
            None => return Err(Error::unsupported("a declaration with a line but no file")),
        },
        // The line was left out because the origin, in another file, had the same.
        (Some(file), None) => {
            let Some(line) = inherited(entry, entries, |origin| origin.decl_line) else {
                return Ok(None);
            };
            let origin_file = inherited(entry, entries, |origin| origin.decl_file);
            let start = file.span().end as u32;
            let absent = Field {
                value: 0,
                start,
                width: 0,
                form: gimli::DW_FORM_null,
            };
            (
                absent,
                new_line(file, line)?,
                new_line(origin_file.unwrap_or(file), line)?,
            )
        }
    };
    Ok((line != unchanged).then_some(Change { field, line }))
}

fn inherited(
    entry: &Entry,
    entries: &[Entry],
    field: fn(&Entry) -> Option<Field>,
) -> Option<Field> {
    let origin_of = |entry: &Entry| {
        let found = entries.binary_search_by_key(&entry.origin?, |other| other.code.start);
        found.ok().map(|index| &entries[index])
    };
    std::iter::successors(origin_of(entry), |&origin| origin_of(origin))
        .take(LONGEST_CHAIN)
        .find_map(field)
}

fn called_change(entry: &Entry, moves: &Moves, role: Role) -> Result<Option<Change>, Error> {
    let Some(field) = entry.call_line else {
        return Ok(None);
    };
    let file = entry
        .call_file
        .ok_or_else(|| Error::unsupported("a call with a line but no file"))?;
    let line = moves.new_line(file.value.into(), field.value.into(), role)?;
    Ok((line != field.value.into()).then_some(Change { field, line }))
}

fn apply(
    entry: &Entry,
    declared: Option<Change>,
    called: Option<Change>,
    abbreviations: &mut NewAbbreviations,
    editor: &mut Editor,
) -> Result<(), Error> {
    let forms = Variant {
        declared: declared.and_then(|change| change.wider_form()),
        called: called.and_then(|change| change.wider_form()),
        is_declaration: false,
    };
    if forms != Variant::default() {
        let code = Leb128::unsigned(abbreviations.code(entry.abbreviation, forms));
        editor.replace(
            entry.code.start as usize..entry.code.end as usize,
            code.bytes(),
        )?;
    }
    // Fields without bytes can start together, and then follow the abbreviation's order.
    let mut changes = [declared, called];
    let lines = entry
        .abbreviation
        .attributes()
        .iter()
        .map(|spec| spec.name());
    let mut lines =
        lines.filter(|&name| name == gimli::DW_AT_call_line || name == declared_anchor(entry));
    if lines.next() == Some(gimli::DW_AT_call_line) {
        changes.reverse();
    }
    for change in changes.into_iter().flatten() {
        let width = fixed_width(change.wider_form().unwrap_or(change.field.form));
        editor.replace(change.field.span(), &change.line.to_le_bytes()[..width])?;
    }
    Ok(())
}

/// The attribute at whose place the declared line is, or will be.
fn declared_anchor(entry: &Entry) -> gimli::DwAt {
    match entry.decl_line {
        Some(_) => gimli::DW_AT_decl_line,
        None => gimli::DW_AT_decl_file,
    }
}

impl Change {
    /// `None` if the line can be written over the old one.
    fn wider_form(&self) -> Option<DwForm> {
        let needed = match self.line {
            ..=0xff => gimli::DW_FORM_data1,
            0x100..=0xffff => gimli::DW_FORM_data2,
            _ => gimli::DW_FORM_data4,
        };
        (fixed_width(self.field.form) < fixed_width(needed)).then_some(needed)
    }
}

/// 0 for forms that cannot be overwritten, such as a constant shared through the abbreviation.
fn fixed_width(form: DwForm) -> usize {
    match form {
        gimli::DW_FORM_data1 => 1,
        gimli::DW_FORM_data2 => 2,
        gimli::DW_FORM_data4 => 4,
        _ => 0,
    }
}
