//! Writes the new object: the base's sections in their old order, and then the patch's.
//!
//! No code of the base moves. A dead function that shares its section with live ones stays as
//! padding, without its symbol, its relocations and its unwind record.

use std::borrow::Cow;

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::relocations::Linker;
use super::resolution::{BASE, Node, PATCH, Resolution};
use super::symbols::Symbols;
use crate::atoms::graph::has_atoms;
use crate::elf::{Elf, Rela, Section};
use crate::error::text;
use crate::lines::{self, CodeState, FileMove, Paths, SplitObject};
use crate::merge::output::{Output, OutputSection, Place, Places, Reference};
use crate::merge::{DiscardedSection, SectionId, unwind};
use crate::{Error, dwarf, section_name};

impl<'a> Resolution<'a> {
    /// The shortfall must have been dealt with. The `base` comes with its `.dwo` file, if it has one.
    /// `moves` say where the base's lines are now.
    pub fn write(
        &self,
        base: (&[u8], Option<&[u8]>),
        patch: &[u8],
        paths: &Paths,
        moves: &[FileMove],
    ) -> Result<SplitObject, Error> {
        self.check_duplicates()?;
        self.check_strings()?;
        let old = self.side(BASE);
        let state = |address: u64| {
            let (section, offset) = dwarf::section_and_offset(address);
            match old.graph.locate(section, offset) {
                Some(id) if !self.is_live(Node { side: BASE, id }) => CodeState::Dead,
                Some(id) if old.is_initialiser[id] => CodeState::Generated,
                _ => CodeState::Live,
            }
        };
        let SplitObject { object, dwo } = lines::move_live_lines(base, paths, moves, &state)?;
        let moved = Elf::parse(&object)?;
        let patch = match dwo {
            Some(_) => patch.to_vec(),
            None => lines::classes::declare_known(patch, &moved)?,
        };
        let patch = Elf::parse(&patch)?;
        let mut layout = Layout {
            resolution: self,
            elves: [&moved, &patch],
            sections: Vec::new(),
            places: Vec::new(),
            signatures: Vec::new(),
            relocations: Vec::new(),
            strings: FxHashMap::default(),
        };
        layout.place(BASE)?;
        layout.place(PATCH)?;
        layout.join_properties();
        // GCC names its own ABI only in objects that use its extensions.
        let headers = layout.elves.map(|elf| elf.header);
        let header = headers.into_iter().max_by_key(|it| it.e_ident.os_abi.0);
        let object = layout.link()?.write(header.unwrap_or(moved.header));
        Ok(SplitObject { object, dwo })
    }
}

struct Layout<'r, 'a> {
    resolution: &'r Resolution<'a>,
    /// The base and the patch, with their debug info edited.
    elves: [&'r Elf<'r>; 2],
    sections: Vec<OutputSection<'r>>,
    places: Places,
    /// For each group, its side and the index of its signature.
    signatures: Vec<(usize, usize)>,
    relocations: Vec<(SectionId, Cow<'r, [Rela]>)>,
    /// Where each of the patch's debug strings is in the new object.
    strings: FxHashMap<u64, u64>,
}

impl<'r, 'a: 'r> Layout<'r, 'a> {
    fn stays(&self, side: usize, index: usize, section: &Section) -> bool {
        let mut atoms = self.resolution.side(side).graph.atoms_of[index].clone();
        section_name::is_debug(section.name)
            || has_atoms(section) && atoms.any(|id| self.resolution.is_live(Node { side, id }))
    }

    fn place(&mut self, side: usize) -> Result<(), Error> {
        let (elf, graph) = (self.elves[side], self.resolution.side(side).graph);
        let groups = self.place_groups(side)?;
        self.places.push(vec![None; elf.sections.len()]);
        for (index, section) in elf.sections.iter().enumerate() {
            if !self.stays(side, index, section) {
                continue;
            }
            let is_shared =
                section_name::is_debug(section.name) || section_name::is_unwind(section.name);
            let shared = (is_shared && side == PATCH)
                .then(|| self.sections.iter().position(|it| it.name == section.name));
            let at = shared.flatten().unwrap_or_else(|| {
                let group = graph.group_of[index].map(|(_, signature)| groups[signature]);
                self.sections.push(OutputSection::like(section, group));
                self.sections.len() - 1
            });
            let mut relas = Cow::Borrowed(section.relas);
            let offset = if section_name::is_unwind(section.name) {
                let is_live = |offset| {
                    let record = graph.locate(index, offset);
                    record.is_some_and(|id| self.resolution.is_live(Node { side, id }))
                };
                let (data, kept) = unwind::prune(section, |start, _| is_live(start + 4))?;
                relas = kept.into();
                // Padding would read as the end of the records.
                self.sections[at].append(&data, data.len() as u64, 1)
            } else if side == PATCH && section.name == b".debug_str" {
                self.add_strings(at, section.data);
                0
            } else {
                self.sections[at].append(section.data, section.size, section.alignment())
            };
            self.places[side][index] = Some(Place {
                section: at,
                offset,
            });
            self.relocations
                .push((SectionId { part: side, index }, relas));
        }
        for (section, place) in elf.sections.iter().zip(&self.places[side]) {
            let link = section.header.sh_link.get(LE) as usize;
            if let Some(place) = place.filter(|_| link != 0) {
                let linked = self.places[side].get(link).copied().flatten();
                let linked =
                    linked.ok_or_else(|| Error::malformed("a link to a dropped section"))?;
                self.sections[place.section].link = Some(linked.section);
            }
        }
        Ok(())
    }

