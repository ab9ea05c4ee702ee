//! The cases in which a unit is compiled although its slice is the same, because a compiler lets
//! unused code influence the object or the warnings. Each module describes one.

pub mod default_arguments;
mod future_keywords;
mod global_attributes;
pub mod instantiations;
mod nullability;
pub mod overriders;
mod unsupported;

use recut_syntax::{Flags, Kind, Name, Names, Way};

use crate::change::delta::Delta;
use crate::change::explain;
use crate::slice::{Side, macros};
use crate::unit::Entry;

/// Why the unit must be compiled, by the rules that look only at the changed declarations. The
/// public modules have the rules that also need the code which depends on those.
pub fn obstacle(old: &Side, new: &Side, delta: &Delta, names: &Names) -> Option<String> {
    let was_macro = |&name: &Name| old.unit.providers(name).any(|(_, way)| way == Way::MACRO);
    let added = delta.added.iter().map(|&index| new.unit.entry(index));
    let defined = added.filter(|entry| entry.kind == Kind::Macro);
    let redefined: Vec<_> = defined.map(|it| it.decl.name).filter(was_macro).collect();
    if let Some(name) = macros::pasted(new.unit, &redefined, names) {
        let name = String::from_utf8_lossy(names.text(name));
        return Some(format!(
            "macro `{name}` changed, and its name may be pasted together"
        ));
    }
    if let Some(word) = future_keywords::find(new.unit, delta.changed(old.unit, new.unit)) {
        return Some(format!(
            "a use of `{word}` changed, and GCC warns of the first"
        ));
    }
    if nullability::is_annotated_file_changed(old.unit, new.unit, delta) {
        return Some(
            "a file with `_Nonnull` or the like changed, and Clang judges it whole".into(),
        );
    }
    let is_variable = |it: &&Entry| it.has(Flags::VARIABLE) && !it.has(Flags::TEMPLATED);
    if new.unit.options.registers_variables
        && let Some(entry) = delta.changed(old.unit, new.unit).find(is_variable)
    {
        let label = explain::label(entry, names);
        return Some(format!(
            "{label} changed, and the sanitizer registers every variable"
        ));
    }
    for (side, changed) in [(old, &delta.removed), (new, &delta.added)] {
        if let Some(entry) = global_attributes::find(side.unit, changed) {
            let label = explain::label(entry, names);
            return Some(format!(
                "{label} changed, and GCC applies its attribute to other code"
            ));
        }
    }
    unsupported::find(new, names)
}
