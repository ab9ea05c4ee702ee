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
mod frames;
mod indexes;
mod names;
mod program;
mod references;
mod sanitizers;
mod write;

use crate::Error;
use crate::dwarf::{self, DebugInfo, Files, Unit};
use crate::elf::Elf;
use edit::Edited;
use files::{Moves, Role};
pub(crate) use frames::is_frame_description;
pub use sanitizers::move_sanitizer_positions;
pub(crate) use sanitizers::string_at;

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
    Ok(rewrite(object, None, paths, moves, None)?.object)
}

/// An object, and its `.dwo` file if it has one.
pub struct SplitObject {
    pub object: Vec<u8>,
    pub dwo: Option<Vec<u8>>,
}

/// Like [`move_lines`], for an object that may have a `.dwo` file.
pub fn move_split_lines(
    (object, dwo): (&[u8], Option<&[u8]>),
    paths: &Paths,
    moves: &[FileMove],
) -> Result<SplitObject, Error> {
    rewrite(object, dwo, paths, moves, None)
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
    (object, dwo): (&[u8], Option<&[u8]>),
    paths: &Paths,
    moves: &[FileMove],
    state: &dyn Fn(u64) -> CodeState,
) -> Result<SplitObject, Error> {
    let files = Files::parse(object, dwo)?;
    let mut with_entries = dwo.unwrap_or(object).to_vec();
    let elf = files.dwo.as_ref().unwrap_or(&files.elf);
    if let Some(info) = elf.section_named(".debug_info") {
        let lengths = files.with_debug_info(|info| {
            let (dwarf, unit) = info.entries();
            dead::lengths(dwarf, unit, state)
        })?;
        let start = elf.sections[info]
            .header
            .sh_offset
            .get(object::LittleEndian) as usize;
        for field in lengths {
            with_entries[start..][field].fill(0);
        }
    }
    if let Some(lists) = elf
        .section_named(".debug_rnglists")
        .filter(|_| dwo.is_some())
    {
        let starts = files.with_debug_info(|info| {
            let (dwarf, unit) = info.entries();
            dead::range_lists(dwarf, unit, state)
        })?;
        let section = elf.sections[lists]
            .header
            .sh_offset
            .get(object::LittleEndian) as usize;
        for start in starts {
            with_entries[section + start] = gimli::DW_RLE_end_of_list.0;
        }
    }
    match dwo {
        Some(_) => rewrite(object, Some(&with_entries), paths, moves, Some(state)),
        None => rewrite(&with_entries, None, paths, moves, Some(state)),
    }
}

fn rewrite(
    object: &[u8],
    dwo: Option<&[u8]>,
    paths: &Paths,
    moves: &[FileMove],
    state: Option<&dyn Fn(u64) -> CodeState>,
) -> Result<SplitObject, Error> {
    let files = Files::parse(object, dwo)?;
    let mut names = files.elf.sections.iter().map(|section| section.name);
    if names.any(|name| name.starts_with(b".gnu.lto_") || name == b".llvm.lto") {
        return Err(Error::unsupported(
            "positions inside code for link-time optimisation",
        ));
    }
    let (own, split) =
        match moves.is_empty() && state.is_none() || !files.elf.has_source_positions() {
            true => Default::default(),
            false => files.with_debug_info(|info| edits(&files, info, paths, moves, state))?,
        };
    let dwo = dwo.zip(files.dwo.as_ref());
    Ok(SplitObject {
        object: write::object(object, &files.elf, &own)?,
        dwo: dwo
            .map(|(old, elf)| write::object(old, elf, &split))
            .transpose()?,
    })
}

/// The new sections of the object, and those of its `.dwo` file.
fn edits(
    Files { elf, dwo }: &Files,
    info: &DebugInfo,
    paths: &Paths,
    moves: &[FileMove],
    state: Option<&dyn Fn(u64) -> CodeState>,
) -> Result<(Vec<Edited>, Vec<Edited>), Error> {
    let unit = &info.own.1;
    if !(4..=5).contains(&unit.header.version()) {
        let version = unit.header.version();
        return Err(Error::unsupported(format!("DWARF {version}")));
    }
    let files = info.source_files()?;
    let moves = Moves::resolve(moves, paths, unit, &files, state.is_some())?;
    let by_clang = is_by_clang(&info.entries().0, &info.entries().1)?;
    if by_clang {
        names::refuse_names_in_data(elf, &moves)?;
    }
    // A dead function may have inlined calls on lines that are gone.
    let calls = state.map_or(Role::Code, |_| Role::Declaration);
    let edit_entries = |elf: &Elf, (dwarf, unit): &(dwarf::Dwarf, Unit)| -> Result<_, Error> {
        let mut edits = Vec::new();
        if moves.shift_listed_files() {
            let (mut info, abbreviations) = entries::rewrite(elf, unit, &moves, calls)?;
            if info.is_resized() {
                edits.extend(references::follow(elf, dwarf, unit, &mut info)?);
            }
            edits.push(info);
            edits.extend(abbreviations);
        }
        if by_clang {
            edits.extend(names::rewrite(elf, unit, &moves)?);
        }
        Ok(edits)
    };
    let mut own = edit_entries(elf, &info.own)?;
    let split = dwo.as_ref().zip(info.split.as_ref());
    let split = split
        .map(|(elf, unit)| edit_entries(elf, unit))
        .transpose()?;
    let with_entries = (dwo.as_ref().unwrap_or(elf), split.as_ref().unwrap_or(&own));
    let indexes = indexes::follow(elf, with_entries, &moves)?;
    own.extend(indexes);
    if moves.touch_listed_files() || state.is_some() {
        own.push(program::rewrite(
            elf, unit, &files, &moves, by_clang, state,
        )?);
    }
    Ok((own, split.unwrap_or_default()))
}

fn is_by_clang<'a>(dwarf: &dwarf::Dwarf<'a>, unit: &Unit<'a>) -> Result<bool, Error> {
    let root = unit.entry(unit.header.root_offset())?;
    let Some(producer) = root.attr_value(gimli::DW_AT_producer) else {
        return Ok(false);
    };
    Ok(!dwarf.attr_string(unit, producer)?.starts_with(b"GNU "))
}