    /// Returns the number of each group that stays, by its signature.
    fn place_groups(&mut self, side: usize) -> Result<FxHashMap<&'r [u8], usize>, Error> {
        let (elf, graph) = (self.elves[side], self.resolution.side(side).graph);
        let mut groups = FxHashMap::default();
        for (index, section) in elf.sections.iter().enumerate() {
            if let Some((_, signature)) =
                graph.group_of[index].filter(|_| self.stays(side, index, section))
            {
                groups.insert(signature, usize::MAX);
            }
        }
        for table in elf.sections.iter().filter(|it| it.kind == elf::SHT_GROUP) {
            let index = table.header.sh_info.get(LE) as usize;
            let signature = elf.symbol(index as u64)?;
            if signature.is_section() || !table.data.starts_with(&1_u32.to_le_bytes()) {
                return Err(Error::unsupported("a group that is no named COMDAT"));
            }
            let Some(number) = groups.get_mut(signature.name) else {
                continue;
            };
            let is_same = |&(_, other): &(usize, usize)| {
                self.elves[BASE].symbols[other].name == signature.name
            };
            let mut old = self
                .signatures
                .iter()
                .take_while(|it| side == PATCH && it.0 == BASE);
            if old.any(is_same) {
                let name = text(signature.name);
                return Err(Error::unsupported(format!("two groups named {name}")));
            }
            *number = self.signatures.len();
            self.signatures.push((side, index));
        }
        Ok(groups)
    }

    /// Some assemblers note the processor features that the code uses, as bits.
    fn join_properties(&mut self) {
        const NAME: &str = ".note.gnu.property";
        let patch = self.elves[PATCH];
        let new = patch
            .section_named(NAME)
            .map_or(&[][..], |at| patch.sections[at].data);
        let old = self
            .sections
            .iter_mut()
            .find(|it| it.name == NAME.as_bytes());
        if let Some(old) = old.filter(|it| it.data.len() == new.len()) {
            old.data
                .iter_mut()
                .zip(new)
                .for_each(|(old, new)| *old |= new);
        }
    }

    /// Most of the patch's names are in the base too.
    fn add_strings(&mut self, section: usize, new: &[u8]) {
        fn strings(table: &[u8]) -> impl Iterator<Item = (&[u8], u64)> {
            let strings = table.split_inclusive(|&byte| byte == 0);
            strings.scan(0, |end, it| {
                Some((it, std::mem::replace(end, *end + it.len() as u64)))
            })
        }
        let old = self.elves[BASE].section_named(".debug_str");
        let old = old.map_or(&[][..], |index| self.elves[BASE].sections[index].data);
        let known: FxHashMap<_, _> = strings(old).collect();
        for (string, offset) in strings(new) {
            let add = || self.sections[section].append(string, string.len() as u64, 1);
            let place = known.get(string).copied().unwrap_or_else(add);
            self.strings.insert(offset, place);
        }
    }

    fn link(mut self) -> Result<Output<'r>, Error> {
        let places = std::mem::take(&mut self.places);
        let mut linker = Linker {
            resolution: self.resolution,
            elves: self.elves,
            places: &places,
            strings: &self.strings,
            symbols: Symbols::new(self.resolution, &places)?,
            discarded: DiscardedSection::new(self.sections.len()),
        };
        // Debug info comes last, when it is known which symbols the program needs.
        let is_debug =
            |id: &SectionId| section_name::is_debug(self.elves[id.part].sections[id.index].name);
        self.relocations.sort_by_key(|(id, _)| is_debug(id));
        for (id, relas) in &self.relocations {
            let Some(place) = places[id.part][id.index] else {
                continue;
            };
            let section = &mut self.sections[place.section];
            for rela in relas.iter() {
                let resolved = match section_name::is_debug(section.name) {
                    true => Some(linker.debug_target(id.part, rela)?),
                    false => linker.target(*id, rela)?,
                };
                section
                    .references
                    .extend(resolved.map(|(symbol, addend)| Reference {
                        offset: place.offset + rela.r_offset.get(LE),
                        kind: rela.r_type(LE, false),
                        symbol,
                        addend,
                    }));
            }
            linker.edit_code(*id, section)?;
        }
        self.sections.extend(linker.discarded.into_section());
        self.sections
            .push(OutputSection::excluded(super::MARK.as_bytes(), 0));
        let signatures = self.signatures.iter().enumerate();
        let groups =
            signatures.map(|(group, &(side, index))| linker.symbols.signature(side, index, group));
        Ok(Output {
            sections: self.sections,
            groups: groups.collect(),
            symbols: linker.symbols.all,
        })
    }
}
