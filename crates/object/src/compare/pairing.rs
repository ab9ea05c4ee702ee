//! Pairs the atoms of two objects, outwards from what the linker can see.

use std::collections::BTreeMap;

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashSet;

use super::{Difference, only_in};
use crate::atoms::atom::{Atom, AtomId, Kind, Reference, Target};
use crate::atoms::graph::Graph;
use crate::elf::Symbol;
use crate::error::text;
use crate::section_name;

/// An atom of the plain object, and its counterpart in the candidate.
pub type Pair = (AtomId, AtomId);

pub fn pair<'a>(plain: &'a Graph<'a>, candidate: &'a Graph<'a>) -> Result<Vec<Pair>, Difference> {
    let mut pairing = Pairing {
        plain,
        candidate,
        plain_paired: vec![false; plain.atoms.len()],
        candidate_paired: vec![false; candidate.atoms.len()],
        known: FxHashSet::default(),
        pairs: Vec::new(),
        checked: 0,
    };
    pairing.pair_symbols()?;
    pairing.pair_whole_sections()?;
    pairing.pair_unreferenced_functions()?;
    pairing.pair_data_that_may_be_used()?;
    pairing.check_alignment()?;
    Ok(pairing.pairs)
}

struct Pairing<'a> {
    plain: &'a Graph<'a>,
    candidate: &'a Graph<'a>,
    plain_paired: Vec<bool>,
    candidate_paired: Vec<bool>,
    known: FxHashSet<Pair>,
    pairs: Vec<Pair>,
    /// How many of `pairs` have been compared.
    checked: usize,
}

impl<'a> Pairing<'a> {
    fn pair_symbols(&mut self) -> Result<(), Difference> {
        let (ours, theirs) = (linked_symbols(self.plain), linked_symbols(self.candidate));
        if let Some(name) = theirs.keys().find(|name| !ours.contains_key(*name)) {
            return Err(only_in(false, format!("symbol {}", text(name))));
        }
        for (&name, our) in &ours {
            let differs = |what| Difference(format!("symbol {} differs in {what}", text(name)));
            let Some(their) = theirs.get(name) else {
                return Err(only_in(true, format!("symbol {}", text(name))));
            };
            let significant = |graph: &Graph| graph.address_significant.contains(name);
            if our.raw.st_info != their.raw.st_info {
                return Err(differs("binding or type"));
            } else if our.raw.st_other != their.raw.st_other {
                return Err(differs("visibility"));
            } else if size(self.plain, our) != size(self.candidate, their) {
                return Err(differs("size"));
            } else if significant(self.plain) != significant(self.candidate) {
                return Err(differs("whether its address is taken"));
            }
            let absolute = |symbol: &Symbol| (symbol.raw.st_shndx.get(LE), symbol.value);
            let same_place = match (place(self.plain, our), place(self.candidate, their)) {
                (Some(our), Some(their)) => our.1 == their.1 && self.propose((our.0, their.0)),
                (None, None) => absolute(our) == absolute(their),
                _ => false,
            };
            if !same_place {
                return Err(differs("where it is defined"));
            }
        }
        self.follow_references()
    }

    /// Initialiser lists, notes, custom sections and code that could not be cut, by section name.
    fn pair_whole_sections(&mut self) -> Result<(), Difference> {
        let key = |graph: &'a Graph<'a>, id: AtomId| {
            let (atom, section) = (&graph.atoms[id], graph.section_of(id));
            let matters = !section.is_ordinary() || section.size > 0;
            let group = graph.group_of[atom.section];
            (atom.kind == Kind::Section && matters).then_some((section.name, group))
        };
        self.pair_by_key(key)?;
        self.require_all_paired(|graph, id| key(graph, id).is_some())
    }

    fn pair_unreferenced_functions(&mut self) -> Result<(), Difference> {
        let function = |graph: &'a Graph<'a>, id: AtomId| {
            Some(&graph.atoms[id]).filter(|atom| atom.kind == Kind::Function)
        };
        // Bytes are part of the key because a renumbered name may now be another function's.
        self.pair_by_key(|graph, id| {
            function(graph, id).map(|atom| (without_digits(atom.name), &atom.bytes))
        })?;
        self.pair_by_key(|graph, id| function(graph, id).map(|atom| atom.name))?;
        self.require_all_paired(|graph, id| function(graph, id).is_some())
    }

