//! Moves the lines in AddressSanitizer's descriptions of stack frames.
//!
//! A description such as `1 32 8 7 local:4` gives each variable's offset, size, name and line, but
//! not its file. The debug info tells that.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use memchr::memmem;
use object::pod::bytes_of_slice;
use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::{Moves, Role};
use super::sanitizers::string_at;
use super::{FileMove, Paths};
use crate::dwarf::{self, DebugInfo, Files};
use crate::elf::Elf;
use crate::{Error, rebuild};

/// Every instrumented frame starts with this number.
const FRAME_MAGIC: [u8; 4] = 0x41b5_8ab3_u32.to_le_bytes();

struct Variable<'a> {
    /// Its offset and size.
    place: [&'a str; 2],
    name: &'a str,
    line: Option<u64>,
}

/// Where a function refers to its description.
struct Use<'a> {
    section: usize,
    rela: usize,
    /// What the processor adds to the relocation's addend.
    bias: u64,
    text: &'a [u8],
    variables: Vec<Variable<'a>>,
}

fn parse(text: &[u8]) -> Option<Vec<Variable<'_>>> {
    fn number<'a>(rest: &mut &'a str) -> Option<(&'a str, usize)> {
        let (digits, later) = rest.split_once(' ')?;
        *rest = later;
        Some((digits, digits.parse().ok()?))
    }
    let mut rest = str::from_utf8(text).ok()?;
    let mut variables = Vec::new();
    for _ in 0..number(&mut rest)?.1 {
        let place = [number(&mut rest)?.0, number(&mut rest)?.0];
        let length = number(&mut rest)?.1;
        let (label, later) = rest.split_at_checked(length)?;
        rest = later.strip_prefix(' ').unwrap_or(later);
        let with_line = label.rsplit_once(':');
        let with_line = with_line.and_then(|(name, line)| Some((name, line.parse().ok()?)));
        variables.push(Variable {
            place,
            name: with_line.map_or(label, |it| it.0),
            line: with_line.map(|it| it.1),
        });
    }
    rest.is_empty().then_some(variables)
}

pub fn is_frame_description(data: &[u8]) -> bool {
    let text = data.split(|it| *it == 0).next();
    text.and_then(parse).is_some_and(|it| !it.is_empty())
}

fn uses<'a>(elf: &Elf<'a>) -> Result<Vec<Use<'a>>, Error> {
    let mut found = Vec::new();
    for (index, section) in elf.sections.iter().enumerate() {
        if !section.has(elf::SHF_EXECINSTR) || memmem::find(section.data, &FRAME_MAGIC).is_none() {
            continue;
        }
        for (at, rela) in section.relas.iter().enumerate() {
            let relocation = elf.relocation(rela)?;
            let bias = if relocation.kind == elf::R_X86_64_PC32 {
                4
            } else {
                0
            };
            let described = string_at(elf, &relocation, bias).and_then(|it| Some((it, parse(it)?)));
            found.extend(described.map(|(text, variables)| Use {
                section: index,
                rela: at,
                bias,
                text,
                variables,
            }));
        }
    }
    found.retain(|it| it.variables.iter().any(|variable| variable.line.is_some()));
    Ok(found)
}

pub fn rewrite(
    object: &[u8],
    dwo: Option<&[u8]>,
    paths: &Paths,
    (moves, role): (&[FileMove], Role),
) -> Result<Vec<u8>, Error> {
    let files = Files::parse(object, dwo)?;
    let uses = uses(&files.elf)?;
    if uses.is_empty() {
        return Ok(object.to_vec());
    }
    let texts = if files.elf.has_source_positions() {
        files.with_debug_info(|info| {
            let moves = Moves::resolve(moves, paths, &info.own.1, &info.source_files()?, false)?;
            let places = Places::read(info, role)?;
            let text = |it| {
                new_text(it, |variable| {
                    places.new_line(&files.elf, it, variable, &moves)
                })
            };
            uses.iter().map(text).collect()
        })
    } else {
        let moves = Moves::unmapped(moves, paths.cwd);
        let text = |it| new_text(it, |(_, line)| unmoved(line, &moves));
        uses.iter().map(text).collect::<Result<Vec<_>, _>>()
    }?;
    write(object, &files.elf, uses.iter().zip(texts))
}

