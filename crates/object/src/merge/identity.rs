//! Finds what must exist once in a program, but has a copy of its own in several parts.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;
use object::elf;
use rustc_hash::{FxHashMap, FxHashSet};

use super::resolution::{Disposition, Resolution, is_constant};
use super::{SectionId, SymbolId};
use crate::elf::{Elf, Rela, Section, Symbol};
use crate::error::text;
use crate::{Error, section_name};

/// libstdc++ expects one of these in every unit that includes `<iostream>`.
const STREAMS_GUARD: &[u8] = b"_ZStL8__ioinit";

/// A local variable, or a local function's address, that several parts use.
#[derive(Debug, PartialEq, Eq)]
pub struct Conflict {
    pub symbol: String,
    pub parts: Vec<usize>,
}

/// What the sections that matter to a program lead to.
#[derive(Default)]
pub struct Uses {
    referenced: FxHashSet<SectionId>,
    /// Those whose start is used other than by a call or a jump.
    addressed: FxHashSet<SectionId>,
}

impl Uses {
    pub fn trace(parts: &[Elf], resolution: &Resolution) -> Result<Self, Error> {
        let mut pending = roots(parts, resolution);
        let mut seen: FxHashSet<_> = pending.iter().copied().collect();
        let mut uses = Self::default();
        while let Some(from) = pending.pop() {
            let elf = &parts[from.part];
            let section = &elf.sections[from.index];
            for rela in section.relas {
                elf.relocation(rela)?;
                let named = SymbolId {
                    part: from.part,
                    index: rela.r_sym(object::LittleEndian, false) as usize,
                };
                let SymbolId { part, index } = *resolution.bindings.get(&named).unwrap_or(&named);
                let symbol = &parts[part].symbols[index];
                let Some(index) = symbol.section.filter(|_| symbol.is_local()) else {
                    continue;
                };
                let to = match resolution.of(SectionId { part, index }) {
                    Disposition::Replaced(first) => first,
                    _ => SectionId { part, index },
                };
                uses.referenced.extend((to != from).then_some(to));
                uses.addressed
                    .extend(takes_address(section, rela, symbol).then_some(to));
                pending.extend(seen.insert(to).then_some(to));
            }
        }
        Ok(uses)
    }

    pub fn conflicts(&self, parts: &[Elf], is_distinct: &dyn Fn(&[u8]) -> bool) -> Vec<Conflict> {
        let mut holders: FxHashMap<Vec<u8>, BTreeMap<usize, &[u8]>> = FxHashMap::default();
        for (part, elf) in parts.iter().enumerate() {
            for symbol in elf.symbols.iter().filter(|symbol| symbol.is_local()) {
                let section = symbol.section.map(|index| SectionId { part, index });
                if section.is_some_and(|section| self.has_identity(elf, symbol, section)) {
                    let copies = holders.entry(without_numbering(symbol.name)).or_default();
                    copies.insert(part, symbol.name);
                }
            }
        }
        let repeated = holders
            .into_values()
            .filter(|copies| copies.len() > 1 && !copies.values().all(|name| is_distinct(name)));
        let mut conflicts: Vec<_> = repeated
            .map(|copies| Conflict {
                symbol: copies.values().take(1).map(|name| text(name)).collect(),
                parts: copies.into_keys().collect(),
            })
            .collect();
        conflicts.sort_unstable_by(|one, other| one.symbol.cmp(&other.symbol));
        conflicts
    }

    fn has_identity(&self, elf: &Elf, symbol: &Symbol, section: SectionId) -> bool {
        let name = symbol.name;
        match symbol.raw.st_type() {
            elf::STT_FUNC => self.addressed.contains(&section) && !is_only_for_the_runtime(name),
            elf::STT_OBJECT | elf::STT_TLS if !self.referenced.contains(&section) => false,
            elf::STT_OBJECT if is_constant(&elf.sections[section.index]) => {
                // Constants that can be merged into one have been merged already.
                !is_made_by_the_compiler(name)
            }
            elf::STT_OBJECT | elf::STT_TLS => name != STREAMS_GUARD,
            _ => false,
        }
    }

    pub fn unused_handles(&self, parts: &[Elf], resolution: &Resolution) -> Vec<String> {
        let is_idle = |&SymbolId { part, index }: &SymbolId| {
            let symbol = &parts[part].symbols[index];
            let is_referenced = |index| self.referenced.contains(&SectionId { part, index });
            symbol.is_local() && !symbol.section.is_some_and(is_referenced)
        };
        let idle = resolution
            .handles
            .iter()
            .filter(|(_, target)| is_idle(target));
        idle.map(|(id, _)| id.clone()).collect()
    }
}