    fn pair_data_that_may_be_used(&mut self) -> Result<(), Difference> {
        self.pair_by_key(|graph, id| {
            let atom = &graph.atoms[id];
            let is_padding = atom.kind == Kind::Unnamed && without_padding(atom).is_empty();
            (atom.maybe_used && atom.kind != Kind::Literal && !is_padding)
                .then(|| (graph.section_of(id).name, atom.name))
        })
    }

    /// Pairs the atoms that are still single and have the same key, in order.
    fn pair_by_key<K: Ord>(
        &mut self,
        key: impl Fn(&'a Graph<'a>, AtomId) -> Option<K>,
    ) -> Result<(), Difference> {
        let mut groups: BTreeMap<K, [Vec<AtomId>; 2]> = BTreeMap::new();
        for (side, (graph, paired)) in self.sides().into_iter().enumerate() {
            for id in (0..paired.len()).filter(|&id| !paired[id]) {
                if let Some(key) = key(graph, id) {
                    groups.entry(key).or_default()[side].push(id);
                }
            }
        }
        for [ours, theirs] in groups.into_values() {
            let mut theirs = theirs.into_iter();
            for our in ours {
                if !self.plain_paired[our]
                    && let Some(their) = theirs.find(|&id| !self.candidate_paired[id])
                {
                    self.propose((our, their));
                    self.follow_references()?;
                }
            }
        }
        Ok(())
    }

    fn require_all_paired(
        &self,
        required: impl Fn(&'a Graph<'a>, AtomId) -> bool,
    ) -> Result<(), Difference> {
        for (side, (graph, paired)) in self.sides().into_iter().enumerate() {
            if let Some(id) = (0..paired.len()).find(|&id| !paired[id] && required(graph, id)) {
                return Err(only_in(side == 0, graph.describe(id)));
            }
        }
        Ok(())
    }

    fn sides(&self) -> [(&'a Graph<'a>, &[bool]); 2] {
        [
            (self.plain, &self.plain_paired),
            (self.candidate, &self.candidate_paired),
        ]
    }

    /// False if either atom already has another partner.
    fn propose(&mut self, pair @ (our, their): Pair) -> bool {
        if !self.known.insert(pair) {
            return true;
        }
        let taken = self.plain_paired[our] || self.candidate_paired[their];
        self.plain_paired[our] = true;
        self.candidate_paired[their] = true;
        self.pairs.push(pair);
        !taken || self.plain.atoms[our].kind == Kind::Literal
    }

    fn follow_references(&mut self) -> Result<(), Difference> {
        while let Some(&pair) = self.pairs.get(self.checked) {
            self.checked += 1;
            self.check(pair)
                .map_err(|how| Difference(format!("{} {how}", self.plain.describe(pair.0))))?;
        }
        Ok(())
    }

    fn check(&mut self, pair: Pair) -> Result<(), String> {
        let (our, their) = (&self.plain.atoms[pair.0], &self.candidate.atoms[pair.1]);
        if our.kind != their.kind {
            return Err(format!(
                "is replaced by {}",
                self.candidate.describe(pair.1)
            ));
        }
        if placement(self.plain, pair.0) != placement(self.candidate, pair.1) {
            return Err("is in another kind of section or another group".into());
        }
        if our.address_significant != their.address_significant {
            return Err("differs in whether its address is taken".into());
        }
        let alignment = self.plain.section_of(pair.0).alignment();
        check_bytes(
            our,
            their,
            alignment.max(self.candidate.section_of(pair.1).alignment()),
        )?;
        if our.references.len() != their.references.len() {
            return Err("differs in its number of references".into());
        }
        for (our, their) in our.references.iter().zip(&their.references) {
            if !self.same_reference(our, their) {
                return Err(format!(
                    "refers at {:#x} to {} in the plain object and to {} in the candidate",
                    our.offset,
                    describe_target(self.plain, our),
                    describe_target(self.candidate, their),
                ));
            }
        }
        Ok(())
    }

    fn same_reference(&mut self, our: &Reference, their: &Reference) -> bool {
        (our.offset, our.via, our.addend) == (their.offset, their.via, their.addend)
            && match (our.target, their.target) {
                (Target::Symbol(our), Target::Symbol(their)) => our == their,
                (Target::Atom(our), Target::Atom(their)) => self.propose((our, their)),
                _ => false,
            }
    }

