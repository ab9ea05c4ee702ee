//! Turns the classes in a patch's debug info into declarations, where the base describes them.
//!
//! Reduced text has only the member functions that it names. A debugger that meets a declaration
//! looks for the definition in other units, and so finds the whole class.

use std::hash::BuildHasher;
use std::ops::Range;

use gimli::Abbreviation;
use gimli::leb128::write::Leb128;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::abbreviations::{NewAbbreviations, Variant};
use super::edit::Editor;
use super::{indexes, references, write};
use crate::Error;
use crate::dwarf::{self, DebugSections, Dwarf, Unit};
use crate::elf::Elf;

struct Class<'a> {
    /// A hash of its name and of those around it.
    name: u64,
    abbreviation: &'a Abbreviation,
    /// Where its abbreviation code is.
    code: Range<usize>,
}

pub fn declare_known(patch: &[u8], base: &Elf) -> Result<Vec<u8>, Error> {
    let elf = Elf::parse(patch)?;
    if indexes::are_in(&elf)
        || [&elf, base]
            .iter()
            .any(|it| it.section_named(".debug_info").is_none())
    {
        return Ok(patch.to_vec());
    }
    let sections = [DebugSections::load(base)?, DebugSections::load(&elf)?];
    let [old, new] = [sections[0].dwarf(), sections[1].dwarf()];
    let (old_unit, unit) = (dwarf::only_unit(&old)?, dwarf::only_unit(&new)?);
    let known: FxHashSet<_> = classes(&old, &old_unit)?.iter().map(|it| it.name).collect();
    let mut editor = Editor::open(&elf, ".debug_info")?;
    let mut abbreviations = NewAbbreviations::beside(&unit.abbreviations);
    let declaration = Variant {
        is_declaration: true,
        ..Variant::default()
    };
    for class in classes(&new, &unit)?
        .into_iter()
        .filter(|it| known.contains(&it.name))
    {
        let code = Leb128::unsigned(abbreviations.code(class.abbreviation, declaration));
        editor.replace(class.code, code.bytes())?;
    }
    let mut edits = Vec::from_iter(abbreviations.finish(&elf, unit.header.debug_abbrev_offset())?);
    let mut info = editor.finish_unit()?;
    if info.is_resized() {
        edits.extend(references::follow(&elf, &new, &unit, &mut info)?);
    }
    edits.push(info);
    write::object(patch, &elf, &edits)
}

/// The definitions of the classes that are the same in every unit: in C++, and outside functions and
/// unnamed namespaces.
fn classes<'a>(dwarf: &Dwarf<'a>, unit: &'a Unit<'a>) -> Result<Vec<Class<'a>>, Error> {
    let language = unit
        .entry(unit.header.root_offset())?
        .attr_value(gimli::DW_AT_language);
    let c = [
        gimli::DW_LANG_C,
        gimli::DW_LANG_C89,
        gimli::DW_LANG_C99,
        gimli::DW_LANG_C11,
        gimli::DW_LANG_C17,
    ];
    if c.map(|it| Some(gimli::AttributeValue::Language(it)))
        .contains(&language)
    {
        return Ok(Vec::new());
    }
    let (mut found, mut scopes) = (Vec::new(), Vec::<Option<u64>>::new());
    let mut input = unit.entries_raw(None)?;
    while !input.is_empty() {
        let start = input.next_offset().0;
        let Some(abbreviation) = input.read_abbreviation()? else {
            scopes.pop();
            continue;
        };
        let code = start..input.next_offset().0;
        let is_class = matches!(
            abbreviation.tag(),
            gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type
        );
        let outer = scopes.last().copied().flatten();
        let outer = outer.filter(|_| is_class || abbreviation.tag() == gimli::DW_TAG_namespace);
        let mut name = scopes.is_empty().then_some(0);
        match outer {
            None => input.skip_attributes(abbreviation.attributes())?,
            Some(outer) => {
                for &spec in abbreviation.attributes() {
                    let attribute = input.read_attribute_inline(spec)?;
                    if spec.name() == gimli::DW_AT_name {
                        let own = dwarf.attr_string(unit, attribute.value())?;
                        name = Some(FxBuildHasher.hash_one((outer, own.slice())));
                    }
                }
            }
        }
        let has = |wanted| {
            abbreviation
                .attributes()
                .iter()
                .any(|it| it.name() == wanted)
        };
        if let Some(name) = name
            .filter(|_| is_class && has(gimli::DW_AT_byte_size) && !has(gimli::DW_AT_declaration))
        {
            found.push(Class {
                name,
                abbreviation,
                code,
            });
        }
        scopes.extend(abbreviation.has_children().then_some(name));
    }
    Ok(found)
}
