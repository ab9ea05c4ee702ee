//! Makes references to debug entries follow them, after `.debug_info` changed size.
//!
//! No reference changes its own size, so nothing moves a second time. Those that are relocations
//! are left to the writer.

use std::ops::Range;

use gimli::{
    AttributeValue, DwOp, Encoding, LocationListsOffset, Operation, RawLocListEntry, Reader,
};

use super::edit::{Edited, Editor};
use crate::Error;
use crate::dwarf::{Dwarf, Slice, Unit};
use crate::elf::Elf;

/// Fixes `info`, and returns the location lists if they have references too.
pub fn follow<'a>(
    elf: &Elf,
    dwarf: &Dwarf<'a>,
    unit: &Unit<'a>,
    info: &mut Edited,
) -> Result<Option<Edited>, Error> {
    let old_info = elf.sections[info.section].data;
    let mut lists = Vec::new();
    for_each_in_entries(dwarf, unit, &mut lists, |reference| {
        reference.renew(old_info, info)
    })?;

    let mut in_lists = Vec::new();
    for list in lists {
        find_in_list(dwarf, unit, list, &mut in_lists)?;
    }
    if in_lists.is_empty() {
        return Ok(None);
    }
    let name = if unit.header.version() < 5 {
        ".debug_loc"
    } else {
        ".debug_loclists"
    };
    let editor = Editor::open(elf, name)?;
    let (old_lists, mut lists) = (editor.old, editor.finish());
    for reference in in_lists {
        let bytes = reference.renewed(old_lists, info)?;
        lists.overwrite(reference.span.start as u64, &bytes[..reference.span.len()])?;
    }
    Ok(Some(lists))
}

/// A field that holds the offset of an entry.
struct Reference {
    span: Range<usize>,
    is_leb128: bool,
}

impl Reference {
    fn renew(&self, old_info: &[u8], info: &mut Edited) -> Result<(), Error> {
        let bytes = self.renewed(old_info, info)?;
        info.overwrite(
            info.new_offset(self.span.start as u64)?,
            &bytes[..self.span.len()],
        )
    }

    /// The field's new bytes, as many as it had. A relocated field is 0 in `old`, and stays so.
    fn renewed(&self, old: &[u8], info: &Edited) -> Result<[u8; 8], Error> {
        let too_narrow = || Error::unsupported("a reference to a debug entry outgrew its field");
        let field = old.get(self.span.clone()).filter(|field| field.len() <= 8);
        let field = field.ok_or_else(|| Error::malformed("a reference to a debug entry"))?;
        let (bits, mask) = if self.is_leb128 { (7, 0x7f) } else { (8, 0xff) };
        let target = field
            .iter()
            .rfold(0, |value, &byte| value << bits | u64::from(byte & mask));
        let mut rest = info.new_offset(target)?;
        let mut bytes = [0; 8];
        for (new, old) in bytes.iter_mut().zip(field) {
            *new = old & !mask | rest as u8 & mask;
            rest >>= bits;
        }
        if rest == 0 {
            Ok(bytes)
        } else {
            Err(too_narrow())
        }
    }
}

