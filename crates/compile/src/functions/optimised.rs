//! Which definitions of an optimised base can stay.
//!
//! Any instantiation that the changed code's dependents lead to may have a copy of that code, under
//! a name that does not show it. So only what the rest of the unit leads to stays.

use bstr::ByteSlice;
use recut_object::patch::{Base, Definition};
use recut_slicer::Edit;
use recut_splice::Refusal;
use rustc_hash::FxHashSet;

use crate::prepared::refuse;

/// `changed` are the definitions of the changed code and its dependents. Returns all that are stale.
pub fn stale_definitions(
    base: &Base,
    edit: &Edit,
    changed: &FxHashSet<Definition>,
) -> Result<FxHashSet<Definition>, Refusal> {
    let is_of_edit = |name| edit.definitions.iter().any(|it| it.symbols.matches(name));
    // The optimiser may have found two functions equal, and kept one with both names.
    let mut names = changed.iter().flat_map(|&it| base.names(it));
    if let Some(name) = names.find(|&name| !is_of_edit(name)) {
        return refuse(format!("{} is tied to the changed code", name.as_bstr()));
    }
    for pointer in edit.pointers() {
        let is_own = |&it: &Definition| !base.is_function(it) && pointer.matches(base.name(it));
        let own: Vec<_> = base.definitions().filter(is_own).collect();
        if own.is_empty() || !own.iter().all(|&it| base.is_writable(it)) {
            return refuse("a constant points to the changed code");
        }
    }
    let is_root = |it| {
        let name = base.name(it);
        match base.is_local(it) {
            true if base.is_function(it) && base.is_callable(it) => !edit.definers(name).is_empty(),
            true => base.users(it).is_empty() && edit.is_marked_used(name),
            false => edit.misses(name),
        }
    };
    let kept = base.kept(changed, is_root).or_else(refuse)?;
    for definition in base.definitions() {
        let name = base.name(definition);
        // GCC inlines a virtual function without a test if it knows every class that has one.
        let is_known_class =
            base.assumptions.is_gcc && base.is_local(definition) && name.starts_with(b"_ZTV");
        let has_code = base.is_function(definition) && kept.contains(&definition);
        if (is_known_class || has_code) && edit.names_dependent(name)
            || is_known_class && changed.contains(&definition)
        {
            return refuse(format!("{} may lead to the changed code", name.as_bstr()));
        }
    }
    Ok(base.definitions().filter(|it| !kept.contains(it)).collect())
}