fn unknown_file() -> Error {
    Error::unsupported("a stack variable's line may have moved, and its file is not known")
}

/// The line of a variable in any file, if it has moved in none.
fn unmoved(line: u64, moves: &Moves) -> Result<u64, Error> {
    let has_moved =
        |file: &super::files::Changed| file.new_line(line, Role::Code).is_ok_and(|it| it != line);
    match moves.shifted().any(has_moved) {
        true => Err(unknown_file()),
        false => Ok(line),
    }
}

fn new_text(
    described: &Use,
    new_line: impl Fn((&str, u64)) -> Result<u64, Error>,
) -> Result<Vec<u8>, Error> {
    let mut text = described.variables.len().to_string();
    for Variable {
        place: [offset, size],
        name,
        line,
    } in &described.variables
    {
        let label = match line {
            Some(line) => format!("{name}:{}", new_line((name, *line))?),
            None => (*name).to_owned(),
        };
        text += &format!(" {offset} {size} {} {label}", label.len());
    }
    // GCC ends some descriptions with a space.
    if described.text.ends_with(b" ") {
        text.push(' ');
    }
    Ok(text.into_bytes())
}

/// What the debug info says of files, by their indexes in the line table.
struct Places {
    /// The files that declare a variable of this name on this line.
    declared: FxHashMap<(Vec<u8>, u64), FxHashSet<u64>>,
    /// The file and line of the code from each address on.
    rows: Vec<(u64, u64, u64)>,
    role: Role,
}

impl Places {
    fn read(info: &DebugInfo, role: Role) -> Result<Self, Error> {
        let mut declared = FxHashMap::<_, FxHashSet<_>>::default();
        let (dwarf, unit) = info.entries();
        let mut cursor = unit.entries();
        while let Some(entry) = cursor.next_dfs()? {
            let number = |name| {
                entry
                    .attr_value(name)?
                    .udata_value()
                    .or_else(|| match entry.attr_value(name)? {
                        gimli::AttributeValue::FileIndex(index) => Some(index),
                        _ => None,
                    })
            };
            if matches!(
                entry.tag(),
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter
            ) && let Some(name) = entry.attr_value(gimli::DW_AT_name)
                && let Some((file, line)) =
                    number(gimli::DW_AT_decl_file).zip(number(gimli::DW_AT_decl_line))
            {
                let name = dwarf.attr_string(unit, name)?.to_vec();
                declared.entry((name, line)).or_default().insert(file);
            }
        }
        let mut rows = Vec::new();
        if let Some(mut program) = info.own.1.line_program.clone().map(|it| it.rows()) {
            while let Some((_, row)) = program.next_row()? {
                let line = row.line().filter(|_| !row.end_sequence());
                rows.extend(line.map(|line| (row.address(), row.file_index(), line.into())));
            }
        }
        rows.sort_unstable();
        Ok(Self {
            declared,
            rows,
            role,
        })
    }

    /// A variable that the compiler made up has no entry. It is in a file that has code of its
    /// function on both sides of its line.
    fn files_around(&self, elf: &Elf, described: &Use, line: u64) -> FxHashSet<u64> {
        let at = elf.sections[described.section].relas[described.rela]
            .r_offset
            .get(LE);
        let mut symbols = elf
            .symbols
            .iter()
            .filter(|it| it.section == Some(described.section));
        let Some(function) = symbols.find(|it| at.wrapping_sub(it.value) < it.size) else {
            return FxHashSet::default();
        };
        let position = |offset| {
            let address = dwarf::address(described.section, offset);
            self.rows.partition_point(|row| row.0 < address)
        };
        let (start, end) = (
            position(function.value),
            position(function.value.saturating_add(function.size)),
        );
        let rows = self.rows.get(start..end).unwrap_or_default();
        let files = |is_on_side: fn(&u64, &u64) -> bool| -> FxHashSet<_> {
            rows.iter()
                .filter(|row| is_on_side(&row.2, &line))
                .map(|row| row.1)
                .collect()
        };
        &files(u64::le) & &files(u64::ge)
    }