fn for_each_in_entries<'a>(
    dwarf: &Dwarf<'a>,
    unit: &Unit<'a>,
    lists: &mut Vec<LocationListsOffset>,
    mut visit: impl FnMut(Reference) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut in_expression = Vec::new();
    let mut input = unit.entries_raw(None)?;
    while !input.is_empty() {
        let Some(abbreviation) = input.read_abbreviation()? else {
            continue;
        };
        for &spec in abbreviation.attributes() {
            let start = input.next_offset().0;
            let attribute = input.read_attribute_inline(spec)?;
            match attribute.raw_value() {
                _ if spec.form() == gimli::DW_FORM_indirect => {
                    return Err(Error::unsupported("DW_FORM_indirect"));
                }
                AttributeValue::UnitRef(_) | AttributeValue::DebugInfoRef(_) => visit(Reference {
                    span: start..input.next_offset().0,
                    is_leb128: spec.form() == gimli::DW_FORM_ref_udata,
                })?,
                AttributeValue::Exprloc(expression) => {
                    find_in_expression(expression.0, dwarf, unit.encoding(), &mut in_expression)?;
                    in_expression.drain(..).try_for_each(&mut visit)?;
                }
                AttributeValue::SecOffset(_) | AttributeValue::DebugLocListsIndex(_) => {
                    lists.extend(dwarf.attr_locations_offset(unit, attribute.value())?);
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn find_in_list<'a>(
    dwarf: &Dwarf<'a>,
    unit: &Unit<'a>,
    list: LocationListsOffset,
    found: &mut Vec<Reference>,
) -> Result<(), Error> {
    let mut entries = dwarf.raw_locations(unit, list)?;
    while let Some(entry) = entries.next()? {
        match entry {
            RawLocListEntry::BaseAddress { .. } | RawLocListEntry::BaseAddressx { .. } => {}
            RawLocListEntry::AddressOrOffsetPair { data, .. }
            | RawLocListEntry::StartxEndx { data, .. }
            | RawLocListEntry::StartxLength { data, .. }
            | RawLocListEntry::OffsetPair { data, .. }
            | RawLocListEntry::DefaultLocation { data }
            | RawLocListEntry::StartEnd { data, .. }
            | RawLocListEntry::StartLength { data, .. } => {
                find_in_expression(data.0, dwarf, unit.encoding(), found)?;
            }
        }
    }
    Ok(())
}

fn find_in_expression(
    mut input: Slice,
    dwarf: &Dwarf,
    encoding: Encoding,
    found: &mut Vec<Reference>,
) -> Result<(), Error> {
    // Where to go on after the expression inside a `DW_OP_entry_value`.
    let mut outer = Vec::new();
    loop {
        while input.is_empty() {
            let Some(rest) = outer.pop() else {
                return Ok(());
            };
            input = rest;
        }
        let mut operands = input;
        let opcode = DwOp(operands.read_u8()?);
        if let Operation::EntryValue { expression } = Operation::parse(&mut input, encoding)? {
            outer.push(std::mem::replace(&mut input, expression));
        } else if let Some((field, is_leb128)) = reference_operand(opcode, operands)? {
            let (_, _, start) = dwarf
                .lookup_offset_id(field.offset_id())
                .ok_or_else(|| Error::malformed("an expression outside the debug info"))?;
            found.push(Reference {
                span: start..start + field.len(),
                is_leb128,
            });
        }
    }
}

/// The operand that refers to an entry, if the operation has one, and whether it is a LEB128.
fn reference_operand(opcode: DwOp, mut operands: Slice) -> Result<Option<(Slice, bool)>, Error> {
    match opcode {
        gimli::DW_OP_call2 => return Ok(Some((operands.split(2)?, false))),
        gimli::DW_OP_call4
        | gimli::DW_OP_call_ref
        | gimli::DW_OP_implicit_pointer
        | gimli::DW_OP_GNU_implicit_pointer
        | gimli::DW_OP_GNU_parameter_ref
        | gimli::DW_OP_GNU_variable_value => return Ok(Some((operands.split(4)?, false))),
        gimli::DW_OP_regval_type | gimli::DW_OP_GNU_regval_type => operands.skip_leb128()?,
        gimli::DW_OP_deref_type | gimli::DW_OP_xderef_type | gimli::DW_OP_GNU_deref_type => {
            operands.skip(1)?;
        }
        gimli::DW_OP_const_type
        | gimli::DW_OP_convert
        | gimli::DW_OP_reinterpret
        | gimli::DW_OP_GNU_const_type
        | gimli::DW_OP_GNU_convert
        | gimli::DW_OP_GNU_reinterpret => {}
        _ => return Ok(None),
    }
    let mut rest = operands;
    rest.skip_leb128()?;
    Ok(Some((operands.split(operands.len() - rest.len())?, true)))
}
