//! The DIEs of a unit, reduced to what names and places them.

use std::fmt;

use gimli::{AttributeValue, DebuggingInformationEntry, DwTag};

use crate::Error;
use crate::atoms::atom::AtomId;
use crate::atoms::graph::Graph;
use crate::dwarf::{self, Dwarf, LONGEST_CHAIN, Slice, SourceFile, Unit};
use crate::error::text;

pub struct Entries<'a> {
    pub graph: &'a Graph<'a>,
    /// In the order of the unit, so that an entry's descendants follow it.
    pub list: Vec<Entry<'a>>,
}

pub struct Entry<'a> {
    offset: usize,
    pub tag: DwTag,
    pub parent: Option<usize>,
    /// The index after its last descendant.
    pub end: usize,
    pub name: &'a [u8],
    pub linkage_name: &'a [u8],
    pub is_declaration: bool,
    /// The entry that it completes, instantiates or imports.
    pub origin: Option<usize>,
    /// Whether another entry has it as its `origin`.
    pub is_origin: bool,
    pub of_type: Option<usize>,
    pub declared: Position<'a>,
    pub called: Position<'a>,
    /// The function or variable that it describes.
    pub defines: Option<AtomId>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position<'a> {
    pub path: Option<&'a [u8]>,
    pub line: Option<u64>,
    pub column: Option<u64>,
}

impl<'a> Entries<'a> {
    pub fn read(
        graph: &'a Graph<'a>,
        dwarf: &Dwarf<'a>,
        unit: &Unit<'a>,
        files: &'a [SourceFile],
    ) -> Result<Self, Error> {
        let mut list: Vec<Entry> = Vec::new();
        let mut ancestors: Vec<usize> = Vec::new();
        let mut cursor = unit.entries();
        while let Some(die) = cursor.next_dfs()? {
            ancestors.truncate(die.depth().max(0) as usize);
            let mut entry = Entry::read(die, dwarf, unit, files)?;
            entry.parent = ancestors.last().copied();
            entry.defines = defined_address(die, dwarf, unit)?.and_then(|address| {
                let (section, offset) = dwarf::section_and_offset(address);
                graph.locate(section, offset)
            });
            ancestors.push(list.len());
            list.push(entry);
        }
        for index in (0..list.len()).rev() {
            list[index].end = list[index].end.max(index + 1);
            if let Some(parent) = list[index].parent {
                list[parent].end = list[parent].end.max(list[index].end);
            }
            let index_of = |offset| {
                let found = list.binary_search_by_key(&offset, |entry| entry.offset);
                found.map_err(|_| Error::malformed("reference to no debug entry"))
            };
            let origin = list[index].origin.map(index_of).transpose()?;
            let of_type = list[index].of_type.map(index_of).transpose()?;
            (list[index].origin, list[index].of_type) = (origin, of_type);
            if let Some(origin) = origin {
                list[origin].is_origin = true;
            }
        }
        Ok(Self { graph, list })
    }

    /// The entry, then its origin, that one's origin and so on. An entry inherits missing
    /// attributes from them.
    fn origin_chain(&self, index: usize) -> impl Iterator<Item = &Entry<'a>> {
        let next = |entry: &&Entry| entry.origin.map(|origin| &self.list[origin]);
        std::iter::successors(Some(&self.list[index]), next).take(LONGEST_CHAIN)
    }

    pub fn name(&self, index: usize) -> &'a [u8] {
        let mut names = self.origin_chain(index).map(|entry| entry.name);
        names.find(|name| !name.is_empty()).unwrap_or_default()
    }

    pub fn declared(&self, index: usize) -> Position<'a> {
        self.origin_chain(index)
            .fold(Position::default(), |known, entry| Position {
                path: known.path.or(entry.declared.path),
                line: known.line.or(entry.declared.line),
                column: known.column.or(entry.declared.column),
            })
    }

    /// The entry's type and what that is built from, as far as the first type with a name.
    pub fn type_chain(&self, index: usize) -> impl Iterator<Item = &Entry<'a>> {
        let first = self.origin_chain(index).find_map(|entry| entry.of_type);
        let next = |&index: &usize| {
            self.list[index]
                .of_type
                .filter(|_| self.list[index].name.is_empty())
        };
        std::iter::successors(first, next)
            .take(LONGEST_CHAIN)
            .map(|index| &self.list[index])
    }

    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let end = self.list[index].end;
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(index + 1), move |&child| {
            within(self.list[child].end)
        })
    }
}

