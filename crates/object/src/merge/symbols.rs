//! The merged object's symbols: each part's locals, and one symbol for each global name.

use object::elf;
use rustc_hash::{FxHashMap, FxHashSet};

use super::output::{OutputSymbol, Places, Target};
use super::resolution::Resolution;
use super::{SectionId, SymbolId};
use crate::Error;
use crate::elf::{Elf, Symbol};
use crate::error::text;

pub struct Symbols<'a> {
    merged: Vec<OutputSymbol<'a>>,
    /// By part and index: what a reference means, and what to add to its addend.
    targets: Vec<Vec<Option<(Target, u64)>>>,
}

impl<'a> Symbols<'a> {
    pub fn collect(
        parts: &[Elf<'a>],
        resolution: &Resolution,
        places: &Places,
    ) -> Result<Self, Error> {
        let mut merged: Vec<OutputSymbol> = Vec::new();
        let mut globals = FxHashMap::default();
        let mut targets = Vec::new();
        for (part, elf) in parts.iter().enumerate() {
            let mut own = vec![None; elf.symbols.len()];
            for (index, symbol) in elf.symbols.iter().enumerate().skip(1) {
                let place = symbol.section.and_then(|at| places[part][at]);
                let stays = |index| resolution.of(SectionId { part, index }).stays();
                let is_dropped = symbol.section.is_some_and(|at| !stays(at));
                if symbol.is_section() {
                    own[index] = place.map(|it| (Target::Section(it.section), it.offset));
                    continue;
                }
                let is_later_file = symbol.raw.st_type() == elf::STT_FILE && part > 0;
                if resolution.bindings.contains_key(&SymbolId { part, index })
                    || symbol.is_local() && (is_dropped || is_later_file)
                {
                    continue;
                }
                let new = OutputSymbol {
                    name: symbol.name,
                    raw: match is_dropped {
                        true => as_reference(symbol),
                        false => *symbol.raw,
                    },
                    place: place.filter(|_| !is_dropped),
                    group: None,
                    is_needed: symbol.is_local() || symbol.is_defined() && !is_dropped,
                };
                let at = match symbol.is_local() {
                    true => merged.len(),
                    false => *globals.entry(symbol.name).or_insert(merged.len()),
                };
                match merged.get_mut(at) {
                    Some(known)
                        if is_dropped
                            && known.is_defined()
                            && known.raw.st_other != new.raw.st_other =>
                    {
                        let name = text(new.name);
                        return Err(Error::unsupported(format!("two visibilities of {name}")));
                    }
                    Some(known) => resolve(known, new)?,
                    None => merged.push(new),
                }
                own[index] = Some((Target::Symbol(at), 0));
            }
            targets.push(own);
        }
        for (user, definition) in &resolution.bindings {
            targets[user.part][user.index] = targets[definition.part][definition.index];
        }
        Ok(Self { merged, targets })
    }

    /// `None` for a local symbol of a dropped section.
    pub fn refer_to(&mut self, id: SymbolId) -> Option<(Target, u64)> {
        let target = self.targets[id.part][id.index]?;
        if let Target::Symbol(at) = target.0 {
            self.merged[at].is_needed = true;
        }
        Some(target)
    }

    /// GCC names some groups by a local symbol in the group's own table.
    pub fn signature(&mut self, parts: &[Elf<'a>], id: SymbolId, group: usize) -> Target {
        if let Some((target, _)) = self.refer_to(id) {
            return target;
        }
        let symbol = &parts[id.part].symbols[id.index];
        self.merged.push(OutputSymbol {
            name: symbol.name,
            raw: *symbol.raw,
            place: None,
            group: Some(group),
            is_needed: true,
        });
        Target::Symbol(self.merged.len() - 1)
    }

    /// Fails if a part looks outside the unit for what is local to another part.
    pub fn finish(self) -> Result<Vec<OutputSymbol<'a>>, Error> {
        let placed = self.merged.iter().filter(|it| it.place.is_some());
        let locals: FxHashSet<_> = placed
            .filter(|symbol| symbol.raw.st_bind() == elf::STB_LOCAL)
            .map(|symbol| symbol.name)
            .collect();
        let mut missing = self
            .merged
            .iter()
            .filter(|it| it.is_needed && !it.is_defined());
        let is_internal = |name: &[u8]| {
            locals.contains(name)
                || name.starts_with(b"_ZL")
                || memchr::memmem::find(name, b"12_GLOBAL__N_").is_some()
        };
        match missing.find(|symbol| is_internal(symbol.name)) {
            Some(symbol) => Err(Error::unsupported(format!(
                "one part cannot reach {} in another",
                text(symbol.name)
            ))),
            None => Ok(self.merged),
        }
    }
}

/// The copy is gone, and the part now depends on the one that stays.
fn as_reference(symbol: &Symbol) -> elf::Sym64<object::LittleEndian> {
    let mut raw = elf::Sym64::default();
    raw.set_st_info(elf::STB_GLOBAL, symbol.raw.st_type());
    raw.st_other = symbol.raw.st_other;
    raw
}

fn resolve<'a>(known: &mut OutputSymbol<'a>, new: OutputSymbol<'a>) -> Result<(), Error> {
    let strength = |it: &OutputSymbol| (it.is_defined(), it.raw.st_bind() != elf::STB_WEAK);
    if strength(known) == (true, true) && strength(&new) == (true, true) {
        let name = text(new.name);
        return Err(Error::unsupported(format!("two parts define {name}")));
    }
    // A reference knows less of a symbol's visibility than its definition does.
    if strength(&new) > strength(known) {
        *known = new;
    }
    Ok(())
}
