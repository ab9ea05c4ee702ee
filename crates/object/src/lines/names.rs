//! Rewrites the lines inside Clang's names for unnamed types.

use std::ops::Range;

use object::elf;

use super::edit::{Edited, Editor};
use super::files::{Moves, Role};
use crate::Error;
use crate::dwarf::Unit;
use crate::elf::Elf;
use crate::error::text;
use crate::type_name::{self, Position};

/// The new `.debug_str` if a name in it changed, and in a `.dwo` file the offsets into it.
pub fn rewrite(elf: &Elf, unit: &Unit, moves: &Moves) -> Result<Vec<Edited>, Error> {
    if !moves.shift_any_file() {
        return Ok(Vec::new());
    }
    let mut editor = Editor::open(elf, ".debug_str")?;
    let whole = 0..editor.old.len();
    if !move_names(&mut editor, whole, moves)? {
        return Ok(Vec::new());
    }
    let strings = editor.finish();
    if !elf.sections[strings.section].name.ends_with(b".dwo") {
        return Ok(vec![strings]);
    }
    // No relocations lead from there to the strings.
    let mut offsets = Editor::open(elf, ".debug_str_offsets")?;
    let header = if unit.header.version() < 5 { 0 } else { 8 };
    let (fields, _) = offsets
        .old
        .get(header..)
        .unwrap_or_default()
        .as_chunks::<4>();
    for (field, at) in fields.iter().zip((header..).step_by(4)) {
        let offset = strings.new_offset(u32::from_le_bytes(*field).into())? as u32;
        offsets.replace(at..at + 4, &offset.to_le_bytes())?;
    }
    Ok(vec![strings, offsets.finish()])
}

/// Returns whether a name in that span of the section changed.
pub fn move_names(editor: &mut Editor, span: Range<usize>, moves: &Moves) -> Result<bool, Error> {
    let mut changed = false;
    for position in type_name::positions(&editor.old[span.clone()]) {
        if let Some(line) = moved_line(&position, moves)? {
            let Range { start, end } = position.line_digits;
            editor.replace(
                span.start + start..span.start + end,
                line.to_string().as_bytes(),
            )?;
            changed = true;
        }
    }
    Ok(changed)
}

fn moved_line(position: &Position, moves: &Moves) -> Result<Option<u64>, Error> {
    let Some(changed) = moves.spelled(position.path)? else {
        return Ok(None);
    };
    let line = changed.new_line(position.line, Role::Declaration)?;
    Ok((line != position.line).then_some(line))
}

/// `__PRETTY_FUNCTION__` can put such a name into the program, which must not be edited.
pub fn refuse_names_in_data(elf: &Elf, moves: &Moves) -> Result<(), Error> {
    if !moves.shift_any_file() {
        return Ok(());
    }
    let data = elf
        .sections
        .iter()
        .filter(|section| section.has(elf::SHF_ALLOC) && !section.has(elf::SHF_EXECINSTR));
    for position in data.flat_map(|section| type_name::positions(section.data)) {
        if moved_line(&position, moves)?.is_some() {
            let (path, line) = (text(position.path), position.line);
            return Err(Error::unsupported(format!(
                "the program's data names {path}:{line}"
            )));
        }
    }
    Ok(())
}
