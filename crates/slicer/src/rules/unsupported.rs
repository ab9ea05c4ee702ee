//! Finds language features that recut does not know, mostly because they are too new. Such code may
//! use what it does not name, as reflection does, or hold its position as data, as a contract does.

use recut_syntax::{Language, Name, Names, Way};
use recut_syntax::{NEWEST_C, NEWEST_CXX};

use crate::slice::Side;

/// The first such thing in the slice, in the user's terms.
pub fn find(&Side { unit, slice }: &Side, names: &Names) -> Option<String> {
    let (newest, standard) = match unit.language {
        Language::C => (NEWEST_C, "C23"),
        Language::Cxx => (NEWEST_CXX, "C++23"),
    };
    if unit.standard().is_some_and(|version| version > newest) {
        return Some(format!("its language is newer than {standard}"));
    }
    let is_macro = |&name: &Name| {
        let mut declared = unit.providers(name);
        declared.any(|(_, way)| way == Way::MACRO)
            || names.text(name).ends_with(b"__")
            || names.text(name).starts_with(b"__builtin_")
    };
    let segments = unit.outline.segments.iter();
    if let Some(name) = segments
        .flat_map(|it| it.pragma_words.clone())
        .find(is_macro)
    {
        let name = String::from_utf8_lossy(names.text(name));
        return Some(format!(
            "a pragma has `{name}`, whose value the preprocessor does not show"
        ));
    }
    // A reserved word that is only ever called, and that nothing declares, is the compiler's own.
    let is_keyword = |&name: &Name| {
        slice.is_marked(name, Way::MAYBE_KEYWORD)
            && !slice.is_marked(name, Way::NO_KEYWORD)
            && unit.providers(name).all(|(_, way)| way != Way::NAME)
    };
    let word = (slice.reached())
        .find_map(|index| unit.entry(index).decl.unknown.some())
        .or_else(|| Name::all(unit.name_count()).find(is_keyword))?;
    let word = String::from_utf8_lossy(names.text(word));
    Some(format!("it has `{word}`, which recut does not know"))
}
