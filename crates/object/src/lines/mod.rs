//! Moves an object's debug info to follow whole lines that moved in its sources.
//!
//! Only debug sections change. Each is edited by replacing a few spans of its bytes; if that
//! changes its size, whatever holds an offset into it is made to follow.

mod abbreviations;
pub(crate) mod classes;
mod dead;
mod edit;
mod entries;
mod files;
mod names;
mod program;
mod references;
mod write;

use crate::Error;
use crate::dwarf::{self, DebugSections, Unit};
use crate::elf::Elf;
use edit::Edited;
use files::{Moves, Role};

/// What became of a line. Lines count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Kept(u32),
    /// Changed or removed. Declarations on it go to `near`; code on it is an error.
    Gone {
        near: u32,
    },
}

/// One changed source file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileMove {
    /// As the preprocessor's line markers spell it.
    pub path: Vec<u8>,
    /// Indexed by the old line less one. Empty if no line moved.
    pub lines: Vec<Line>,
    /// Of the new contents.
    pub md5: [u8; 16],
}

/// How the compiler turned the paths that it opened into the paths that it recorded.
#[derive(Debug, Clone, Copy)]
pub struct Paths<'a> {
    pub cwd: &'a [u8],
    /// Old and new prefixes of `-fdebug-prefix-map` and `-ffile-prefix-map`.
    pub prefix_maps: &'a [(Vec<u8>, Vec<u8>)],
}

/// The object that the compiler would give after `moves`, but for the encoding of its debug info.
pub fn move_lines(object: &[u8], paths: &Paths, moves: &[FileMove]) -> Result<Vec<u8>, Error> {
    rewrite(object, paths, moves, None)
}

/// What becomes of the code at some address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodeState {
    Live,
    /// It stays, and its lines say little. GCC puts initialisers at the unit's last token, and Clang
    /// may give them a header's line in the source.
    Generated,
    Dead,
}

/// Like [`move_lines`], and takes the dead code out of the debug info. `moves` must have every line
/// of their files.
pub(crate) fn move_live_lines(
    object: &[u8],
    paths: &Paths,
    moves: &[FileMove],
    state: &dyn Fn(u64) -> CodeState,
) -> Result<Vec<u8>, Error> {
    let mut object = object.to_vec();
    let elf = Elf::parse(&object)?;
    if let Some(info) = elf.section_named(".debug_info") {
        let sections = DebugSections::load(&elf)?;
        let dwarf = sections.dwarf();
        let lengths = dead::lengths(&dwarf, &dwarf::only_unit(&dwarf)?, state)?;
        let start = elf.sections[info]
            .header
            .sh_offset
            .get(object::LittleEndian) as usize;
        drop(sections);
        for field in lengths {
            object[start..][field].fill(0);
        }
    }
    rewrite(&object, paths, moves, Some(state))
}

fn rewrite(
    object: &[u8],
    paths: &Paths,
    moves: &[FileMove],
    state: Option<&dyn Fn(u64) -> CodeState>,
) -> Result<Vec<u8>, Error> {
    let elf = Elf::parse(object)?;
    if elf
        .sections
        .iter()
        .any(|section| section.name.starts_with(b".gnu.lto_") || section.name == b".llvm.lto")
    {
        return Err(Error::unsupported(
            "positions inside code for link-time optimisation",
        ));
    }
    if moves.is_empty() && state.is_none() || !elf.has_source_positions() {
        return Ok(object.to_vec());
    }
    let sections = DebugSections::load(&elf)?;
    let dwarf = sections.dwarf();
    let unit = dwarf::only_unit(&dwarf)?;
    if !(4..=5).contains(&unit.header.version()) {
        return Err(Error::unsupported(format!(
            "DWARF {}",
            unit.header.version()
        )));
    }
    let files = dwarf::source_files(&dwarf, &unit)?;
    let moves = Moves::resolve(moves, paths, &unit, &files, state.is_some())?;
    let by_clang = is_by_clang(&dwarf, &unit)?;

    let mut edits: Vec<Edited> = Vec::new();
    if moves.touch_listed_files() || state.is_some() {
        edits.push(program::rewrite(
            &elf, &unit, &files, &moves, by_clang, state,
        )?);
    }
    if moves.shift_listed_files() {
        // A dead function may have inlined calls on lines that are gone.
        let calls = state.map_or(Role::Code, |_| Role::Declaration);
        let (mut info, abbreviations) = entries::rewrite(&elf, &unit, &moves, calls)?;
        if info.is_resized() {
            refuse_indexes(&elf)?;
            edits.extend(references::follow(&elf, &dwarf, &unit, &mut info)?);
        }
        edits.push(info);
        edits.extend(abbreviations);
    }
    if by_clang && let Some(strings) = names::rewrite(&elf, &moves)? {
        refuse_indexes(&elf)?;
        edits.push(strings);
    }
    write::object(object, &elf, &edits)
}

fn is_by_clang<'a>(dwarf: &dwarf::Dwarf<'a>, unit: &Unit<'a>) -> Result<bool, Error> {
    let root = unit.entry(unit.header.root_offset())?;
    let Some(producer) = root.attr_value(gimli::DW_AT_producer) else {
        return Ok(false);
    };
    Ok(!dwarf.attr_string(unit, producer)?.starts_with(b"GNU "))
}

/// Name indexes repeat the names and offsets of entries, so they are right only while those stay.
fn refuse_indexes(elf: &Elf) -> Result<(), Error> {
    let is_index = |name: &[u8]| name.ends_with(b"names") || name.ends_with(b"pubtypes");
    match elf.debug_sections().any(|section| is_index(section.name)) {
        true => Err(Error::unsupported(
            "an index of debug names would have to be rebuilt",
        )),
        false => Ok(()),
    }
}
