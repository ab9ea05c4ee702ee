//! What is different when the base and the patch are optimised.
//!
//! Each compile believes that it sees every use of what is internal. It may change how such a
//! function is called, or drop the stores to a variable. So the two objects share an internal
//! function only if its address is taken, and an internal variable only if it is a constant.

use rustc_hash::FxHashSet;

use super::base::{Base, Definition};
use super::checks::is_compound_literal;
use super::resolution::{BASE, Node, PATCH, Replacement, Resolution};
use crate::Error;
use crate::atoms::atom::{AtomId, Kind, Target};

impl Base<'_> {
    /// The definitions that stay if `stale` ones go: those that the unit's exports and initialisers
    /// lead to, or any that `is_root` accepts. Fails if their code refers to a stale definition.
    pub fn kept(
        &self,
        stale: &FxHashSet<Definition>,
        is_root: impl Fn(Definition) -> bool,
    ) -> Result<FxHashSet<Definition>, Error> {
        let side = &self.side;
        let is_stale = |id| stale.contains(&Definition(id));
        let stays = |&id: &AtomId| {
            side.kind(id) == Kind::Section && (side.group(id).is_empty() || side.is_initialiser[id])
                || side.names.is_exported(id)
                || side.graph.atoms[id].maybe_used
                || side.names.is_named(id) && is_root(Definition(id))
        };
        let mut pending: Vec<_> = side
            .ids()
            .filter(|&id| !is_stale(id) && stays(&id))
            .collect();
        let mut kept: FxHashSet<_> = pending.iter().copied().map(Definition).collect();
        while let Some(id) = pending.pop() {
            for used in side.uses(id).chain(side.group(id).iter().copied()) {
                if !is_stale(used) {
                    pending.extend(kept.insert(Definition(used)).then_some(used));
                } else if side.kind(id) == Kind::Function {
                    let [user, used] = [id, used].map(|it| side.graph.describe(it));
                    return Err(Error::unsupported(format!("the use of {used} in {user}")));
                }
            }
        }
        Ok(kept)
    }
}

impl Resolution<'_> {
    /// Whether this definition of the patch may give way to the base's.
    pub(super) fn may_yield(&self, id: AtomId) -> bool {
        let (new, marker) = (&self.patch, self.stub_marker);
        let mut references = new.graph.atoms[id].references.iter();
        new.is_callable(id)
            || references.any(|it| matches!(it.target, Target::Symbol(name) if name == marker))
    }

    /// Checks what the objects share, and each variable that the patch's code uses.
    pub(super) fn check_variables(&self, replacement: &Replacement) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let initialised = old.initialised_variables();
        let taken = new.ids().filter(|&id| self.is_live[PATCH][id]);
        let used: FxHashSet<_> = taken.flat_map(|id| new.uses(id)).collect();
        // The optimiser may have merged two equal definitions, since only one had its address taken.
        for own in self.used_by_patch().map(|it| it.0) {
            if old.is_local(own) && old.names.symbols(own).nth(1).is_some() {
                let merged = old.graph.describe(own);
                return Err(Error::unsupported(format!("sharing {merged}")));
            }
        }
        let is_variable = |&id: &AtomId| new.kind(id) == Kind::Variable && new.names.is_named(id);
        for id in used.into_iter().filter(is_variable) {
            let (name, is_state) = (new.name(id), new.is_local(id) && new.is_writable(id));
            let is_right = match self.in_place_of(Node { side: PATCH, id }) {
                Some(Node {
                    side: BASE,
                    id: own,
                }) => {
                    let [before, after] = [&old.graph.atoms[own], &new.graph.atoms[id]];
                    let alignment = new.graph.section_of(id).alignment();
                    // Clang drops no store to a variable whose address matters.
                    let is_complete = self.base.assumptions.is_gcc || before.address_significant;
                    let is_constant = initialised.contains(&own)
                        && is_complete
                        && (replacement.is_constant)(name);
                    before.size() == after.size()
                        && old.graph.section_of(own).alignment() >= alignment
                        && before.range.start.is_multiple_of(alignment)
                        && (new.is_writable(id) || before.bytes == after.bytes)
                        && (!is_state || is_constant)
                }
                // GCC may have relied on there being no object of an internal class.
                _ if new.is_local(id) && name.starts_with(b"_ZTV") => {
                    !self.base.assumptions.is_gcc || old.names.find(name).is_some()
                }
                _ if is_compound_literal(name) => false,
                // The symbol of a static variable in C need not name its function.
                _ => !is_state || (replacement.is_changed_variable)(name) || is_static_in_c(name),
            };
            if !is_right {
                let variable = new.graph.describe(id);
                return Err(Error::unsupported(format!("sharing {variable}")));
            }
        }
        Ok(())
    }
}

fn is_static_in_c(name: &[u8]) -> bool {
    name.contains(&b'.') && !name.starts_with(b"_Z") && !name.starts_with(b".")
}
