//! Moves the source positions that sanitizers keep in a program's data, for their reports.
//!
//! A position is a pointer to the file's name, a line and a column. It lies in writable data that no
//! symbol covers, whereas a program's own variables have symbols, or are constant.

use std::ops::Range;

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashSet;

use super::files::{Moves, Role};
use super::{FileMove, Paths, frames, names};
use crate::dwarf::Files;
use crate::elf::{Elf, Relocation};
use crate::{Error, section_name};

const POINTER: u64 = 8;

/// To be called before the debug info is moved, which tells the files of stack variables.
pub fn move_sanitizer_positions(
    (object, dwo): (&[u8], Option<&[u8]>),
    paths: &Paths,
    moves: &[FileMove],
    has_stale_code: bool,
) -> Result<Vec<u8>, Error> {
    // Code that a patch will replace may be on lines that are gone.
    let role = if has_stale_code {
        Role::Declaration
    } else {
        Role::Code
    };
    let by_name = Moves::unmapped(moves, paths.cwd);
    if !by_name.shift_any_file() {
        return Ok(object.to_vec());
    }
    let files = Files::parse(object, dwo)?;
    let elf = &files.elf;
    if elf.machine() != elf::EM_X86_64 {
        return Err(Error::unsupported(
            "a sanitizer on another processor than x86-64",
        ));
    }
    let is_large = |name: &[u8]| {
        [&b".ldata"[..], b".lrodata", b".ltext"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    if elf.sections.iter().any(|it| is_large(it.name)) {
        return Err(Error::unsupported("a sanitizer in a large code model"));
    }
    names::refuse_names_in_data(elf, &by_name)?;
    let mut variables = vec![Vec::new(); elf.sections.len()];
    for symbol in &elf.symbols {
        // Clang names some of its own records, which a sanitizer's sections refer to.
        if let Some(section) = symbol.section.filter(|_| !symbol.name.starts_with(b".L")) {
            variables[section].push(symbol.value..symbol.value.saturating_add(symbol.size));
        }
    }
    let mut new = object.to_vec();
    for (index, section) in elf.sections.iter().enumerate() {
        if section_name::family(section.name) != Some(".data") {
            continue;
        }
        let start = section.header.sh_offset.get(LE) as usize;
        for (at, name) in positions(elf, index, &mut variables[index])? {
            let Some(file) = by_name.spelled(name)? else {
                refuse_namesake(name, &by_name, paths)?;
                continue;
            };
            let field = new
                .get_mut(start + at..)
                .and_then(<[u8]>::first_chunk_mut::<4>);
            let field = field.filter(|_| at + 4 <= section.data.len());
            let field = field.ok_or_else(|| Error::malformed("a position without a line"))?;
            let line = file.new_line(u32::from_le_bytes(*field).into(), role)?;
            *field = (line as u32).to_le_bytes();
        }
    }
    frames::rewrite(&new, dwo, paths, (moves, role))
}

/// A compiler may apply a prefix map to these names too.
fn refuse_namesake(name: &[u8], moves: &Moves, paths: &Paths) -> Result<(), Error> {
    let last = |path: &[u8]| path.rsplit(|it| *it == b'/').next().map(<[u8]>::to_vec);
    let has_namesake = || moves.shifted().any(|it| last(&it.file.path) == last(name));
    match !paths.prefix_maps.is_empty() && has_namesake() {
        true => Err(Error::AmbiguousFile(crate::error::text(name).into_owned())),
        false => Ok(()),
    }
}

/// The offset of each position's line in the section, with the name of its file.
fn positions<'a>(
    elf: &Elf<'a>,
    section: usize,
    variables: &mut [Range<u64>],
) -> Result<Vec<(usize, &'a [u8])>, Error> {
    variables.sort_by_key(|it| (it.start, it.end));
    let is_in_variable = |at: u64| {
        let earlier = &variables[..variables.partition_point(|it| it.start <= at)];
        earlier.last().is_some_and(|it| it.contains(&at))
    };
    let relas = elf.sections[section].relas;
    let pointers: FxHashSet<u64> = relas.iter().map(|it| it.r_offset.get(LE)).collect();
    let has = |start: u64, word: u64| pointers.contains(&start.wrapping_add(word * POINTER));
    // AddressSanitizer's record of a variable: its address, two sizes, its name and its source's.
    let is_descriptor = |at| has(at, 0) && !has(at, 1) && !has(at, 2) && has(at, 3) && has(at, 4);
    let is_in_descriptor = |at: u64| {
        [0, 3, 4]
            .iter()
            .any(|word| is_descriptor(at.wrapping_sub(word * POINTER)))
    };
    let mut found = Vec::new();
    for rela in relas {
        let relocation = elf.relocation(rela)?;
        let at = relocation.offset;
        if relocation.kind == elf::R_X86_64_64 && !is_in_variable(at) && !is_in_descriptor(at) {
            let line = at.saturating_add(POINTER).min(u32::MAX.into()) as usize;
            found.extend(string_at(elf, &relocation, 0).map(|name| (line, name)));
        }
    }
    Ok(found)
}

/// The string in constant data that a relocation points to, `bias` bytes on.
pub fn string_at<'a>(elf: &Elf<'a>, relocation: &Relocation, bias: u64) -> Option<&'a [u8]> {
    let section = &elf.sections[relocation.symbol.section?];
    let rest = section
        .data
        .get(relocation.target_offset().wrapping_add(bias) as usize..)?;
    let is_constant = section_name::family(section.name) == Some(".rodata");
    let longest = &rest[..rest.len().min(LONGEST_STRING)];
    Some(&rest[..memchr::memchr(0, longest).filter(|_| is_constant)?])
}

/// Longer than a path, or than the description of any stack frame that a compiler can lay out.
const LONGEST_STRING: usize = 1 << 20;
