//! Decides which sections of the parts are kept, and which symbols are bound to a definition in
//! another part.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::{HANDLE_PREFIX, PLACEHOLDER_PREFIX, SectionId, SymbolId};
use crate::elf::{Elf, Section, Symbol};
use crate::error::text;
use crate::{Error, section_name};

/// Lists the symbols whose addresses matter. Without it, all do.
const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;

const WIDEST_ALIGNMENT: u64 = 1 << 21;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Kept,
    /// Kept as a member of this entry of [`Resolution::groups`].
    Grouped(usize),
    Dropped,
    /// A placeholder, or a constant that an earlier part has too.
    Replaced(SectionId),
}

impl Disposition {
    pub fn stays(self) -> bool {
        matches!(self, Self::Kept | Self::Grouped(_))
    }
}

pub struct Resolution {
    sections: Vec<Vec<Disposition>>,
    /// The signature of each COMDAT group that stays.
    pub groups: Vec<SymbolId>,
    /// Undefined symbols and repeated constants, and the local definitions that they stand for.
    pub bindings: FxHashMap<SymbolId, SymbolId>,
    /// By id, the definition that a handle points at.
    pub handles: BTreeMap<String, SymbolId>,
}

impl Resolution {
    pub fn decide(parts: &[Elf]) -> Result<Self, Error> {
        let sections = parts.iter().enumerate().map(|(at, part)| {
            let dispositions = part
                .sections
                .iter()
                .map(|it| initial_disposition(it, at == 0));
            dispositions.collect::<Result<Vec<_>, _>>()
        });
        let mut resolution = Self {
            sections: sections.collect::<Result<_, _>>()?,
            groups: Vec::new(),
            bindings: FxHashMap::default(),
            handles: BTreeMap::new(),
        };
        resolution.keep_first_groups(parts)?;
        resolution.follow_handles(parts)?;
        resolution.keep_first_constants(parts);
        Ok(resolution)
    }

    pub fn of(&self, section: SectionId) -> Disposition {
        self.sections[section.part][section.index]
    }

    fn keep_first_groups(&mut self, parts: &[Elf]) -> Result<(), Error> {
        let mut owners = FxHashMap::default();
        for (part, elf) in parts.iter().enumerate() {
            for group in elf.sections.iter().filter(|it| it.kind == elf::SHT_GROUP) {
                let index = group.header.sh_info.get(LE) as usize;
                let signature = elf.symbol(index as u64)?;
                let mut words = group.data.as_chunks().0.iter().copied();
                if words.next().map(u32::from_le_bytes) != Some(1) || signature.is_section() {
                    return Err(Error::unsupported("a group that is no named COMDAT"));
                }
                let disposition = if *owners.entry(signature.name).or_insert(part) == part {
                    self.groups.push(SymbolId { part, index });
                    Disposition::Grouped(self.groups.len() - 1)
                } else {
                    Disposition::Dropped
                };
                for member in words.map(u32::from_le_bytes) {
                    let member = self.sections[part].get_mut(member as usize);
                    let member = member.ok_or_else(|| Error::malformed("a missing member"))?;
                    if *member == Disposition::Kept {
                        *member = disposition;
                    }
                }
            }
        }
        Ok(())
    }

    fn follow_handles(&mut self, parts: &[Elf]) -> Result<(), Error> {
        let mut users = Vec::new();
        for (part, elf) in parts.iter().enumerate() {
            for symbol in &elf.symbols {
                let placeholder = symbol.name.strip_prefix(PLACEHOLDER_PREFIX.as_bytes());
                let Some(id) = placeholder.or(symbol.name.strip_prefix(HANDLE_PREFIX.as_bytes()))
                else {
                    continue;
                };
                let (section, index) = handle_target(elf, symbol)
                    .ok_or_else(|| Error::unsupported("a handle that points at no symbol"))?;
                self.sections[part][section] = Disposition::Dropped;
                let (id, target) = (text(id).into_owned(), SymbolId { part, index });
                if placeholder.is_some() || !elf.symbols[index].is_defined() {
                    users.push((id, target));
                } else if self.handles.insert(id, target).is_some() {
                    let name = text(elf.symbols[index].name);
                    return Err(Error::unsupported(format!("two parts define {name}")));
                }
            }
        }
        for (id, user) in users {
            let name = text(parts[user.part].symbols[user.index].name);
            let definition = self.handles.get(&id);
            let definition =
                definition.ok_or_else(|| Error::unsupported(format!("no part defines {name}")))?;
            self.bindings.insert(user, *definition);
            let section_of = |id: SymbolId| parts[id.part].symbols[id.index].section;
            if let Some((own, index)) = section_of(user).zip(section_of(*definition)) {
                let part = definition.part;
                self.sections[user.part][own] = Disposition::Replaced(SectionId { part, index });
            }
        }
        Ok(())
    }

