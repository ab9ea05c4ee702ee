//! An instantiation takes its attributes and its position from the declarations before its first use. So unused code
//! between a template's declaration and its definition changes what used code gets.

use bstr::ByteSlice;

use crate::explain::Side;
use crate::names::Way;
use crate::segment::Flags;
use crate::unit::{Entry, Index, NONE};

/// A used template that changed code names, and to which a later declaration adds something.
pub fn find(&Side { unit, slice }: &Side, changed: &[Index]) -> Option<Index> {
    let mut first_use = vec![Index::MAX; unit.name_count()];
    for &index in changed {
        let mentions = unit.entry(index).mentions().iter();
        for mention in mentions.filter(|it| it.way.contains(Way::NAME)) {
            let first = &mut first_use[mention.name.index()];
            *first = index.min(*first);
        }
    }
    slice.reached().find(|&index| {
        let entry = unit.entry(index);
        if !entry.has(Flags::TEMPLATED) || entry.has(Flags::SYSTEM) {
            return false;
        }
        // Instantiating a class declares all of its members.
        let name = match entry.has(Flags::QUALIFIED) {
            true => entry.decl.owner,
            false => entry.decl.name,
        };
        let used_at = first_use[name.index()];
        let is_earlier_template = |(earlier, _): (Index, Way)| {
            earlier < used_at && unit.entry(earlier).has(Flags::TEMPLATED)
        };
        name.some().is_some()
            && used_at < index
            && entry.parent == NONE
            && may_add_something(entry)
            && unit.providers(name).any(is_earlier_template)
    })
}

/// A free function with no attribute is most likely just another overload.
fn may_add_something(entry: &Entry) -> bool {
    let head = entry.text().split_str("{").next().unwrap_or_default();
    let has_attribute = || head.contains_str("__attribute") || head.contains_str("[[");
    !entry.has(Flags::FUNCTION) || entry.has(Flags::QUALIFIED) || has_attribute()
}
