//! Unchanged declarations that may mean something else in reduced text than in the unit.

use recut_syntax::scan::words;
use recut_syntax::{Flags, Language, Names, Stub};
use rustc_hash::FxHashMap;

use super::Edit;
use super::inlining::has_static_local;
use super::linkage::{is_internal, is_read_only};
use super::mentions::is_self_starting;
use crate::change::explain::{self, Change};
use crate::slice::reach::Reach;
use crate::unit::{Entry, Index, Unit};

impl Edit<'_> {
    pub(super) fn check_context(&self, context: &Reach, names: &Names) -> Result<(), Change> {
        let unit = &self.new;
        let mut values: FxHashMap<_, usize> = FxHashMap::default();
        for entry in unit.entries.iter().filter(|_| unit.options.optimises) {
            if let Some(value) = mergeable_value(unit, entry) {
                *values.entry(value).or_default() += 1;
            }
        }
        for index in unit.indices().filter(|&at| context.is_named(at)) {
            let entry = unit.entry(index);
            let has_twin = || mergeable_value(unit, entry).is_some_and(|it| values[&it] > 1);
            let why = if is_observable_friend(unit, entry) {
                "is defined only once some code instantiates its class"
            } else if !context.contains(index) {
                continue;
            } else if is_self_starting(unit, entry) {
                "is emitted whenever it is instantiated"
            } else if !unit.options.optimises {
                continue;
            } else if context.stub_of(index) == Stub::Keep && self.may_copy_state(index) {
                "has a static variable, and may be inlined"
            } else if has_twin() {
                "may have been merged with an equal constant"
            } else {
                continue;
            };
            return Err(format!("{} {why}", explain::label(entry, names)).into());
        }
        Ok(())
    }

    /// GCC's symbols for the static variables of C do not show which function they are in.
    fn may_copy_state(&self, index: Index) -> bool {
        self.new.language == Language::C
            && has_static_local(self.new.entry(index))
            && !self.dependents.entries.contains_key(&index)
            && !self.changes.changed.contains_key(&index)
    }
}

/// A constraint can tell whether such a friend has been defined, without leaving a symbol.
fn is_observable_friend(unit: &Unit, entry: &Entry) -> bool {
    [Flags::TEMPLATED, Flags::INJECTS, Flags::HAS_BODY]
        .iter()
        .all(|&it| entry.has(it))
        && !unit.is_standard(entry)
        && !entry.decl.name.is_operator()
        && words(entry.head()).any(|it| matches!(it, b"auto" | b"constexpr" | b"consteval"))
}

/// The initialiser of an internal array or structure, which an optimiser may keep only once.
fn mergeable_value(unit: &Unit, entry: &Entry) -> Option<Vec<u8>> {
    let value = &entry.text()[entry.head().len()..];
    let is_mergeable = entry.has(Flags::VARIABLE)
        && !entry.has(Flags::SYSTEM | Flags::TEMPLATED)
        && (entry.head().contains(&b'[') || value.contains(&b'{'))
        && value.iter().any(u8::is_ascii_alphanumeric)
        && (entry.has(Flags::CONSTANT) || is_internal(unit, entry) && is_read_only(entry));
    let visible = value.iter().filter(|it| !it.is_ascii_whitespace());
    is_mergeable.then(|| visible.copied().collect())
}
