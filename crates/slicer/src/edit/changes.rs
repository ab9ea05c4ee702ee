//! Finds the used functions and variables whose code an edit may change.
//!
//! If only a function's body changed, that is all, because its callers' source does not depend on
//! it. Any other change concerns everything that mentions the changed name.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use recut_budget::spend;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Language, Name, Names, Tokens, Way, mix};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::change::delta::Delta;
use crate::change::explain::{self, Change};
use crate::slice::{Side, macros};
use crate::unit::{Entry, Index, NONE, SCATTERED_READ, Unit};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Why {
    /// It has the same tokens, and is written differently or shares a line with what changed.
    Layout,
    /// It is written the same, and has other numbers from `__LINE__` or `__COUNTER__`.
    Moved,
    Body,
    /// It is new, or others can see how it changed.
    Declaration,
    /// It mentions a name whose meaning may have changed.
    Uses(Name),
}

impl Why {
    pub fn is_rewritten(self) -> bool {
        !matches!(self, Self::Layout | Self::Moved)
    }
}

/// A declaration of the new text, and the one of the old text that it stands in for.
#[derive(Clone, Copy)]
pub struct Changed {
    pub before: Option<Index>,
    pub why: Why,
}

pub struct Changes {
    pub delta: Delta,
    pub macros: Vec<Name>,
    /// By index in the new text. It has unused declarations too, if their own text changed.
    pub changed: BTreeMap<Index, Changed>,
    /// In the old text, those that nothing stands in for.
    pub removed: Vec<Index>,
    /// By name: whether its meaning may have changed.
    pub is_followed: Vec<bool>,
}

impl Changes {
    pub fn between(old: &Side, new: &Side, names: &Names) -> Result<Self, Change> {
        let delta = Delta::between(&fingerprints(old.unit), &fingerprints(new.unit));
        let mut changes = Self {
            macros: delta.changed_macros(old.unit, new.unit),
            changed: BTreeMap::new(),
            removed: Vec::new(),
            is_followed: vec![false; new.unit.name_count()],
            delta,
        };
        changes.pair(old.unit, new.unit);
        let before: FxHashMap<_, _> = changes
            .delta
            .same
            .iter()
            .map(|&(old, new)| (new, old))
            .collect();
        for index in macros::users(new.unit, &changes.macros) {
            let why = match hides_body(new.unit, new.unit.entry(index)) {
                true => Why::Body,
                false => Why::Declaration,
            };
            if new.unit.entry(index).kind == Kind::Code {
                let before = before.get(&index).copied();
                changes
                    .changed
                    .entry(index)
                    .or_insert(Changed { before, why });
            }
        }
        changes.add_users(old, new, &before, names)?;
        Ok(changes)
    }

    pub fn adds_or_removes(&self) -> bool {
        !self.removed.is_empty() || self.changed.values().any(|it| it.before.is_none())
    }

    /// The entries of the old text that changed or are gone.
    pub fn old_entries(&self) -> impl Iterator<Item = Index> {
        let replaced = self.changed.values().filter_map(|it| it.before);
        replaced.chain(self.removed.iter().copied())
    }

    /// Pairs the definitions that have the same head and the same place among the others.
    fn pair(&mut self, old: &Unit, new: &Unit) {
        let same = &self.delta.same;
        let gap =
            |index, side: fn(&(Index, Index)) -> Index| same.partition_point(|it| side(it) < index);
        let is_code = |unit: &Unit, index| !matches!(unit.entry(index).kind, Kind::Macro);
        let mut removed: Vec<_> = self
            .delta
            .removed
            .iter()
            .copied()
            .filter(|&at| is_code(old, at))
            .collect();
        let mut first = 0;
        for &index in self.delta.added.iter().filter(|&&at| is_code(new, at)) {
            let (after, place) = (new.entry(index), gap(index, |it| it.1));
            first += removed[first..].partition_point(|&at| gap(at, |it| it.0) < place);
            let mut candidates = removed[first..]
                .iter()
                .take_while(|&&at| gap(at, |it| it.0) == place);
            let found =
                candidates.position(|&at| has_same_head(old.entry(at), after, new.language));
            let before = found.map(|at| {
                first += at;
                removed.remove(first)
            });
            let digest = |entry: &Entry| {
                Tokens::new(entry.text(), new.language).map(|it| it.digest_without_numbers())
            };
            let why = match before.map(|at| old.entry(at)) {
                Some(before)
                    if before.decl.tokens == after.decl.tokens && self.macros.is_empty() =>
                {
                    Why::Layout
                }
                Some(before) if hides_body(old, before) && hides_body(new, after) => {
                    let is_written_alike =
                        self.macros.is_empty() && before.decl.written == after.decl.written;
                    match is_written_alike && digest(before) == digest(after) {
                        true => Why::Moved,
                        false => Why::Body,
                    }
                }
                _ => Why::Declaration,
            };
            self.changed.insert(index, Changed { before, why });
        }
        self.removed = removed;
    }