fn roots(parts: &[Elf], resolution: &Resolution) -> Vec<SectionId> {
    let mut roots = BTreeSet::new();
    for (part, elf) in parts.iter().enumerate() {
        let exported = elf.symbols.iter().filter(|symbol| !symbol.is_local());
        let acting = (0..elf.sections.len()).filter(|&at| is_root_section(&elf.sections[at]));
        let all = exported.filter_map(|symbol| symbol.section).chain(acting);
        roots.extend(all.map(|index| (part, index)));
    }
    // A catch clause is reached only through the unwind records, and names type information.
    for (part, elf) in parts.iter().enumerate() {
        let is_table = |&at: &usize| elf.sections[at].name.starts_with(b".gcc_except_table");
        roots.extend(
            (0..elf.sections.len())
                .filter(is_table)
                .map(|at| (part, at)),
        );
    }
    for &SymbolId { part, index } in resolution.handles.values() {
        roots.extend(parts[part].symbols[index].section.map(|at| (part, at)));
    }
    let ids = roots
        .into_iter()
        .map(|(part, index)| SectionId { part, index });
    ids.filter(|&id| resolution.of(id).stays()).collect()
}

/// Whether a section has an effect even if nothing refers to it, as lists of initialisers and
/// sections that the user named do.
fn is_root_section(section: &Section) -> bool {
    section.has(elf::SHF_ALLOC)
        && section.size > 0
        && section.kind != elf::SHT_NOTE
        && !section.is_ordinary()
        && !section_name::is_unwind(section.name)
}

fn takes_address(from: &Section, rela: &Rela, symbol: &Symbol) -> bool {
    let offset = rela.r_offset.get(object::LittleEndian) as usize;
    let target = rela
        .r_addend
        .get(object::LittleEndian)
        .wrapping_add_unsigned(symbol.value);
    let kind = rela.r_type(object::LittleEndian, false);
    let is_branch = from.has(elf::SHF_EXECINSTR)
        && matches!(kind, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32)
        && matches!(
            from.data.get(..offset),
            Some([.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f])
        );
    // Relative addresses count from the end of their four bytes.
    !is_branch && matches!(target, 0 | -4)
}

/// Initialisers, destructors and outlined regions, whose addresses no program can compare.
fn is_only_for_the_runtime(name: &[u8]) -> bool {
    let prefixes = ["_GLOBAL__", "__cxx_", "__tcf_", "__dtor_", "__tls_init"];
    prefixes.iter().any(|it| name.starts_with(it.as_bytes()))
        || ["D0Ev", "D1Ev", "D2Ev"]
            .iter()
            .any(|it| name.ends_with(it.as_bytes()))
        || memmem::find(name, b"omp_").is_some() && name.contains(&b'.')
}

fn is_made_by_the_compiler(name: &[u8]) -> bool {
    let prefixes = [
        "CSWTCH.",
        "C.",
        ".",
        "__func__",
        "__FUNCTION__",
        "__PRETTY_FUNCTION__",
        "GCC_except_table",
    ];
    prefixes.iter().any(|it| name.starts_with(it.as_bytes()))
}

/// Compilers number unnamed types and C's local statics through the unit, so differently in parts.
fn without_numbering(name: &[u8]) -> Vec<u8> {
    let is_numbered = name.iter().any(|byte| b".$".contains(byte));
    let kept = name
        .iter()
        .filter(|it| !is_numbered || !it.is_ascii_digit());
    kept.copied().collect()
}

pub fn exclusive_definitions<'e, 'a>(elf: &'e Elf<'a>) -> impl Iterator<Item = &'e Symbol<'a>> {
    let is_grouped = |at: usize| elf.sections[at].has(elf::SHF_GROUP);
    elf.symbols.iter().filter(move |symbol| {
        !symbol.is_local() && symbol.is_defined() && !symbol.section.is_some_and(is_grouped)
    })
}

pub fn unrepeatable(elf: &Elf) -> Result<Option<String>, Error> {
    let is_strong = |symbol: &&Symbol| symbol.raw.st_bind() == elf::STB_GLOBAL;
    if let Some(symbol) = exclusive_definitions(elf).find(is_strong) {
        return Ok(Some(format!("define {}", text(symbol.name))));
    }
    let mut pending = Vec::new();
    for (index, section) in elf.sections.iter().enumerate() {
        if is_root_section(section) && !section.has(elf::SHF_GROUP) {
            if section.kind != elf::SHT_INIT_ARRAY {
                return Ok(Some(format!("fill the section {}", text(section.name))));
            }
            pending.push(index);
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(from) = pending.pop() {
        for rela in elf.sections[from].relas {
            let symbol = elf.relocation(rela)?.symbol;
            let section = symbol.section.filter(|_| symbol.is_local());
            let name = section.map_or(symbol.name, |at| elf.sections[at].name);
            if section.is_some_and(|at| elf.sections[at].has(elf::SHF_EXECINSTR)) {
                pending.extend(section.filter(|&at| seen.insert(at)));
            } else if !sets_up_streams(name) {
                return Ok(Some(format!("run an initialiser that uses {}", text(name))));
            }
        }
    }
    Ok(None)
}

fn sets_up_streams(name: &[u8]) -> bool {
    name.ends_with(STREAMS_GUARD)
        || name.starts_with(b"_ZNSt8ios_base4Init")
        || matches!(
            name,
            b"__cxa_atexit" | b"__dso_handle" | b"__stack_chk_fail" | b"_GLOBAL_OFFSET_TABLE_"
        )
}
