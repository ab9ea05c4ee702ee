//! The warnings that an edit may start or end in code that it does not change.

use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Name, Names};
use rustc_hash::{FxHashMap, FxHashSet};

use super::extent::{NEW, OLD};
use super::symbols::SymbolPattern;
use super::{Edit, Presence};
use crate::change::explain::{self, Change};
use crate::evidence::private_fields;
use crate::unit::{Entry, Index, Unit};

impl Edit<'_> {
    /// The functions that have one of these lines, each given with its file. `None` if the edit
    /// concerns the code on any of them.
    pub fn unchanged_functions_at(&self, lines: &[(&[u8], u32)]) -> Option<Vec<SymbolPattern>> {
        let names = &*self.slicer.names();
        let has_line = |entry: &Entry| {
            let mut rows = entry.rows();
            let Some((file, first)) = rows.next().filter(|_| entry.kind == Kind::Code) else {
                return false;
            };
            let mut own = lines
                .iter()
                .filter(|it| it.0 == &*file.path && it.1 >= first.line);
            own.any(|it| entry.rows().any(|(_, row)| it.1 <= row.last_line))
        };
        let is_concerned = |unit: &Unit, is_checked: &[bool]| {
            (unit.entries.iter().zip(is_checked)).any(|it| *it.1 && has_line(it.0))
        };
        if lines.is_empty() {
            return Some(Vec::new());
        }
        if is_concerned(&self.old, &self.extent.is_checked[OLD])
            || is_concerned(&self.new, &self.extent.is_checked[NEW])
        {
            return None;
        }
        // Any code can be the first or the last to use a declaration.
        let warned: Vec<_> = self.new.entries.iter().filter(|it| has_line(it)).collect();
        let is_judged_by_use = |it: &&Entry| {
            it.must_be_used
                || self.new.is_in_unnamed_namespace(it)
                || it.has(Flags::PRIVATE_FIELDS) && self.new.options.clang
                || it.has(Flags::FUNCTION | Flags::VARIABLE)
                    && it.decl.body.is_none()
                    && it.has(Flags::INLINE | Flags::STATIC | Flags::TEMPLATED)
        };
        if (self.extent.is_rewritten[NEW].contains(&true) || self.changes.adds_or_removes())
            && warned.iter().any(is_judged_by_use)
        {
            return None;
        }
        let functions = warned.into_iter().filter(|it| it.has(Flags::HAS_BODY));
        Some(
            functions
                .map(|it| SymbolPattern::of(&self.new, it, names))
                .collect(),
        )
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