    /// Follows changed names to the used code that mentions them.
    fn add_users(
        &mut self,
        old: &Side,
        new: &Side,
        before: &FxHashMap<Index, Index>,
        names: &Names,
    ) -> Result<(), Change> {
        let refuse = |entry: &Entry, why: &str| {
            Change::from(format!("{} {why}", explain::label(entry, names)))
        };
        let mut pending: Vec<Name> = Vec::new();
        let visible = self
            .changed
            .iter()
            .filter(|it| it.1.why == Why::Declaration);
        let old_entries = visible
            .clone()
            .filter_map(|it| it.1.before)
            .chain(self.removed.iter().copied());
        for index in old_entries.filter(|&at| old.slice.contains(at)) {
            let entry = old.unit.entry(index);
            if entry.kind == Kind::Code
                && !entry.has(Flags::FUNCTION | Flags::VARIABLE)
                && !entry.provides().is_empty()
            {
                return Err(refuse(entry, "changed, and is no function or variable"));
            }
            pending.extend(visible_names(new.unit, entry).ok_or_else(|| refuse(entry, UNNAMED))?);
        }
        let is_new_class = |name: Name| {
            name != Name::NONE && old.unit.providers(name).all(|it| it.1 == Way::MACRO)
        };
        for (&index, _) in visible.filter(|it| new.slice.contains(*it.0)) {
            let entry = new.unit.entry(index);
            if !is_new_class(entry.decl.owner) || entry.has(Flags::FOUND_OUTSIDE) {
                pending
                    .extend(visible_names(new.unit, entry).ok_or_else(|| refuse(entry, UNNAMED))?);
            }
        }
        while !pending.is_empty() {
            let round: FxHashSet<_> = pending
                .drain(..)
                .filter(|it| !std::mem::replace(&mut self.is_followed[it.index()], true))
                .collect();
            spend(new.unit.entries.len() * SCATTERED_READ);
            for index in new.slice.reached() {
                let entry = new.unit.entry(index);
                let known = self.changed.get(&index).map(|it| it.why);
                if entry.kind != Kind::Code || known == Some(Why::Declaration) {
                    continue;
                }
                let Some(name) = entry.mentioned_names().find(|name| round.contains(name)) else {
                    continue;
                };
                let is_in_head = |word| names.find(word).is_some_and(|it| round.contains(&it));
                if !hides_body(new.unit, entry) || words(entry.head()).any(is_in_head) {
                    if !entry.has(Flags::FUNCTION | Flags::VARIABLE) {
                        let name = names.text(name).as_bstr();
                        return Err(refuse(entry, &format!("mentions `{name}`, which changed")));
                    }
                    pending.extend(
                        visible_names(new.unit, entry).ok_or_else(|| refuse(entry, UNNAMED))?,
                    );
                }
                let (before, why) = (before.get(&index).copied(), Why::Uses(name));
                let changed = self.changed.entry(index).or_insert(Changed { before, why });
                if !changed.why.is_rewritten() {
                    changed.why = why;
                }
            }
        }
        Ok(())
    }
}

const UNNAMED: &str = "changed, and code can use it without naming it";

