//! What a patch must not bring into an object that a sanitizer has instrumented.

use object::elf;

use super::resolution::{BASE, Node, PATCH, Resolution};
use crate::atoms::atom::{AtomId, Kind, Reference};
use crate::lines::is_frame_description;
use crate::{Error, section_name};

/// A place that a report would name.
pub struct Position<'a> {
    pub file: &'a [u8],
    pub line: u32,
    pub column: u32,
}

impl<'a> Resolution<'a> {
    /// AddressSanitizer guards the variables and strings that the base registers at start-up, and no
    /// others. So the patch may use only those.
    pub fn check_redzones(&self) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let is_unguarded = |&id: &AtomId| {
            let (atom, section) = (&new.graph.atoms[id], new.graph.section_of(id));
            let is_for_code = new.users[id]
                .iter()
                .any(|&it| new.kind(it) == Kind::Function || new.names.is_named(it));
            let is_constant = section_name::family(section.name) == Some(".rodata");
            let is_plain_data = match atom.kind {
                // The compilers guard no variable that several objects may define.
                Kind::Variable if new.names.is_named(id) => {
                    return new.group(id).is_empty() || new.is_local(id);
                }
                Kind::Literal => section.has(elf::SHF_STRINGS),
                Kind::Variable | Kind::Unnamed => is_constant && atom.references.is_empty(),
                _ => false,
            };
            is_plain_data && is_for_code && !is_frame_description(&atom.bytes)
        };
        let taken = new.ids().filter(|&id| self.is_live[PATCH][id]);
        let is_replaced = |&id: &AtomId| {
            let is_shared = !old.group(id).is_empty() && !old.has_own_group(id);
            old.kind(id) == Kind::Variable && !is_shared && self.is_stale[id]
        };
        let added = taken
            .into_iter()
            .find(is_unguarded)
            .map(|id| Node { side: PATCH, id });
        let found = added.or_else(|| {
            old.ids()
                .find(is_replaced)
                .map(|id| Node { side: BASE, id })
        });
        let what = found.map(|it| self.side(it.side).graph.describe(it.id));
        match what.or(self.has_initialisers.then(|| "an initialiser".into())) {
            Some(what) => Err(Error::unsupported(format!("{what} under AddressSanitizer"))),
            None => Ok(()),
        }
    }

    /// The positions in UBSan's records that come from the patch.
    pub fn new_positions(&self) -> Vec<Position<'a>> {
        let new = &self.patch;
        let is_record = |&id: &AtomId| {
            self.is_live[PATCH][id] && !new.names.is_named(id) && new.is_writable(id)
        };
        let mut found = Vec::new();
        for atom in new.ids().filter(is_record).map(|id| &new.graph.atoms[id]) {
            let position = |reference: &Reference| {
                let name = &new.graph.atoms[new.names.resolve(reference.target)?];
                let is_string = new.graph.elf.sections[name.section].has(elf::SHF_STRINGS);
                let numbers = atom.bytes.get(reference.offset as usize + 8..)?;
                let ([line, column, ..], _) = numbers.as_chunks::<4>() else {
                    return None;
                };
                Some(Position {
                    file: name.bytes.strip_suffix(b"\0").filter(|_| is_string)?,
                    line: u32::from_le_bytes(*line),
                    column: u32::from_le_bytes(*column),
                })
            };
            found.extend(atom.references.iter().filter_map(position));
        }
        found
    }
}