    /// Only sections state an alignment, and unreferenced data can raise it.
    fn check_alignment(&self) -> Result<(), Difference> {
        let [ours_all_used, theirs_all_used] = self.sides().map(|(graph, paired)| {
            let used = |id: AtomId| {
                let atom = &graph.atoms[id];
                paired[id] || (atom.kind == Kind::Unnamed && without_padding(atom).is_empty())
            };
            graph
                .atoms_of
                .iter()
                .map(|ids| ids.clone().all(used))
                .collect::<Vec<_>>()
        });
        for &(our, their) in &self.pairs {
            let atom = &self.plain.atoms[our];
            if matches!(atom.kind, Kind::Function | Kind::Variable | Kind::Section)
                && ours_all_used[atom.section]
                && theirs_all_used[self.candidate.atoms[their].section]
                && self.plain.section_of(our).alignment()
                    != self.candidate.section_of(their).alignment()
            {
                return Err(Difference(format!(
                    "{} differs in alignment",
                    self.plain.describe(our)
                )));
            }
        }
        Ok(())
    }
}

fn linked_symbols<'a>(graph: &Graph<'a>) -> BTreeMap<&'a [u8], &'a Symbol<'a>> {
    let linked = graph.elf.symbols.iter().filter(|symbol| !symbol.is_local());
    linked.map(|symbol| (symbol.name, symbol)).collect()
}

fn place(graph: &Graph, symbol: &Symbol) -> Option<(AtomId, i64)> {
    let id = graph.locate(symbol.section?, symbol.value)?;
    Some((id, graph.atoms[id].offset_of(symbol.value)))
}

fn size(graph: &Graph, symbol: &Symbol) -> i64 {
    place(graph, symbol).map_or(symbol.size as i64, |(id, start)| {
        graph.atoms[id]
            .offset_of(symbol.value.wrapping_add(symbol.size))
            .wrapping_sub(start)
    })
}

/// All that decides where the linker puts an atom.
fn placement<'a>(graph: &Graph<'a>, id: AtomId) -> impl PartialEq + use<'a> {
    let (atom, section) = (&graph.atoms[id], graph.section_of(id));
    // A section can be named after a numbered local, or after the first user of a shared literal.
    let name = match (section_name::family(section.name), atom.kind) {
        (None, _) => section.name.to_vec(),
        (Some(family), Kind::Literal | Kind::Unnamed) => family.into(),
        (Some(_), _) => without_digits(section.name),
    };
    let entry_size = section
        .has(elf::SHF_MERGE)
        .then(|| section.header.sh_entsize.get(LE));
    (
        name,
        section.kind,
        section.flags(),
        entry_size,
        graph.group_of[atom.section],
    )
}

fn check_bytes(our: &Atom, their: &Atom, alignment: u64) -> Result<(), String> {
    let padded = matches!(our.kind, Kind::Unnamed | Kind::Unwind);
    let (ours, theirs, slack) = match padded {
        true => (without_padding(our), without_padding(their), alignment - 1),
        false => (&*our.bytes, &*their.bytes, 0),
    };
    // Where a string has been moved away, zeros are left.
    let is_only_longer = our.kind == Kind::Unnamed && their.content_size() > our.content_size();
    if our.content_size().abs_diff(their.content_size()) > slack && !is_only_longer {
        return Err(format!(
            "has {} bytes, but {} in the candidate",
            our.size(),
            their.size()
        ));
    }
    if ours != theirs {
        let same = ours
            .iter()
            .zip(theirs)
            .take_while(|(our, their)| our == their)
            .count();
        return Err(format!("differs at byte {same:#x}"));
    }
    Ok(())
}

fn without_padding<'b>(atom: &'b Atom) -> &'b [u8] {
    let last = atom.bytes.iter().rposition(|&byte| byte != 0);
    &atom.bytes[..last.map_or(0, |last| last + 1)]
}

pub fn without_digits(name: &[u8]) -> Vec<u8> {
    name.iter()
        .copied()
        .filter(|byte| !byte.is_ascii_digit())
        .collect()
}

fn describe_target(graph: &Graph, reference: &Reference) -> String {
    let target = match reference.target {
        Target::Symbol(name) => text(name).into_owned(),
        Target::Atom(id) => graph.describe(id),
    };
    format!("{target}{:+}", reference.addend)
}
