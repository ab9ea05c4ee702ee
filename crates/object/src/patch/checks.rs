//! What a patch cannot replace: things of which a unit has only one, and their order.

use memchr::memmem;
use object::elf;
use rustc_hash::FxHashSet;

use super::numbering::without_numbers;
use super::resolution::{BASE, PATCH, Replacement, Resolution};
use super::side::Side;
use crate::Error;
use crate::atoms::atom::{AtomId, Kind};
use crate::elf::Section;
use crate::error::text;

impl<'a> Resolution<'a> {
    /// A section with a name of the user's is one atom, so none of it can be replaced.
    pub(super) fn check_custom_sections(&self) -> Result<(), Error> {
        let is_custom = |side: &Side, id: AtomId| {
            let section = side.graph.section_of(id);
            side.kind(id) == Kind::Section
                && section.size > 0
                && !side.is_initialiser[id]
                && !matches!(section.name, b".comment" | b".note.gnu.property")
        };
        let (old, new) = (&self.base.side, &self.patch);
        let is_in_base = |id: AtomId| {
            let mut symbols = new.names.symbols(id);
            new.names.is_named(id)
                && symbols.all(|it| old.names.find(it.name).is_some_and(|id| !self.is_stale[id]))
        };
        let stale = old
            .ids()
            .find(|&id| is_custom(old, id) && self.is_stale[id]);
        let added = new.ids().find(|&id| is_custom(new, id) && !is_in_base(id));
        let found =
            (stale.map(|id| old.graph.describe(id))).or(added.map(|id| new.graph.describe(id)));
        found.map_or(Ok(()), |what| {
            Err(Error::unsupported(format!("a change to the {what}")))
        })
    }

