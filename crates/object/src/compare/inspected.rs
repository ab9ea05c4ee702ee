//! One of the two objects that are compared by function: its lines, and what its exceptions do.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::operations::Operation;
use super::pairing::without_digits;
use crate::Error;
use crate::atoms::atom::{AtomId, Kind, Target};
use crate::atoms::code::{Code, Step};
use crate::atoms::graph::Graph;
use crate::atoms::names::Names;
use crate::dwarf::{self, DebugSections};
use crate::elf::Symbol;
use crate::error::text;

pub struct Object<'a> {
    pub graph: &'a Graph<'a>,
    pub names: Names<'a>,
    /// By atom, its counterpart in the other object.
    pub partners: Vec<Option<AtomId>>,
    /// The file and line of the code from each address on.
    lines: BTreeMap<u64, (Vec<u8>, u64)>,
}

impl<'a> Object<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Result<Self, Error> {
        let sections = DebugSections::load(graph.elf)?;
        let dwarf = sections.dwarf();
        let (mut lines, mut headers) = (BTreeMap::new(), dwarf.units());
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let files = dwarf::source_files(&dwarf, &unit)?;
            let Some(mut rows) = unit.line_program.map(|program| program.rows()) else {
                continue;
            };
            while let Some((_, row)) = rows.next_row()? {
                let file = files
                    .get(row.file_index() as usize)
                    .filter(|_| !row.end_sequence());
                let line = row.line().map_or(0, u64::from);
                lines.extend(file.map(|file| (row.address(), (file.path.clone(), line))));
            }
        }
        Ok(Self {
            graph,
            names: Names::of(graph),
            partners: vec![None; graph.atoms.len()],
            lines,
        })
    }

    pub fn linked_symbols(&self) -> BTreeMap<&'a [u8], &'a Symbol<'a>> {
        let linked = self.graph.elf.symbols.iter().filter(|it| !it.is_local());
        linked.map(|symbol| (symbol.name, symbol)).collect()
    }

    pub fn variable_ending_at(&self, id: AtomId, offset: i64) -> Option<AtomId> {
        let atoms = &self.graph.atoms;
        let end = atoms[id].range.start.wrapping_add_signed(offset);
        let ends_there = |&it: &AtomId| {
            atoms[it].kind == Kind::Variable
                && (atoms[it].section, atoms[it].range.end) == (atoms[id].section, end)
        };
        (id.saturating_sub(1)..=id).find(ends_there)
    }

    pub fn line_at(&self, function: AtomId, offset: u64) -> Option<&(Vec<u8>, u64)> {
        let atom = &self.graph.atoms[function];
        let address = |offset| dwarf::address(atom.section, offset);
        let mut rows = self
            .lines
            .range(address(atom.range.start)..=address(offset));
        rows.next_back().map(|row| row.1)
    }

    /// The functions that run while an exception leaves this call. `None` if it ends the program.
    pub fn clean_ups(
        &self,
        id: AtomId,
        code: &Code,
        call: &Operation,
    ) -> Option<BTreeSet<Vec<u8>>> {
        let pad = match code.call_sites {
            Some(_) => code.site_of(call.step)?.landing_pad,
            None => None,
        };
        let reached = pad
            .map(|pad| code.reachable_from(id, pad))
            .unwrap_or_default();
        let steps = code.steps.iter().zip(reached);
        let calls =
            steps.filter(|(step, is_reached)| *is_reached && !step.is_normal && step.is_call());
        let name = |target| match self.names.resolve(target) {
            Some(id) => self
                .names
                .symbols(id)
                .map(|it| it.name)
                .min()
                .unwrap_or_default(),
            None => symbol_name(target),
        };
        let names = calls.filter_map(|(step, _)| Some(name(step.reference?.target)));
        Some(names.map(without_digits).collect())
    }

    /// Whether an exception can be seen to leave the function. One that the object does not define
    /// counts if it is called directly, and beyond that if it is known to throw.
    pub fn can_throw(&self, function: Target) -> Result<bool, Error> {
        let Some(first) = self.names.resolve(function) else {
            return Ok(true);
        };
        let (mut pending, mut seen) = (vec![first], FxHashSet::from_iter([first]));
        while let Some(id) = pending.pop() {
            let code = Code::of(self.graph, id)?;
            // Past a landing pad, the exception goes on only through `_Unwind_Resume`.
            let passes = |call: &&Step| {
                code.call_sites.is_none()
                    || code
                        .site_of(call)
                        .is_some_and(|it| it.landing_pad.is_none())
            };
            let calls = code
                .steps
                .iter()
                .filter(|it| it.leaves_for_another(id))
                .filter(passes);
            for target in calls.filter_map(|call| Some(call.reference?.target)) {
                let throwers = ["_Unwind_Resume", "throw", "_Znwm", "_Znam"];
                match self.names.resolve(target) {
                    Some(next) => pending.extend(seen.insert(next).then_some(next)),
                    None if throwers
                        .iter()
                        .any(|it| text(symbol_name(target)).contains(it)) =>
                    {
                        return Ok(true);
                    }
                    None => {}
                }
            }
        }
        Ok(false)
    }
}

pub fn symbol_name(target: Target<'_>) -> &[u8] {
    match target {
        Target::Symbol(name) => name,
        Target::Atom(_) => &[],
    }
}
