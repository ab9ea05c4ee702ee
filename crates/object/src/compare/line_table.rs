//! Compares line tables function by function.

use std::fmt;

use super::Difference;
use super::pairing::Pair;
use crate::Error;
use crate::atoms::atom::AtomId;
use crate::atoms::graph::Graph;
use crate::dwarf::{self, SourceFile, Unit};
use crate::error::text;

pub struct LineTable<'a> {
    graph: &'a Graph<'a>,
    /// By atom.
    rows: Vec<Vec<Row<'a>>>,
}

/// Discriminators are left out: they only number the blocks of a line.
#[derive(PartialEq)]
struct Row<'a> {
    offset: i64,
    path: &'a [u8],
    line: u64,
    column: u64,
    flags: [bool; 4],
}

const FLAG_NAMES: [&str; 4] = ["is_stmt", "basic_block", "prologue_end", "epilogue_begin"];

impl<'a> LineTable<'a> {
    pub fn decode(
        graph: &'a Graph<'a>,
        unit: &Unit,
        files: &'a [SourceFile],
    ) -> Result<Self, Error> {
        let mut rows: Vec<Vec<Row>> = graph.atoms.iter().map(|_| Vec::new()).collect();
        let mut program = unit.line_program.clone().map(|program| program.rows());
        while let Some(program) = &mut program
            && let Some((_, row)) = program.next_row()?
        {
            let (section, offset) = dwarf::section_and_offset(row.address());
            let id = graph
                .locate(section, offset)
                .ok_or_else(|| Error::malformed("line table row outside the code"))?;
            let atom = &graph.atoms[id];
            if row.end_sequence() || !atom.range.contains(&offset) {
                continue;
            }
            let file = files.get(row.file_index() as usize);
            rows[id].push(Row {
                offset: atom.offset_of(offset),
                path: &file
                    .ok_or_else(|| Error::malformed("row in a missing file"))?
                    .path,
                line: row.line().map_or(0, u64::from),
                column: match row.column() {
                    gimli::ColumnType::LeftEdge => 0,
                    gimli::ColumnType::Column(column) => column.get(),
                },
                flags: [
                    row.is_stmt(),
                    row.basic_block(),
                    row.prologue_end(),
                    row.epilogue_begin(),
                ],
            });
        }
        Ok(Self { graph, rows })
    }

    /// GCC can end a function with rows that cover no code. Where no padding follows, they land
    /// on the next function, which then has more rows at its start than `other` has.
    fn own_rows(&self, id: AtomId, other: &[Row]) -> &[Row<'a>] {
        let atom = &self.graph.atoms[id];
        let touches_previous = self.graph.atoms[..id].last().is_some_and(|previous| {
            previous.section == atom.section && previous.range.end == atom.range.start
        });
        let at_start = |rows: &[Row]| rows.iter().take_while(|row| row.offset == 0).count();
        let extra = at_start(&self.rows[id]).saturating_sub(at_start(other));
        &self.rows[id][if touches_previous { extra } else { 0 }..]
    }
}

pub fn compare(plain: &LineTable, candidate: &LineTable, pairs: &[Pair]) -> Result<(), Difference> {
    for &(our, their) in pairs {
        let ours = plain.own_rows(our, &candidate.rows[their]);
        let theirs = candidate.own_rows(their, &plain.rows[our]);
        if ours != theirs {
            let same = ours
                .iter()
                .zip(theirs)
                .take_while(|(our, their)| our == their)
                .count();
            let show = |rows: &[Row]| {
                rows.get(same)
                    .map_or("no further row".into(), Row::to_string)
            };
            return Err(Difference(format!(
                "the line table of {} has {} in the plain object and {} in the candidate",
                plain.graph.describe(our),
                show(ours),
                show(theirs),
            )));
        }
    }
    Ok(())
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{}:{}:{} at {:#x}",
            text(self.path),
            self.line,
            self.column,
            self.offset
        )?;
        let mut set = FLAG_NAMES.iter().zip(self.flags).filter(|(_, set)| *set);
        set.try_for_each(|(name, _)| write!(out, " {name}"))
    }
}
