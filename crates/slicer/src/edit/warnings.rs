//! The warnings that an edit may start or end in code that it does not change.

use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Name, Names};
use rustc_hash::{FxHashMap, FxHashSet};

use super::extent::{NEW, OLD};
use super::symbols::SymbolPattern;
use super::{Edit, Presence};
use crate::change::explain::{self, Change};
use crate::change::messages::{self, Followed, Location};
use crate::evidence::private_fields;
use crate::unit::{Entry, Index};

impl Edit<'_> {
    /// For lines that the old text's messages name: where each is now if it is in a declaration, and
    /// the functions that have one. `None` if the edit concerns the code on any of them.
    pub fn follow_warned(
        &self,
        warned: &[Location],
    ) -> Option<(Vec<Option<u32>>, Vec<SymbolPattern>)> {
        let (names, same) = (&*self.slicer.names(), self.changes.delta.same.iter());
        let followed = messages::follow([&self.old, &self.new], same.copied(), warned)?;
        let may_change_uses =
            self.extent.is_rewritten[NEW].contains(&true) || self.changes.adds_or_removes();
        let mut functions = FxHashMap::default();
        for &Followed { entries, .. } in followed.iter().flatten() {
            let entry = self.new.entry(entries[NEW]);
            let is_checked = |side: usize| self.extent.is_checked[side][entries[side] as usize];
            if is_checked(OLD)
                || is_checked(NEW)
                || may_change_uses && messages::is_judged_by_use(&self.new, entry)
            {
                return None;
            }
            if entry.has(Flags::HAS_BODY) {
                let pattern = || SymbolPattern::of(&self.new, entry, names);
                functions.entry(entries[NEW]).or_insert_with(pattern);
            }
        }
        Some((
            messages::lines(&followed),
            functions.into_values().collect(),
        ))
    }

    /// The declarations that may have lost their last use, where the object cannot show it. They go
    /// into the text with their warnings on, and so does the code that may still use them.
    pub(super) fn watched(
        &self,
        presence: &dyn Fn(&Entry) -> Presence,
        is_seed: &mut [bool],
        names: &Names,
    ) -> Result<FxHashSet<Index>, Change> {
        let unit = &self.new;
        let mut watched = FxHashSet::default();
        let mut users: FxHashMap<Name, Option<Index>> = FxHashMap::default();
        for &name in self.mentions.old.union(&self.mentions.reached) {
            for index in unit.providers(name).map(|it| it.0) {
                let entry = unit.entry(index);
                if entry.must_be_used
                    && entry.has(Flags::FUNCTION | Flags::VARIABLE)
                    && presence(entry) != Presence::Referenced
                {
                    watched.insert(index);
                    users.extend(self.mentions.lost.contains(&name).then_some((name, None)));
                }
            }
        }
        for (index, entry) in unit.indices().zip(&unit.entries) {
            let may_have_members = !entry.has(Flags::FUNCTION | Flags::VARIABLE)
                || entry.has(Flags::RETURNS_LOCAL_ALIAS);
            if entry.must_be_used && may_have_members {
                let has_members = entry
                    .has(Flags::FIELD_USED_BY_TEMPLATE | Flags::RETURNS_LOCAL_ALIAS)
                    || words(entry.text()).any(|it| it == b"static");
                if has_members
                    && entry
                        .mentioned_names()
                        .any(|it| self.mentions.lost.contains(&it))
                {
                    return Err(format!(
                        "a member of {} may have lost its last use",
                        explain::label(entry, names)
                    )
                    .into());
                }
            }
            for name in entry
                .mentioned_names()
                .filter(|_| !users.is_empty())
                .collect::<Vec<_>>()
            {
                let is_user = entry.kind == Kind::Code && entry.decl.name != name;
                users
                    .entry(name)
                    .and_modify(|user| *user = user.or(is_user.then_some(index)));
            }
        }
        let mut seeds: Vec<_> = users.into_values().flatten().collect();
        if unit.options.clang {
            let old = self.changes.old_entries().map(|at| self.old.entry(at));
            let changed: Vec<_> = old
                .chain(self.changes.changed.keys().map(|&at| unit.entry(at)))
                .collect();
            seeds.extend(self.allocators_and_deleters(&changed));
            for (class, code) in private_fields::users_of_fields(unit, &changed) {
                let is_named = |name: Name| {
                    self.mentions.old.contains(&name) && name != unit.entry(class).decl.name
                };
                if self.changes.adds_or_removes()
                    || unit.entry(class).mentioned_names().any(is_named)
                {
                    watched.insert(class);
                    seeds.extend(code);
                }
            }
        }
        for index in watched.iter().copied().chain(seeds) {
            is_seed[index as usize] = true;
        }
        Ok(watched)
    }

    /// Clang checks each `delete` of a field against the `new` in the constructors of its class.
    fn allocators_and_deleters(&self, changed: &[&Entry]) -> impl Iterator<Item = Index> {
        let allocates = |it: &Entry| {
            it.decl.name == it.decl.owner
                && it.has(Flags::HAS_BODY)
                && words(it.text()).any(|it| it == b"new")
        };
        let is_concerned = changed
            .iter()
            .any(|it| it.has(Flags::DELETES) || allocates(it));
        let used = self
            .new
            .indices()
            .filter(move |&at| is_concerned && self.is_used[at as usize]);
        used.filter(move |&at| {
            let entry = self.new.entry(at);
            !self.new.is_standard(entry)
                && entry.has(Flags::FUNCTION)
                && (entry.has(Flags::DELETES) || allocates(entry))
        })
    }
}
