//! Once a file has `_Nonnull` or the like, Clang warns of the pointers in it that have no such
//! annotation. So changing one declaration can add or remove warnings about all the others.

use recut_syntax::{Flags, Kind};
use rustc_hash::FxHashSet;

use crate::change::delta::Delta;
use crate::unit::{Entry, Unit};

/// Whether code changed in a file that has such an annotation, before the edit or after it.
pub fn is_annotated_file_changed(old: &Unit, new: &Unit, delta: &Delta) -> bool {
    let file_of = |entry: &Entry| entry.rows().next().map(|(file, _)| file.path_hash);
    let code = delta.changed(old, new).filter(|it| it.kind == Kind::Code);
    let changed_files: FxHashSet<_> = code.map(file_of).collect();
    if changed_files.is_empty() {
        return false;
    }
    let mut entries = old.entries.iter().chain(&new.entries);
    entries.any(|it| it.has(Flags::NULLABILITY) && changed_files.contains(&file_of(it)))
}
