//! Compares a patched object with the plain compiler's, function by function.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::inspected::{Object, symbol_name};
use super::operations::{Operation, drop_counting, operations};
use super::pairing::without_digits;
use super::{Difference, only_in};
use crate::atoms::atom::{AtomId, Kind, Target};
use crate::atoms::code::Code;
use crate::atoms::graph::Graph;
use crate::elf::Symbol;
use crate::error::text;
use crate::section_name;

struct Comparison<'a> {
    objects: [Object<'a>; 2],
    is_by_clang: bool,
    pending: Vec<[AtomId; 2]>,
}

pub fn compare<'a>(plain: &'a Graph<'a>, candidate: &'a Graph<'a>) -> Result<(), Difference> {
    let mut comparison = Comparison {
        objects: [Object::new(plain)?, Object::new(candidate)?],
        is_by_clang: (plain.elf.sections.iter())
            .any(|it| it.name == b".comment" && text(it.data).contains("clang")),
        pending: Vec::new(),
    };
    comparison.pair_symbols()?;
    comparison.pair_lists()?;
    while let Some(pair) = comparison.pending.pop() {
        let checked = match plain.atoms[pair[0]].kind {
            Kind::Function => comparison.check_function(pair),
            _ => comparison.check_data(pair),
        };
        checked
            .map_err(|Difference(how)| Difference(format!("{} {how}", plain.describe(pair[0]))))?;
    }
    Ok(())
}

fn differs<T>(how: impl Into<String>) -> Result<T, Difference> {
    Err(Difference(how.into()))
}

impl<'a> Comparison<'a> {
    /// A COMDAT definition or an import may be in only one object, if only a clean-up needs it or
    /// nothing does. Otherwise the reference to it shows as a difference.
    fn pair_symbols(&mut self) -> Result<(), Difference> {
        let tables = [0, 1].map(|side| self.objects[side].linked_symbols());
        for (side, table) in tables.iter().enumerate() {
            let names = &self.objects[side].names;
            let is_alone =
                |name: &[u8]| tables[1 - side].get(name).is_none_or(|it| !it.is_defined());
            let is_required = |name| names.find(name).is_none_or(|id| names.is_exported(id));
            let defined = table.values().filter(|it| it.is_defined());
            if let Some(name) = defined
                .map(|it| it.name)
                .find(|&it| is_alone(it) && is_required(it))
            {
                return Err(only_in(side == 0, format!("symbol {}", text(name))));
            }
        }
        for (name, our) in &tables[0] {
            let Some(their) = tables[1].get(name) else {
                continue;
            };
            let kind = |it: &Symbol| (it.is_defined(), it.raw.st_bind(), it.raw.st_other);
            if kind(our) != kind(their) {
                return differs(format!(
                    "symbol {} differs in binding or visibility",
                    text(name)
                ));
            }
            if let [Some(our), Some(their)] = [0, 1].map(|side| self.objects[side].names.find(name))
            {
                self.pair([our, their])?;
            }
        }
        Ok(())
    }

    /// Lists of initialisers and sections that the user has named, in their order.
    fn pair_lists(&mut self) -> Result<(), Difference> {
        let [ours, theirs] = [0, 1].map(|side| {
            let graph = self.objects[side].graph;
            let is_list = |&id: &AtomId| {
                let section = graph.section_of(id);
                graph.atoms[id].kind == Kind::Section
                    && section.size > 0
                    && section.has(object::elf::SHF_ALLOC)
                    && section.name != b".note.gnu.property"
                    && !section_name::registers_redzones(section.name)
            };
            let lists = (0..graph.atoms.len()).filter(is_list);
            let mut lists: Vec<_> = lists.map(|id| (graph.section_of(id).name, id)).collect();
            lists.sort_by_key(|it| it.0);
            lists
        });
        if !ours.iter().map(|it| it.0).eq(theirs.iter().map(|it| it.0)) {
            return differs("the objects have other lists of initialisers, or other sections");
        }
        (ours.iter().zip(&theirs)).try_for_each(|(our, their)| self.pair([our.1, their.1]))
    }

    fn pair(&mut self, pair: [AtomId; 2]) -> Result<(), Difference> {
        let known = [0, 1].map(|side| self.objects[side].partners[pair[side]]);
        if known == [Some(pair[1]), Some(pair[0])] {
            return Ok(());
        }
        let [our, their] = [0, 1].map(|side| self.objects[side].graph.describe(pair[side]));
        let kinds = [0, 1].map(|side| self.objects[side].graph.atoms[pair[side]].kind);
        if known != [None, None] || kinds[0] != kinds[1] {
            return differs(format!("has {our}, but the candidate has {their}"));
        }
        self.objects[0].partners[pair[0]] = Some(pair[1]);
        self.objects[1].partners[pair[1]] = Some(pair[0]);
        self.pending.push(pair);
        Ok(())
    }

