//! The instructions of an x86-64 function: what each refers to, whether it runs without an
//! exception, and what an exception does at each call.

use std::ops::Range;

use gimli::{LittleEndian, Reader};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use object::elf;

use super::atom::{AtomId, Kind, Reference, Target, Via};
use super::graph::Graph;
use crate::Error;
use crate::dwarf::Slice;

pub struct Code<'a> {
    pub steps: Vec<Step<'a>>,
    /// `None` without an exception table. Exceptions then pass through the function.
    pub call_sites: Option<Vec<CallSite>>,
    /// Where its `switch` statements can jump to.
    cases: Vec<u64>,
}

pub struct Step<'a> {
    /// Its address is its offset in the section.
    pub instruction: Instruction,
    pub reference: Option<&'a Reference<'a>>,
    /// It can run without an exception.
    pub is_normal: bool,
}

/// An entry of an exception table. Offsets are in the section.
pub struct CallSite {
    pub range: Range<u64>,
    pub landing_pad: Option<u64>,
}

impl Step<'_> {
    pub fn is_call(&self) -> bool {
        self.instruction.mnemonic() == Mnemonic::Call
    }

    /// Also a jump to another function, as in a thunk.
    pub fn leaves_for_another(&self, own: AtomId) -> bool {
        let is_elsewhere = |it: &Reference| !matches!(it.target, Target::Atom(id) if id == own);
        self.is_call()
            || self.instruction.op0_kind() == OpKind::NearBranch64
                && self.reference.is_some_and(is_elsewhere)
    }
}

impl<'a> Code<'a> {
    pub fn of(graph: &'a Graph<'a>, id: AtomId) -> Result<Self, Error> {
        let atom = &graph.atoms[id];
        let range = atom.range.start as usize..atom.range.end as usize;
        let bytes = graph.section_of(id).data.get(range).unwrap_or_default();
        let decoder = Decoder::with_ip(64, bytes, atom.range.start, DecoderOptions::NONE);
        let step = |instruction: Instruction| {
            let span = atom.offset_of(instruction.ip())..atom.offset_of(instruction.next_ip());
            let first = atom.references.partition_point(|it| it.offset < span.start);
            let inside = atom.references[first..].iter();
            let mut inside = inside.take_while(|it| it.offset < span.end);
            Step {
                instruction,
                reference: inside.find(|it| it.via != Via::Unwind),
                is_normal: false,
            }
        };
        let mut code = Self {
            steps: decoder.into_iter().map(step).collect(),
            call_sites: call_sites(graph, id)?,
            cases: cases(graph, id),
        };
        let reached = code.reachable_from(id, atom.range.start);
        for (step, is_reached) in code.steps.iter_mut().zip(reached) {
            step.is_normal = is_reached;
        }
        Ok(code)
    }

    pub fn site_of(&self, call: &Step) -> Option<&CallSite> {
        let (sites, at) = (self.call_sites.as_ref()?, call.instruction.ip());
        let found = sites.get(sites.partition_point(|site| site.range.end <= at));
        found.filter(|site| site.range.contains(&at))
    }

    /// For each step, whether control gets there from `start` without a further exception.
    pub fn reachable_from(&self, own: AtomId, start: u64) -> Vec<bool> {
        let sites = self.call_sites.iter().flatten();
        let mut pads: Vec<u64> = sites.filter_map(|site| site.landing_pad).collect();
        pads.sort_unstable();
        let mut reached = vec![false; self.steps.len()];
        let mut pending = vec![start];
        while let Some(address) = pending.pop() {
            let found = (self.steps).binary_search_by_key(&address, |it| it.instruction.ip());
            let Some(at) = found.ok().filter(|&at| !reached[at]) else {
                continue;
            };
            reached[at] = true;
            let step = &self.steps[at];
            let (instruction, mnemonic) = (&step.instruction, step.instruction.mnemonic());
            if instruction.op0_kind() == OpKind::NearBranch64 {
                pending
                    .extend((!step.leaves_for_another(own)).then(|| instruction.near_branch64()));
            } else if mnemonic == Mnemonic::Jmp {
                pending.extend(&self.cases);
            }
            // A landing pad may follow a call that never returns.
            let next = instruction.next_ip();
            if !matches!(mnemonic, Mnemonic::Jmp | Mnemonic::Ret | Mnemonic::Ud2)
                && pads.binary_search(&next).is_err()
            {
                pending.push(next);
            }
        }
        reached
    }
}

fn atoms_used_by<'a>(graph: &'a Graph, id: AtomId) -> impl Iterator<Item = AtomId> + 'a {
    let references = graph.atoms[id].references.iter();
    references.filter_map(|it| match it.target {
        Target::Atom(target) => Some(target),
        Target::Symbol(_) => None,
    })
}

fn cases(graph: &Graph, function: AtomId) -> Vec<u64> {
    let is_data = |&id: &AtomId| matches!(graph.atoms[id].kind, Kind::Unnamed | Kind::Variable);
    let tables = atoms_used_by(graph, function).filter(is_data);
    let entries = tables.flat_map(|table| &graph.atoms[table].references);
    let start = graph.atoms[function].range.start;
    entries
        .filter(|entry| matches!(entry.target, Target::Atom(id) if id == function))
        .map(|entry| match entry.via {
            // These entries count from the start of their table.
            Via::Relocation(elf::R_X86_64_PC32) => entry.addend.wrapping_sub(entry.offset),
            _ => entry.addend,
        })
        .map(|offset| start.wrapping_add_signed(offset))
        .collect()
}

fn call_sites(graph: &Graph, function: AtomId) -> Result<Option<Vec<CallSite>>, Error> {
    let records = atoms_used_by(graph, function).filter(|&id| graph.atoms[id].kind == Kind::Unwind);
    let mut used = records.flat_map(|record| atoms_used_by(graph, record));
    let Some(table) =
        used.find(|&id| !matches!(graph.atoms[id].kind, Kind::Unwind | Kind::Function))
    else {
        return Ok(None);
    };
    let bytes = (graph.section_of(table).data).get(graph.atoms[table].range.start as usize..);
    let mut input = Slice::new(bytes.unwrap_or_default(), LittleEndian);
    let has_own_base = input.read_u8()? != gimli::DW_EH_PE_omit.0;
    if input.read_u8()? != gimli::DW_EH_PE_omit.0 {
        input.skip_leb128()?;
    }
    let encoding = gimli::DwEhPe(input.read_u8()?);
    if has_own_base || ![gimli::DW_EH_PE_uleb128, gimli::DW_EH_PE_udata4].contains(&encoding) {
        return Err(Error::unsupported("the encoding of an exception table"));
    }
    let length = input.read_uleb128()?;
    let mut input = input.split(length as usize)?;
    let base = graph.atoms[function].range.start;
    let mut sites = Vec::new();
    while !input.is_empty() {
        let mut field = || match encoding {
            gimli::DW_EH_PE_udata4 => input.read_u32().map(u64::from),
            _ => input.read_uleb128(),
        };
        let (start, length, pad) = (base.wrapping_add(field()?), field()?, field()?);
        input.skip_leb128()?;
        sites.push(CallSite {
            range: start..start.wrapping_add(length),
            landing_pad: (pad != 0).then(|| base.wrapping_add(pad)),
        });
    }
    Ok(Some(sites))
}
