//! Rewrites the lines inside Clang's names for unnamed types.

use object::elf;

use super::edit::{Edited, Editor};
use super::files::{Moves, Role};
use crate::Error;
use crate::elf::Elf;
use crate::error::text;
use crate::type_name::{self, Position};

/// The new `.debug_str`, if a name in it changed.
pub fn rewrite(elf: &Elf, moves: &Moves) -> Result<Option<Edited>, Error> {
    if !moves.shift_any_file() {
        return Ok(None);
    }
    refuse_names_in_data(elf, moves)?;
    let mut editor = Editor::open(elf, ".debug_str")?;
    let mut changed = false;
    for position in type_name::positions(editor.old) {
        if let Some(line) = moved_line(&position, moves)? {
            editor.replace(position.line_digits, line.to_string().as_bytes())?;
            changed = true;
        }
    }
    Ok(changed.then(|| editor.finish()))
}

fn moved_line(position: &Position, moves: &Moves) -> Result<Option<u64>, Error> {
    let Some(changed) = moves.spelled(position.path)? else {
        return Ok(None);
    };
    let line = changed.new_line(position.line, Role::Declaration)?;
    Ok((line != position.line).then_some(line))
}

/// `__PRETTY_FUNCTION__` can put such a name into the program, which must not be edited.
fn refuse_names_in_data(elf: &Elf, moves: &Moves) -> Result<(), Error> {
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