    /// Programs compare the addresses of constants, and of type information above all.
    fn keep_first_constants(&mut self, parts: &[Elf]) {
        let mut firsts: FxHashMap<_, (SymbolId, SectionId)> = FxHashMap::default();
        for (part, elf) in parts.iter().enumerate() {
            for (index, symbol) in elf.symbols.iter().enumerate() {
                let Some(section) = symbol.section.filter(|_| is_foldable(elf, symbol)) else {
                    continue;
                };
                let ids = (
                    SymbolId { part, index },
                    SectionId {
                        part,
                        index: section,
                    },
                );
                if self.of(ids.1) != Disposition::Kept {
                    continue;
                }
                match firsts.entry((symbol.name, elf.sections[section].data)) {
                    Entry::Vacant(first) => drop(first.insert(ids)),
                    Entry::Occupied(first) => {
                        self.bindings.insert(ids.0, first.get().0);
                        self.sections[part][section] = Disposition::Replaced(first.get().1);
                    }
                }
            }
        }
    }
}

fn initial_disposition(section: &Section, is_first_part: bool) -> Result<Disposition, Error> {
    let is_table = [
        elf::SHT_NULL,
        elf::SHT_SYMTAB,
        elf::SHT_SYMTAB_SHNDX,
        elf::SHT_STRTAB,
        elf::SHT_RELA,
        elf::SHT_GROUP,
    ]
    .contains(&section.kind);
    let is_per_object = matches!(section.name, b".comment" | b".note.gnu.property");
    if is_table || section.kind.0 == SHT_LLVM_ADDRSIG || is_per_object && !is_first_part {
        return Ok(Disposition::Dropped);
    }
    check_section(section).map(|()| Disposition::Kept)
}

/// Fails for a section that cannot be merged with another object's.
pub fn check_section(section: &Section) -> Result<(), Error> {
    if !is_known(section)
        || section.header.sh_link.get(LE) != 0 && section.name != section_name::REDZONE_RECORD
        || section.has(elf::SHF_COMPRESSED)
        || section.alignment() > WIDEST_ALIGNMENT
        || section.size > u32::MAX.into()
    {
        let name = text(section.name);
        Err(Error::unsupported(format!("the section {name}")))
    } else {
        Ok(())
    }
}

/// Whether several of its kind mean the same when they are put end to end. One with a header of
/// its own, such as `.sframe`, does not.
fn is_known(section: &Section) -> bool {
    let name = section.name;
    let is_named_by_user = section.has(elf::SHF_ALLOC)
        && [elf::SHT_PROGBITS, elf::SHT_NOBITS].contains(&section.kind)
        && !name.starts_with(b".")
        && !name.starts_with(b"__");
    let lists = [
        elf::SHT_INIT_ARRAY,
        elf::SHT_FINI_ARRAY,
        elf::SHT_PREINIT_ARRAY,
    ];
    is_named_by_user
        || lists.contains(&section.kind)
        || section_name::family(name).is_some()
        || section_name::is_unwind(name)
        || name.starts_with(b".debug_")
        || matches!(name, b".comment" | b".note.gnu.property")
        // Linkers read only the first such note, and would miss that a later part needs an
        // executable stack.
        || name == b".note.GNU-stack" && !section.has(elf::SHF_EXECINSTR)
}

/// The handle's section, and the index of the symbol that it points at.
fn handle_target(elf: &Elf, handle: &Symbol) -> Option<(usize, usize)> {
    let section = handle.section?;
    let [pointer] = elf.sections[section].relas else {
        return None;
    };
    let relocation = elf.relocation(pointer).ok()?;
    let is_there = |symbol: &Symbol| {
        !symbol.is_section()
            && symbol.section == relocation.symbol.section
            && symbol.value == relocation.target_offset()
    };
    let index = match relocation.symbol.is_section() {
        true => elf.symbols.iter().position(is_there)?,
        false => pointer.r_sym(LE, false) as usize,
    };
    Some((section, index))
}

/// Whether the program cannot write to it.
pub fn is_constant(section: &Section) -> bool {
    matches!(
        section_name::family(section.name),
        Some(".rodata" | ".data.rel.ro" | ".lrodata")
    )
}

/// Whether it is a local constant, alone in its section, whose name means the same in every part.
pub fn is_foldable(elf: &Elf, symbol: &Symbol) -> bool {
    let fills = |section: &Section| {
        is_constant(section) && !section.has(elf::SHF_MERGE) && section.size == symbol.size
    };
    symbol.is_local()
        && symbol.raw.st_type() == elf::STT_OBJECT
        && !symbol.name.iter().any(|byte| b".$".contains(byte))
        && symbol.section.is_some_and(|at| fills(&elf.sections[at]))
}