/// The names through which used code depends on it. `None` if there are other ways.
fn visible_names(unit: &Unit, entry: &Entry) -> Option<Vec<Name>> {
    let provided = entry
        .provides()
        .iter()
        .filter(|it| it.1.contains(Way::NAME));
    let provided: Vec<_> = provided.map(|it| it.0).collect();
    let acts_unnamed = entry.has(Flags::FORCED | Flags::AMBIENT | Flags::VIRTUAL | Flags::LIBRARY)
        && entry.has(Flags::FUNCTION | Flags::VARIABLE | Flags::AMBIENT);
    let emits_unnamed = entry.is_root && !entry.has(Flags::FUNCTION | Flags::VARIABLE)
        || entry.has(Flags::KEPT | Flags::INSTANTIATION);
    let is_implicit =
        |name: &Name| name.is_operator() || unit.outline.implicit_names.contains(name);
    let is_unnamed = acts_unnamed || emits_unnamed || provided.iter().any(is_implicit);
    (!is_unnamed).then_some(provided)
}

fn fingerprints(unit: &Unit) -> Vec<(Index, u128)> {
    let with_file = |(index, id): (Index, u128)| {
        let entry = unit.entry(index);
        let mut rows = entry.rows().filter(|_| entry.kind == Kind::Code);
        let place = rows
            .next()
            .map(|(file, row)| match entry.has(Flags::UNPARSED) {
                true => u128::from(file.path_hash) << 32 | u128::from(row.line),
                false => file.path_hash.into(),
            });
        (index, mix(id, place.unwrap_or(0)))
    };
    unit.ids().into_iter().map(with_file).collect()
}

fn has_same_head(old: &Entry, new: &Entry, language: Language) -> bool {
    let place = |entry: &Entry| {
        let file = entry
            .rows()
            .next()
            .map(|(file, row)| (file.path_hash, row.system));
        (
            entry.decl.name,
            entry.decl.position,
            entry.surroundings,
            entry.decl.body.is_some(),
            file,
        )
    };
    let has_same_tokens = || match [old, new].map(|entry| Tokens::new(entry.head(), language)) {
        [Ok(old), Ok(new)] => old.spellings().eq(new.spellings()),
        _ => false,
    };
    let is_alike =
        || old.decl.tokens == new.decl.tokens || new.decl.body.is_some() && has_same_tokens();
    !new.has(Flags::UNPARSED)
        && new.kind == Kind::Code
        && old.kind == Kind::Code
        && place(old) == place(new)
        && is_alike()
}

/// Whether other code compiles alike whatever the function's body or the variable's initialiser is.
pub fn hides_body(unit: &Unit, entry: &Entry) -> bool {
    let head: Vec<_> = words(entry.head()).collect();
    let has = |word: &str| head.contains(&word.as_bytes());
    if entry.decl.body.is_none()
        || has("constexpr")
        || has("consteval")
        || entry.has(Flags::INJECTS)
    {
        return false;
    }
    if !entry.has(Flags::FUNCTION) {
        // That it allocates is only a guess that it is no constant. The object has to confirm that.
        let allocates = entry.text().contains_str(" new ");
        return unit.language == Language::Cxx
            && allocates
            && !has("auto")
            && !entry.head().contains(&b'[');
    }
    // From version 21 on, Clang infers `noreturn` for a body that only throws or calls such a function.
    let body = &entry.text()[entry.head().len()..];
    let is_one_statement = body.iter().filter(|&&it| it == b';').count() == 1;
    if unit.infers_noreturn() && is_one_statement && !words(body).any(|it| it == b"return") {
        return false;
    }
    // An earlier declaration may have the attribute.
    let is_inlined = |it: &Entry| {
        it.has(Flags::ALWAYS_INLINE) && (it.decl.body.is_none() || std::ptr::eq(it, entry))
    };
    let declarations = entry.provides().iter().flat_map(|it| unit.providers(it.0));
    let mut declarations = declarations.map(|it| unit.entry(it.0)).filter(|it| {
        it.decl.owner == entry.decl.owner || entry.has(Flags::QUALIFIED) && it.parent == NONE
    });
    let deduces = || !Tokens::new(entry.head(), unit.language).is_ok_and(|it| !it.deduces_result());
    !(has("auto") && deduces() || declarations.any(is_inlined))
}