    /// One function initialises all of a unit's thread-locals, and the patch has only some of them.
    pub(super) fn check_thread_locals(&self) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let initialises = |name: &[u8]| name == b"__tls_init" || name.starts_with(b"_ZTH");
        let is_stale =
            |id| self.is_stale[id] && old.names.symbols(id).any(|it| initialises(it.name));
        let is_new = |id: AtomId| {
            let mut names = new
                .names
                .symbols(id)
                .map(|it| it.name)
                .filter(|it| initialises(it));
            names.any(|name| self.is_live[PATCH][id] || old.names.find(name).is_none())
        };
        match old.ids().any(is_stale) || new.ids().any(is_new) {
            true => Err(Error::unsupported(
                "a change to the initialisers of thread-locals",
            )),
            false => Ok(()),
        }
    }

    /// The variables that both objects initialise must come in the same order. Any other must
    /// belong to the changed code, since a template's may be registering something.
    pub(super) fn check_initialisers(&mut self, replacement: &Replacement) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let [before, after] = [old, new].map(|side| {
            let variables = side.initialised_variables().into_iter();
            variables.map(|id| side.name(id)).collect::<Vec<_>>()
        });
        let known: FxHashSet<_> = before.iter().copied().collect();
        // An initialiser need not refer to a variable of an empty class.
        let is_unreferenced =
            |&id: &AtomId| new.is_writable_variable(id) && new.users[id].is_empty();
        let unreferenced = new.ids().filter(is_unreferenced).map(|id| new.name(id));
        // An optimised base may lack any variable, but only a template's can be new.
        let may_be_new =
            |name| !self.base.assumptions.optimises || (replacement.is_instantiated)(name);
        let is_unexplained = |name: &&'a [u8]| !(replacement.is_changed)(name) && may_be_new(name);
        let unknown = unreferenced.filter(|name| old.names.find(name).is_none());
        if let Some(name) = unknown.into_iter().find(is_unexplained) {
            return Err(Error::unsupported(format!(
                "the new variable {}",
                text(name)
            )));
        }
        if !self.has_initialisers {
            self.shortfall.has_new_initialiser = after
                .iter()
                .any(|name| !known.contains(name) && may_be_new(name));
            return Ok(());
        }
        let [before, after] = [before, after].map(|all| all.into_iter().filter(is_unexplained));
        match before.eq(after) {
            true => Ok(()),
            false => Err(Error::unsupported(
                "a change to the initialisers of templates",
            )),
        }
    }

    /// A reference into the middle of a string cuts it into atoms, which then match no string of the
    /// patch.
    pub(super) fn check_strings(&self) -> Result<(), Error> {
        let (old, new) = (self.base.side.graph.elf, self.patch.graph);
        let is_unmerged = |it: &&Section| {
            it.name.starts_with(b".rodata") && !it.has(elf::SHF_MERGE) && !it.has(elf::SHF_GROUP)
        };
        let constants: Vec<_> = old
            .sections
            .iter()
            .filter(is_unmerged)
            .map(|it| it.data)
            .collect();
        let is_in_base = |string: &[u8]| {
            let is_whole = |data: &[u8], at: usize| at == 0 || data[at - 1] == 0;
            constants
                .iter()
                .any(|data| memmem::find_iter(data, string).any(|at| is_whole(data, at)))
        };
        let is_string = |&id: &AtomId| {
            self.is_live[PATCH][id]
                && new.section_of(id).has(elf::SHF_STRINGS)
                && new.atoms[id].size() > 2
        };
        match self
            .patch
            .ids()
            .filter(is_string)
            .find(|&id| is_in_base(&new.atoms[id].bytes))
        {
            Some(id) => Err(Error::unsupported(format!(
                "a second copy of {}",
                new.describe(id)
            ))),
            None => Ok(()),
        }
    }

    /// Fails if an entity with a numbered name may now exist twice.
    pub(super) fn check_duplicates(&self) -> Result<(), Error> {
        let numbered = |at: usize| {
            let side = self.side(at);
            let has_identity = move |&id: &AtomId| {
                // Such as `__func__.1`, or C's `count.2`, which are in only one function's code.
                let is_static = !self.inlines_statics
                    && side.name(id).first().is_some_and(u8::is_ascii_alphabetic);
                let is_private = side.kind(id) == Kind::Variable
                    && (!side.is_writable(id) || is_static)
                    && !side.name(id).starts_with(b"_Z")
                    && !is_compound_literal(side.name(id))
                    && side.name(id).contains(&b'.');
                self.is_live[at][id]
                    && side.names.is_named(id)
                    && side.stable_names(id).next().is_none()
                    && !is_private
                    && side.is_callable(id)
                    && !(self.base.assumptions.optimises && is_clone(side, id))
            };
            side.ids().filter(has_identity).map(|id| side.name(id))
        };
        let old: FxHashSet<_> = numbered(BASE).map(without_numbers).collect();
        let twice = numbered(PATCH).find(|name| old.contains(&without_numbers(name)));
        // GCC counts unnamed types through the unit, even in names that other objects can see.
        let taken = self.patch.ids().filter(|&id| self.is_live[PATCH][id]);
        let used = taken.flat_map(|id| self.patch.uses(id).chain([id]));
        let renamed = (used.map(|id| self.patch.name(id)))
            .find(|name| memmem::find(name, b"._anon_").is_some());
        // Clang counts some lambdas through the unit, and a program can read a type's name.
        let base = &self.base.side;
        let is_new_type_name = |name: &&[u8]| {
            name.starts_with(b"_ZTS")
                && name.contains(&b'$')
                && base.ids().all(|id| base.name(id) != *name)
        };
        match twice
            .or(renamed)
            .or_else(|| numbered(PATCH).find(is_new_type_name))
        {
            Some(name) => Err(Error::unsupported(format!("a second {}", text(name)))),
            None => Ok(()),
        }
    }
}

/// A part or a specialised copy of a function, such as `f.cold`.
fn is_clone(side: &Side, id: AtomId) -> bool {
    side.kind(id) == Kind::Function && side.name(id).contains(&b'.')
}

/// At file scope it has one address, which any function can get from a constant.
pub fn is_compound_literal(name: &[u8]) -> bool {
    name.starts_with(b"__compound_literal") || name.starts_with(b".compoundliteral")
}
