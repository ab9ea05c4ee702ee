//! Hides replaced functions from debuggers, by giving their entries an empty range of addresses.

use std::ops::Range;

use super::CodeState;
use crate::Error;
use crate::dwarf::{Dwarf, Unit};

/// The `DW_AT_high_pc` fields of the dead functions, as offsets into `.debug_info`.
pub fn lengths(
    dwarf: &Dwarf,
    unit: &Unit,
    state: &dyn Fn(u64) -> CodeState,
) -> Result<Vec<Range<usize>>, Error> {
    let mut fields = Vec::new();
    let mut input = unit.entries_raw(None)?;
    while !input.is_empty() {
        let Some(abbreviation) = input.read_abbreviation()? else {
            continue;
        };
        let specs = abbreviation.attributes();
        let has_code = specs.iter().any(|spec| spec.name() == gimli::DW_AT_high_pc);
        if abbreviation.tag() != gimli::DW_TAG_subprogram || !has_code {
            input.skip_attributes(specs)?;
            continue;
        }
        let (mut start, mut length) = (None, None);
        for &spec in specs {
            let at = input.next_offset().0;
            let attribute = input.read_attribute_inline(spec)?;
            match spec.name() {
                gimli::DW_AT_low_pc => start = dwarf.attr_address(unit, attribute.value())?,
                gimli::DW_AT_high_pc => length = Some((at..input.next_offset().0, spec.form())),
                _ => {}
            }
        }
        match length.filter(|_| start.is_some_and(|it| state(it) == CodeState::Dead)) {
            Some((field, gimli::DW_FORM_data4 | gimli::DW_FORM_data8)) => fields.push(field),
            Some((_, form)) => {
                return Err(Error::unsupported(format!("a function's end as {form}")));
            }
            None => {}
        }
    }
    Ok(fields)
}

/// Where the range lists of the dead functions start in `.debug_rnglists.dwo`. Clang gives each
/// function one there, to save entries of the address table.
pub fn range_lists(
    dwarf: &Dwarf,
    unit: &Unit,
    state: &dyn Fn(u64) -> CodeState,
) -> Result<Vec<usize>, Error> {
    let (mut starts, mut entries) = (Vec::new(), unit.entries());
    while let Some(entry) = entries.next_dfs()? {
        let is_function = entry.tag() == gimli::DW_TAG_subprogram;
        let Some(value) = entry
            .attr_value(gimli::DW_AT_ranges)
            .filter(|_| is_function)
        else {
            continue;
        };
        if let Some(list) = dwarf.attr_ranges_offset(unit, value)? {
            let first = dwarf.ranges(unit, list)?.next()?;
            starts.extend(
                first
                    .filter(|it| state(it.begin) == CodeState::Dead)
                    .map(|_| list.0),
            );
        }
    }
    Ok(starts)
}