    /// `from` are the atoms that hold the references.
    fn pair_targets(
        &mut self,
        from: [AtomId; 2],
        targets: [(Target<'a>, i64); 2],
    ) -> Result<(), Difference> {
        let [our, their] = [0, 1].map(|side| self.objects[side].names.resolve(targets[side].0));
        // The end of an array is also the start of whatever follows it.
        let ends = [(0, our), (1, their)]
            .map(|(side, id)| self.objects[side].variable_ending_at(id?, targets[side].1));
        let name = |side: usize, id: Option<AtomId>| {
            id.map(|id| without_digits(self.objects[side].graph.atoms[id].name))
        };
        let is_same_start =
            name(0, our) == name(1, their) && name(0, our).is_some_and(|it| !it.is_empty());
        if let [Some(our), Some(their)] = ends
            && name(0, Some(our)) == name(1, Some(their))
            && !is_same_start
        {
            return self.pair([our, their]);
        }
        let is_same_offset = targets[0].1 == targets[1].1;
        match our.zip(their).map(<[AtomId; 2]>::from) {
            Some(pair) if !self.objects[0].names.is_named(pair[0]) => {
                self.check_constant(from, pair, targets.map(|it| it.1))
            }
            // The labels of a function may move.
            Some(pair)
                if is_same_offset
                    || self.objects[0].graph.atoms[pair[0]].kind == Kind::Function =>
            {
                self.pair(pair)
            }
            None if is_same_offset
                && our == their
                && symbol_name(targets[0].0) == symbol_name(targets[1].0) =>
            {
                Ok(())
            }
            _ => {
                let [our, their] = [(0, our), (1, their)].map(|(side, id)| match id {
                    Some(id) => self.objects[side].graph.describe(id),
                    None => text(symbol_name(targets[side].0)).into_owned(),
                });
                differs(format!(
                    "refers to {our}{:+}, but the candidate to {their}{:+}",
                    targets[0].1, targets[1].1
                ))
            }
        }
    }

    /// Data without a name has no sure end, so it is compared as far as both objects have it.
    fn check_constant(
        &mut self,
        from: [AtomId; 2],
        pair: [AtomId; 2],
        offsets: [i64; 2],
    ) -> Result<(), Difference> {
        let atoms = [0, 1].map(|side| &self.objects[side].graph.atoms[pair[side]]);
        let bytes = [0, 1].map(|side| {
            atoms[side]
                .bytes
                .get(offsets[side].max(0) as usize..)
                .unwrap_or_default()
        });
        let with_terminator = |it: &[u8]| {
            it.iter()
                .rposition(|&byte| byte != 0)
                .map_or(1, |last| last + 2)
                .min(it.len())
        };
        // What follows a string may be another that nothing refers to.
        let string_end = bytes[0]
            .iter()
            .position(|it| !it.is_ascii_graphic() && !it.is_ascii_whitespace());
        let string_length = string_end
            .filter(|&at| at > 0 && bytes[0][at] == 0)
            .map_or(usize::MAX, |at| at + 1);
        let length = with_terminator(bytes[0])
            .min(with_terminator(bytes[1]))
            .min(string_length);
        if bytes[0][..length] != bytes[1][..length] {
            return differs("uses another constant");
        }
        for (our, their) in atoms[0]
            .references
            .iter()
            .zip(&atoms[1].references)
            .filter(|_| from != pair)
        {
            self.pair_targets(pair, [our, their].map(|it| (it.target, it.addend)))?;
        }
        Ok(())
    }

    fn check_data(&mut self, pair: [AtomId; 2]) -> Result<(), Difference> {
        let graphs = [0, 1].map(|side| self.objects[side].graph);
        let [our, their] = [0, 1].map(|side| &graphs[side].atoms[pair[side]]);
        let families =
            [0, 1].map(|side| section_name::family(graphs[side].section_of(pair[side]).name));
        if (our.size(), &our.bytes, families[0]) != (their.size(), &their.bytes, families[1])
            || !(our.references.iter().map(|it| it.offset))
                .eq(their.references.iter().map(|it| it.offset))
        {
            return differs("has another value");
        }
        for (our, their) in our.references.iter().zip(&their.references) {
            self.pair_targets(pair, [our, their].map(|it| (it.target, it.addend)))?;
        }
        Ok(())
    }

    fn check_function(&mut self, pair: [AtomId; 2]) -> Result<(), Difference> {
        let graphs = [0, 1].map(|side| self.objects[side].graph);
        let code = [Code::of(graphs[0], pair[0])?, Code::of(graphs[1], pair[1])?];
        let [mut ours, mut theirs] =
            [0, 1].map(|side| operations(graphs[side], pair[side], &code[side]));
        let landing_pads = |code: &Code, all: &[Operation]| {
            let calls = all.iter().filter(|it| it.step.is_call());
            calls
                .map(|it| {
                    code.site_of(it.step)
                        .is_some_and(|site| site.landing_pad.is_some())
                })
                .collect::<Vec<_>>()
        };
        // Clang selects the instructions before a call in another way if the call has a clean-up.
        if self.is_by_clang && landing_pads(&code[0], &ours) != landing_pads(&code[1], &theirs) {
            // That includes whether it copies and fills memory by a call, and whether a virtual call
            // loads its own target.
            let is_memory =
                |it: (Target, i64)| matches!(symbol_name(it.0), b"memset" | b"memcpy" | b"memmove");
            for all in [&mut ours, &mut theirs] {
                all.retain(|it| it.step.is_call() && !it.target.is_some_and(is_memory));
                all.iter_mut().for_each(|it| it.shape.forget_field());
            }
        }
        // GCC counts the elements of an array as it constructs them, only if it has to clean up.
        if !self.is_by_clang && ours.len() != theirs.len() {
            let clean_ups = |side: usize, all| self.clean_ups(side, pair[side], &code[side], all);
            match clean_ups(0, &ours).cmp(&clean_ups(1, &theirs)) {
                Ordering::Less => drop_counting(&mut theirs, &ours),
                Ordering::Greater => drop_counting(&mut ours, &theirs),
                Ordering::Equal => {}
            }
        }
        for (our, their) in ours.iter().zip(&theirs) {
            let at = graphs[0].atoms[pair[0]].distance_to(our.step.instruction.ip());
            let located = |Difference(how)| Difference(format!("at {at:#x} {how}"));
            self.check_operation(pair, &code, [our, their])
                .map_err(located)?;
        }
        match ours.len() == theirs.len() {
            true => Ok(()),
            false => differs("has another number of operations"),
        }
    }

    /// How many calls are made, over all the ways in which an exception can leave a function.
    fn clean_ups(
        &self,
        side: usize,
        id: AtomId,
        code: &Code<'a>,
        all: &[Operation<'a, '_>],
    ) -> usize {
        let calls = all.iter().filter(|it| it.step.is_call());
        let lists = calls.filter_map(|call| self.objects[side].clean_ups(id, code, call));
        lists.map(|it| it.len()).sum()
    }

    fn check_operation(
        &mut self,
        pair: [AtomId; 2],
        code: &[Code<'a>; 2],
        both: [&Operation<'a, '_>; 2],
    ) -> Result<(), Difference> {
        let [our, their] = both;
        if our.shape != their.shape || our.target.is_some() != their.target.is_some() {
            return differs(format!(
                "has {:?}, but the candidate {:?}",
                our.shape, their.shape
            ));
        }
        if let Some(targets) = our.target.zip(their.target) {
            self.pair_targets(pair, targets.into())?;
        }
        if !our.step.is_call() {
            return Ok(());
        }
        let [plain, candidate] = &self.objects;
        let lines = [0, 1]
            .map(|side| self.objects[side].line_at(pair[side], both[side].step.instruction.ip()));
        if lines[0] != lines[1] && !crate::patch::is_numbered(plain.graph.atoms[pair[0]].name) {
            let [our, their] =
                lines.map(|it| it.map(|(file, line)| format!("{}:{line}", text(file))));
            return differs(format!(
                "is on line {our:?}, but in the candidate on {their:?}"
            ));
        }
        // Where the plain compiler has no clean-up, it has shown that none is needed.
        let wanted = plain.clean_ups(pair[0], &code[0], our);
        let found = candidate.clean_ups(pair[1], &code[1], their);
        let is_in_run = code[0]
            .site_of(our.step)
            .is_some_and(|site| site.range.end != our.step.instruction.next_ip());
        let is_needed = || our.target.map_or(Ok(true), |it| plain.can_throw(it.0));
        let may_throw = wanted.as_ref().is_some_and(|it| !it.is_empty()) && !is_in_run;
        match may_throw && wanted != found && is_needed()? {
            true => {
                let list = |names: Option<BTreeSet<Vec<u8>>>| {
                    text(&Vec::from_iter(names.unwrap_or_default()).join(&b' ')).into_owned()
                };
                differs(format!(
                    "cleans up with [{}], but the candidate with [{}]",
                    list(wanted),
                    list(found)
                ))
            }
            false => Ok(()),
        }
    }
}