impl<'a> Entry<'a> {
    /// Leaves offsets in `origin` and `of_type`, for the caller to turn into indices.
    fn read(
        die: &DebuggingInformationEntry<Slice<'a>>,
        dwarf: &Dwarf<'a>,
        unit: &Unit<'a>,
        files: &'a [SourceFile],
    ) -> Result<Self, Error> {
        let mut entry = Self {
            offset: die.offset().0,
            tag: die.tag(),
            parent: None,
            end: 0,
            name: &[],
            linkage_name: &[],
            is_declaration: false,
            origin: None,
            is_origin: false,
            of_type: None,
            declared: Position::default(),
            called: Position::default(),
            defines: None,
        };
        for attribute in die.attrs() {
            let string = || {
                dwarf
                    .attr_string(unit, attribute.value())
                    .map(|found| found.slice())
            };
            let number = || attribute.udata_value();
            let path = || Some(files.get(number()? as usize)?.path.as_slice());
            let reference = || match attribute.raw_value() {
                AttributeValue::UnitRef(offset) => Some(offset.0),
                AttributeValue::DebugInfoRef(offset) => Some(offset.0),
                _ => None,
            };
            match attribute.name() {
                gimli::DW_AT_name => entry.name = string()?,
                gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    entry.linkage_name = string()?;
                }
                gimli::DW_AT_declaration => entry.is_declaration = true,
                gimli::DW_AT_specification | gimli::DW_AT_abstract_origin | gimli::DW_AT_import => {
                    entry.origin = reference();
                }
                gimli::DW_AT_type => entry.of_type = reference(),
                gimli::DW_AT_decl_file => entry.declared.path = path(),
                gimli::DW_AT_decl_line => entry.declared.line = number(),
                gimli::DW_AT_decl_column => entry.declared.column = number(),
                gimli::DW_AT_call_file => entry.called.path = path(),
                gimli::DW_AT_call_line => entry.called.line = number(),
                gimli::DW_AT_call_column => entry.called.column = number(),
                _ => {}
            }
        }
        Ok(entry)
    }
}

/// Where a function's code starts, or where a variable with static storage is.
fn defined_address<'a>(
    die: &DebuggingInformationEntry<Slice<'a>>,
    dwarf: &Dwarf<'a>,
    unit: &Unit<'a>,
) -> Result<Option<u64>, Error> {
    if die.tag() == gimli::DW_TAG_subprogram {
        return Ok(dwarf
            .die_ranges(unit, die)?
            .next()?
            .map(|range| range.begin));
    }
    let location = die.attr_value_raw(gimli::DW_AT_location);
    let (gimli::DW_TAG_variable, Some(AttributeValue::Exprloc(location))) = (die.tag(), location)
    else {
        return Ok(None);
    };
    let mut operations = location.operations(unit.encoding());
    Ok(match (operations.next(), operations.next()) {
        (Ok(Some(gimli::Operation::Address { address })), Ok(None)) => Some(address),
        (Ok(Some(gimli::Operation::AddressIndex { index })), Ok(None)) => {
            Some(dwarf.address(unit, index)?)
        }
        _ => None,
    })
}

impl fmt::Display for Position<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", text(self.path.unwrap_or(b"?")))?;
        let mut numbers = [self.line, self.column].into_iter().flatten();
        numbers.try_for_each(|number| write!(out, ":{number}"))
    }
}
