//! Makes the indexes of debug names follow the entries and names that they repeat.

use super::edit::{Edited, Editor};
use super::files::Moves;
use super::names::move_names;
use crate::Error;
use crate::elf::Elf;

/// Each with whether a byte for the kind of entry comes before a name.
const INDEXES: [(&str, bool); 4] = [
    (".debug_pubnames", false),
    (".debug_pubtypes", false),
    (".debug_gnu_pubnames", true),
    (".debug_gnu_pubtypes", true),
];
/// After the index's length, its version and the unit's offset.
const UNIT_LENGTH: usize = 10;

/// `edits` are those of `with_entries`, which is `elf` itself or its `.dwo` file.
pub fn follow(
    elf: &Elf,
    (with_entries, edits): (&Elf, &Vec<Edited>),
    moves: &Moves,
) -> Result<Vec<Edited>, Error> {
    let edited = |name| {
        let section = with_entries.section_named(name);
        edits.iter().find(|it| Some(it.section) == section)
    };
    let info = edited(".debug_info").filter(|it| it.is_resized());
    if info.is_none() && edited(".debug_str").is_none() {
        return Ok(Vec::new());
    } else if elf.section_named(".debug_names").is_some() {
        return Err(Error::unsupported(
            "a hash table of debug names would have to be rebuilt",
        ));
    }
    let info = info.map(|it| (it, with_entries.sections[it.section].size));
    let present = INDEXES
        .iter()
        .filter(|it| elf.section_named(it.0).is_some());
    present
        .map(|&(name, has_kinds)| rewrite(Editor::open(elf, name)?, has_kinds, info, moves))
        .collect()
}

/// `info` is the resized `.debug_info`, with its old size.
fn rewrite(
    mut editor: Editor,
    has_kinds: bool,
    info: Option<(&Edited, u64)>,
    moves: &Moves,
) -> Result<Edited, Error> {
    let damaged = || Error::malformed("an index of debug names");
    let old = editor.old;
    let field = |at: usize| {
        let bytes = old.get(at..).and_then(<[u8]>::first_chunk);
        Ok::<_, Error>(u64::from(u32::from_le_bytes(*bytes.ok_or_else(damaged)?)))
    };
    if let Some((info, _)) = info.filter(|it| field(UNIT_LENGTH) == Ok(it.1)) {
        let length = info.data.len() as u32;
        editor.replace(UNIT_LENGTH..UNIT_LENGTH + 4, &length.to_le_bytes())?;
    }
    let mut at = UNIT_LENGTH + 4;
    while let offset @ 1.. = field(at)? {
        let offset = info.map_or(Ok(offset), |(info, _)| info.new_offset(offset))? as u32;
        editor.replace(at..at + 4, &offset.to_le_bytes())?;
        let start = at + 4 + usize::from(has_kinds);
        let length = memchr::memchr(0, old.get(start..).unwrap_or_default()).ok_or_else(damaged)?;
        move_names(&mut editor, start..start + length, moves)?;
        at = start + length + 1;
    }
    editor.finish_unit()
}

pub fn are_in(elf: &Elf) -> bool {
    let is_index = |name: &[u8]| name.ends_with(b"names") || name.ends_with(b"pubtypes");
    elf.debug_sections().any(|section| is_index(section.name))
}
