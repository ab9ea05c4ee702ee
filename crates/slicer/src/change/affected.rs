//! Follows names backwards: from changed declarations to all unused code that may depend on them.
//!
//! A declaration is unused because the slice does not mention its name, or not that of its class.
//! Whatever depends on it must mention that name, directly or through other unused code. So
//! following the name never leads into the slice.

use recut_budget::spend;
use recut_syntax::{Flags, Kind, Name, NameFilter, Way};

use crate::slice::Side;
use crate::unit::{Entry, Index, NONE, SCATTERED_READ};

/// The names through which other code can depend on this entry.
pub fn triggers(&Side { unit, slice }: &Side, index: Index) -> Vec<Name> {
    let names_of = |index| {
        let provided = unit.entry(index).provides().iter();
        provided
            .filter(|it| it.1.contains(Way::NAME))
            .map(|it| it.0)
    };
    let mut outermost = index;
    while let parent = unit.entry(outermost).parent
        && parent != NONE
        && !slice.contains(parent)
    {
        outermost = parent;
    }
    let mut names: Vec<Name> = match unit.qualifying_class(unit.entry(outermost)) {
        Some(class) if slice.is_named(outermost) && !slice.contains(outermost) => vec![class],
        _ => names_of(outermost).collect(),
    };
    if unit.entry(index).has(Flags::FOUND_OUTSIDE) {
        names.extend(names_of(index));
    }
    names
}

pub struct Affected<'a> {
    side: &'a Side<'a>,
    flags: Vec<bool>,
    is_trigger: Vec<bool>,
    filter: NameFilter,
    grew: bool,
}

impl<'a> Affected<'a> {
    /// `outside` are the triggers of the changes on the other side of the comparison.
    pub fn of(side: &'a Side<'a>, changed: &[Index], outside: &[Name]) -> Vec<bool> {
        let unit = side.unit;
        let mut affected = Self {
            side,
            flags: vec![false; unit.entries.len()],
            is_trigger: vec![false; unit.name_count()],
            filter: NameFilter::default(),
            grew: false,
        };
        outside.iter().for_each(|&name| affected.watch(name));
        changed.iter().for_each(|&index| affected.add(index));
        while std::mem::take(&mut affected.grew) {
            spend(unit.entries.len() * SCATTERED_READ);
            for index in unit.indices() {
                if !affected.flags[index as usize]
                    && !side.slice.contains(index)
                    && affected.depends(unit.entry(index))
                {
                    affected.add(index);
                }
            }
        }
        affected.flags
    }

    fn add(&mut self, index: Index) {
        self.flags[index as usize] = true;
        for name in triggers(self.side, index) {
            self.watch(name);
        }
    }

    fn watch(&mut self, name: Name) {
        if !std::mem::replace(&mut self.is_trigger[name.index()], true) {
            self.filter.add(name);
            self.grew = true;
        }
    }

    fn depends(&self, entry: &Entry<'a>) -> bool {
        if entry.is_punctuation || entry.kind != Kind::Code {
            return false;
        }
        entry.parent != NONE && self.flags[entry.parent as usize]
            || entry.names.meets(self.filter)
                && entry
                    .mentioned_names()
                    .any(|name| self.is_trigger[name.index()])
    }
}