    fn new_line(
        &self,
        elf: &Elf,
        described: &Use,
        (name, line): (&str, u64),
        moves: &Moves,
    ) -> Result<u64, Error> {
        if unmoved(line, moves).is_ok() {
            return Ok(line);
        }
        let mut files = self.files_around(elf, described, line);
        // Variables of other functions may have the same name and line.
        if let Some(declaring) = self.declared.get(&(name.as_bytes().to_vec(), line)) {
            files = match declaring.len() == 1 && (files.is_empty() || declaring.is_subset(&files))
            {
                true => declaring.clone(),
                false => &files | declaring,
            };
        }
        let lines = files
            .into_iter()
            .map(|file| moves.new_line(file, line, self.role));
        let mut lines = lines.collect::<Result<FxHashSet<_>, _>>()?.into_iter();
        match (lines.next(), lines.next()) {
            (Some(line), None) => Ok(line),
            _ => Err(unknown_file()),
        }
    }
}

/// A new description goes to the end of the old one's section, since its length may differ.
fn write<'u>(
    object: &[u8],
    elf: &Elf,
    texts: impl Iterator<Item = (&'u Use<'u>, Vec<u8>)>,
) -> Result<Vec<u8>, Error> {
    let mut contents = rebuild::contents(elf);
    let mut symbols: Vec<_> = elf.symbols.iter().map(|it| *it.raw).collect();
    let (mut relas, mut labelled) = (BTreeMap::new(), BTreeMap::new());
    let (mut kept, mut replaced) = (FxHashSet::default(), Vec::new());
    for (described, text) in texts {
        let old = &elf.sections[described.section].relas[described.rela];
        let (index, symbol) = (old.r_sym(LE, false) as usize, elf.relocation(old)?.symbol);
        let start = elf
            .relocation(old)?
            .target_offset()
            .wrapping_add(described.bias) as usize;
        let place = (symbol.section, start..start + described.text.len());
        match text == described.text {
            true => drop(kept.insert(place)),
            false => replaced.push(place),
        }
        // Functions with equal descriptions may share one label.
        match labelled.entry(index) {
            _ if symbol.is_section() => {}
            Entry::Vacant(place) => drop(place.insert(text.clone())),
            Entry::Occupied(shared) if *shared.get() == text => continue,
            Entry::Occupied(_) => return Err(unknown_file()),
        }
        let Some(strings) = symbol.section.filter(|_| text != described.text) else {
            continue;
        };
        let strings = append(
            &mut contents[strings],
            &text,
            elf.sections[strings].alignment(),
        );
        if symbol.is_section() {
            let all = elf.sections[described.section].relas;
            let all = relas
                .entry(described.section)
                .or_insert_with(|| all.to_vec());
            all[described.rela]
                .r_addend
                .set(LE, strings.wrapping_sub(described.bias) as i64);
        } else {
            symbols[index].st_value.set(LE, strings);
            symbols[index]
                .st_size
                .set(LE, symbol.size.min(1) * (text.len() as u64 + 1));
        }
    }
    for (section, span) in replaced.into_iter().filter(|it| !kept.contains(it)) {
        section.inspect(|&it| contents[it].to_mut()[span].fill(0));
    }
    for (section, data) in elf.sections.iter().zip(&mut contents) {
        let owner = section.header.sh_info.get(LE) as usize;
        match (section.kind, relas.get(&owner)) {
            (elf::SHT_SYMTAB, _) => *data = bytes_of_slice(&symbols).to_vec().into(),
            (elf::SHT_RELA, Some(new)) => *data = bytes_of_slice(new).to_vec().into(),
            _ => {}
        }
    }
    rebuild::lay_out(object.len(), elf, &contents, |_, _| {})
}

/// Returns the offset of the new string.
fn append(section: &mut Cow<[u8]>, text: &[u8], alignment: u64) -> u64 {
    let section = section.to_mut();
    let start = section.len().next_multiple_of(alignment.min(64) as usize);
    section.resize(start, 0);
    section.extend_from_slice(text);
    section.push(0);
    start as u64
}
