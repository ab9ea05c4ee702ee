//! An edit to code that the unit uses, and the reduced text from which only the functions that it
//! concerns can be compiled.
//!
//! This module knows declarations, and the object knows symbols. The two meet in
//! [`SymbolPattern`].

mod changes;
mod obstacles;
mod reduce;
mod statements;
mod symbols;

use std::cell::OnceCell;

use bstr::ByteSlice;
use recut_syntax::mangling::mangled_names;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Kind, Language, Name, Names, Outline, bounded};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::change::affected::{Affected, triggers};
use crate::change::delta::Delta;
use crate::change::explain::{self, Change};
use crate::change::lines::{self, LineMap};
use crate::change::nearby::{EditedNames, Nearby, STEPS};
use crate::compare::{both, check_affected};
use crate::evidence::applied::Applied;
use crate::guard::Guard;
use crate::rules;
use crate::slice::Side;
use crate::slice::reach::{Depth, Reach};
use crate::unit::{Entry, Index, NONE, Unit};
use crate::{Error, Options, Slicer, Sources};
use changes::{Changed, Changes, Why};
pub use reduce::{Presence, Reduced, Selection};
pub use symbols::SymbolPattern;
use symbols::{mangled, operator_part, outer_name};

/// A declaration of the new text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeclarationId(Index);

/// A used function or variable that has to be compiled again, or is gone.
pub struct ChangedDefinition {
    pub symbols: SymbolPattern,
    /// As the user would name it.
    pub label: String,
    /// Such as "was edited".
    pub reason: String,
    /// It is a variable whose old value or type may be known elsewhere in the object, unless the
    /// program can write to it.
    pub must_be_writable: bool,
    /// It differs in more than its layout and its line numbers.
    pub is_rewritten: bool,
    /// It mentions a name that it did not, or one whose meaning has changed.
    pub may_call_more: bool,
    pub is_removed: bool,
}

pub struct Edit<'a> {
    pub definitions: Vec<ChangedDefinition>,
    /// A variable changed whose initialiser may run code.
    pub changes_initialisers: bool,
    /// For the unused code that the edit affects, as in a slice hit.
    pub guard: Guard,
    pub may_reword_messages: bool,
    /// For each changed file, if there is debug info.
    pub lines: Vec<LineMap>,
    slicer: &'a Slicer,
    old: Unit<'a>,
    new: Unit<'a>,
    changes: Changes,
    /// By entry of the old text: it changed or depends on a change.
    was_checked: Vec<bool>,
    /// These four are by entry of the new text.
    is_used: Vec<bool>,
    /// It changed or depends on a change, so the compiler has to see all of it.
    is_checked: Vec<bool>,
    /// It is checked, and differs in more than its layout and its line numbers.
    may_instantiate: Vec<bool>,
    /// The changed statements are likely to lead to it.
    is_nearby: Vec<bool>,
    has_new_declarations: bool,
    old_mentions: FxHashSet<Name>,
    /// Of the declarations that must be used, and that the old code may have used.
    reached_names: FxHashSet<Name>,
    new_mentions: Vec<Name>,
    lost_mentions: FxHashSet<Name>,
    /// The mangled names of the templates that the old code may have instantiated, and that define
    /// variables.
    old_variable_templates: Vec<Vec<u8>>,
    /// The definitions that are no templates, by a name that their symbols have.
    by_name: FxHashMap<Name, Vec<(Index, OnceCell<SymbolPattern>)>>,
    explicit_instantiations: Vec<(Index, Vec<u8>)>,
}

impl From<recut_syntax::Error> for Change {
    fn from(error: recut_syntax::Error) -> Self {
        error.to_string().into()
    }
}

impl From<Error> for Change {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

impl<'a> Edit<'a> {
    /// The arrays have the old text first. `changed_files` are those that both texts read, with
    /// different contents.
    pub fn between(
        slicer: &'a Slicer,
        outlines: [&'a Outline; 2],
        sources: [&dyn Sources; 2],
        changed_files: &[&[u8]],
        options: Options,
    ) -> Result<Self, Change> {
        let bytes = outlines.map(Outline::text_length);
        bounded(bytes[0].max(bytes[1]), || {
            Self::read(slicer, outlines, sources, changed_files, options)
        })
    }

    fn read(
        slicer: &'a Slicer,
        [old, new]: [&'a Outline; 2],
        sources: [&dyn Sources; 2],
        changed_files: &[&[u8]],
        options: Options,
    ) -> Result<Self, Change> {
        let name_count = slicer.names().count();
        let (old_unit, new_unit) =
            both(old, new, |outline| Unit::new(outline, options, name_count));
        let (old_unit, new_unit) = (old_unit?, new_unit?);
        if (old_unit.final_pragmas, old.macro_stack) != (new_unit.final_pragmas, new.macro_stack) {
            return Err("a pragma changed".to_owned().into());
        }
        let (old_slice, new_slice) = both(&old_unit, &new_unit, Reach::slice);
        let [old, new] = [(&old_unit, &old_slice), (&new_unit, &new_slice)]
            .map(|(unit, slice)| Side { unit, slice });
        let names = &*slicer.names();
        obstacles::in_unit(&old, names)?;
        obstacles::in_unit(&new, names)?;
        let changes = Changes::between(&old, &new, names)?;
        if let Some(why) = rules::obstacle(&old, &new, &changes.delta, names) {
            return Err(why.into());
        }
        let old_entries = || changes.old_entries().map(|at| old.unit.entry(at));
        let new_entries = || changes.changed.keys().map(|&at| new.unit.entry(at));
        old_entries().try_for_each(|entry| obstacles::in_declaration(old.unit, entry, names))?;
        new_entries().try_for_each(|entry| obstacles::in_declaration(new.unit, entry, names))?;
        obstacles::in_pairs(old.unit, new.unit, &changes, names)?;
        obstacles::in_layout([old.unit, new.unit], sources, &changes, names)?;

        let [was_checked, is_checked] = affected(&old, &new, &changes);
        let (mut was_rewritten, mut may_instantiate) = (was_checked.clone(), is_checked.clone());
        let mut edited = [EditedNames::default(), EditedNames::default()];
        for (&index, changed) in &changes.changed {
            if let (Why::Body, Some(at)) = (changed.why, changed.before)
                && let Some([before, after]) = statements::differing_names(
                    [old.unit.entry(at), new.unit.entry(index)],
                    new.unit.language,
                    names,
                )
            {
                edited[0].insert(at, before);
                edited[1].insert(index, after);
            }
            if !changed.why.is_rewritten() {
                may_instantiate[index as usize] = false;
                changed
                    .before
                    .inspect(|&at| was_rewritten[at as usize] = false);
            }
        }
        let mut guard = Guard::default();
        let mut may_reword_messages = options.clang && !changes.macros.is_empty();
        for (side, rewritten, is_old) in [
            (&old, &was_rewritten, true),
            (&new, &may_instantiate, false),
        ] {
            // Two steps from used code lead to some recursive template in nearly any large project.
            let nearby = || {
                Nearby::within(
                    1,
                    side.unit,
                    rewritten,
                    &edited[usize::from(!is_old)],
                    names,
                )
            };
            may_reword_messages |=
                check_affected(side, rewritten, nearby, is_old, &mut guard, names)?;
            let nearby = nearby();
            let changed = side.unit.indices().filter(|&at| rewritten[at as usize]);
            let applied = Applied::by(
                side.unit,
                nearby.entries().map(|it| it.0).chain(changed),
                rewritten,
            );
            may_reword_messages |= applied.is_any;
            guard.spellings.add(&applied, names);
        }
        let mut context = Reach::new(old.unit, Depth::Stubbed(&was_rewritten));
        context.add_all(|at| was_rewritten[at as usize]);
        if was_rewritten.contains(&true) {
            context.add_implicit_names();
        }
        let was_reached = context.reached().map(|at| old.unit.entry(at));
        let reached_names = was_reached
            .filter(|it| it.must_be_used)
            .map(|it| it.decl.name)
            .collect();
        let old_variable_templates = variable_templates(old.unit, &context, names)?;
        if !options.clang {
            guard.spellings.earlier = earlier_templates(&old, &was_rewritten, &changes, names);
        }
        let nearby = Nearby::of(new.unit, &is_checked, names);
        if let Some((_, entry)) = nearby
            .entries()
            .find(|it| it.1.has(Flags::READS_TYPE_NAMES) && it.1.has(Flags::TEMPLATED))
        {
            return Err(format!(
                "{} computes with the names of types",
                explain::label(entry, names)
            )
            .into());
        }

        let nearby = Nearby::within(STEPS, new.unit, &may_instantiate, &edited[1], names);
        let is_nearby = new.unit.indices().map(|at| nearby.contains(at)).collect();

        let mentions = |unit: &Unit, is_checked: &[bool]| -> FxHashSet<Name> {
            let entries = unit.entries.iter().zip(is_checked).filter(|it| *it.1);
            entries.flat_map(|it| it.0.mentioned_names()).collect()
        };
        let (old_mentions, mut new_mentions) = (mentions(old.unit, &was_checked), Vec::new());
        let mut lost_mentions = FxHashSet::default();
        for (&index, changed) in &changes.changed {
            let [before, after] = [
                changed.before.map(|at| old.unit.entry(at)),
                Some(new.unit.entry(index)),
            ]
            .map(|it| {
                it.into_iter()
                    .flat_map(Entry::mentioned_names)
                    .collect::<FxHashSet<_>>()
            });
            new_mentions.extend(
                after
                    .difference(&before)
                    .filter(|_| new.slice.contains(index)),
            );
            lost_mentions.extend(before.difference(&after));
        }
        lost_mentions.extend(
            changes
                .removed
                .iter()
                .flat_map(|&at| old.unit.entry(at).mentioned_names()),
        );

        let mut lines = match options.debug_info {
            true => line_maps(&old, &new, &changes, changed_files)?,
            false => Vec::new(),
        };
        // GCC places the unit's initialisers at its very end.
        for map in &mut lines {
            map.extend_to(
                sources[0]
                    .read(&map.path)
                    .map_or(0, |text| text.lines().count() + 1),
            );
        }
        let definitions = changed_definitions(&old, &new, &changes, names);
        let initialises =
            |entry: &Entry| entry.has(Flags::VARIABLE) && reduce::may_initialise(new.unit, entry);
        let changes_initialisers = new.unit.language == Language::Cxx && {
            let removed = changes.removed.iter().map(|&at| old.unit.entry(at));
            let changed = changes.changed.iter().filter(|it| it.1.why != Why::Layout);
            removed
                .chain(changed.map(|it| new.unit.entry(*it.0)))
                .any(initialises)
        };
        let is_used: Vec<_> = new
            .unit
            .indices()
            .map(|at| new.slice.contains(at))
            .collect();
        let mut edit = Self {
            definitions,
            changes_initialisers,
            guard,
            may_reword_messages,
            lines,
            slicer,
            has_new_declarations: !changes.removed.is_empty()
                || changes.changed.values().any(|it| it.before.is_none()),
            changes,
            was_checked,
            is_used,
            is_checked,
            may_instantiate,
            is_nearby,
            old_mentions,
            reached_names,
            new_mentions,
            lost_mentions,
            old_variable_templates,
            by_name: FxHashMap::default(),
            explicit_instantiations: Vec::new(),
            old: old_unit,
            new: new_unit,
        };
        edit.index_definitions(names);
        Ok(edit)
    }

    fn index_definitions(&mut self, names: &Names) {
        for (index, entry) in self.new.indices().zip(&self.new.entries) {
            let decl = entry.decl;
            if entry.has(Flags::INSTANTIATION) {
                let emitted = entry.is_root.then(|| {
                    (
                        index,
                        mangled(names.text(decl.owner.some().unwrap_or(decl.name))),
                    )
                });
                self.explicit_instantiations.extend(emitted);
            } else if entry
                .has(Flags::HAS_BODY | Flags::ROOT | Flags::CONSTANT | Flags::MAY_BE_VARIABLE)
                && entry.has(Flags::FUNCTION | Flags::VARIABLE)
                && !entry.has(Flags::TEMPLATED)
            {
                let is_operator = decl.name.is_operator() || decl.name == Name::NONE;
                let is_member = entry.parent != NONE && !entry.has(Flags::FRIENDS)
                    || self.new.qualifying_class(entry).is_some();
                let key = match (is_operator, is_member) {
                    (false, _) => decl.name,
                    (true, true) => decl.owner,
                    (true, false) => Name::NONE,
                };
                self.by_name
                    .entry(key)
                    .or_default()
                    .push((index, OnceCell::new()));
            }
        }
    }

    /// The declarations that are likely to give a symbol when they are compiled, which a template by
    /// itself does not.
    pub fn definers(&self, symbol: &[u8]) -> Vec<DeclarationId> {
        let (names, symbol) = (&*self.slicer.names(), outer_name(symbol));
        let plain = symbol.split_str(".").next();
        let keys: FxHashSet<_> = mangled_names(symbol)
            .chain(plain)
            .filter_map(|name| names.find(name))
            .collect();
        let named = keys
            .iter()
            .filter_map(|key| self.by_name.get(key))
            .flatten()
            .map(|it| (it, symbol));
        let start = operator_part(symbol);
        let operators = start
            .and(self.by_name.get(&Name::NONE))
            .into_iter()
            .flatten();
        let matches = |&((index, pattern), symbol): &(&(Index, OnceCell<SymbolPattern>), &[u8])| {
            let pattern =
                pattern.get_or_init(|| SymbolPattern::of(&self.new, self.new.entry(*index), names));
            (pattern.key().is_some() || pattern.has_operator(symbol)) && pattern.matches(symbol)
        };
        let candidates = named.chain(operators.map(|it| (it, start.unwrap_or_default())));
        candidates
            .filter(matches)
            .map(|it| DeclarationId(it.0.0))
            .collect()
    }

    /// The explicit instantiations that may give a symbol.
    pub fn instantiations_of(&self, symbol: &[u8]) -> impl Iterator<Item = DeclarationId> {
        let all = self.explicit_instantiations.iter();
        all.filter(|it| outer_name(symbol).contains_str(&it.1))
            .map(|it| DeclarationId(it.0))
    }

    /// Whether the plain compiler may emit this symbol though nothing uses it, or warn if nothing
    /// does.
    pub fn misses(&self, symbol: &[u8]) -> bool {
        let is_kept = |&DeclarationId(index): &DeclarationId| {
            let entry = self.new.entry(index);
            entry.must_be_used || entry.has(Flags::KEPT)
        };
        let is_inside_another = symbol.starts_with(b"_ZZ") || symbol.contains(&b'.');
        self.instantiations_of(symbol).next().is_some()
            || !is_inside_another && self.definers(symbol).iter().any(is_kept)
    }

    /// Whether a variable's symbol may exist only because the old code instantiated it.
    pub fn may_have_instantiated(&self, symbol: &[u8]) -> bool {
        (self.old_variable_templates.iter()).any(|name| symbol.contains_str(name))
    }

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
        if is_concerned(&self.old, &self.was_checked) || is_concerned(&self.new, &self.is_checked) {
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
        if (self.may_instantiate.contains(&true) || self.has_new_declarations)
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

    /// Whether a static variable can be in the code of several functions.
    pub fn inlines_statics(&self) -> bool {
        let has_static =
            |it: &Entry| words(&it.text()[it.head().len()..]).any(|word| word == b"static");
        (self.new.entries.iter()).any(|it| it.has(Flags::ALWAYS_INLINE) && has_static(it))
    }

    pub fn label(&self, DeclarationId(index): DeclarationId) -> String {
        explain::label(self.new.entry(index), &self.slicer.names())
    }
}

/// For each text, the changed entries and the unused code that depends on them.
fn affected(old: &Side, new: &Side, changes: &Changes) -> [Vec<bool>; 2] {
    let is_visible = |why| !matches!(why, Why::Layout | Why::Moved | Why::Body);
    let visible = changes.changed.iter().filter(|it| is_visible(it.1.why));
    let is_seen = |side: &Side, index: Index, why| {
        !matches!(why, Why::Uses(_)) || !changes::hides_body(side.unit, side.unit.entry(index))
    };
    let added: Vec<_> = visible
        .clone()
        .filter(|it| is_seen(new, *it.0, it.1.why))
        .map(|it| *it.0)
        .collect();
    let replaced = visible.filter_map(|it| it.1.before.filter(|&at| is_seen(old, at, it.1.why)));
    let removed: Vec<_> = replaced.chain(changes.removed.iter().copied()).collect();
    let names = |side, entries: &[Index]| {
        entries
            .iter()
            .flat_map(|&at| triggers(side, at))
            .collect::<Vec<_>>()
    };
    let mut before = Affected::of(old, &removed, &names(new, &added));
    let mut after = Affected::of(new, &added, &names(old, &removed));
    changes
        .old_entries()
        .for_each(|at| before[at as usize] = true);
    changes
        .changed
        .keys()
        .for_each(|&at| after[at as usize] = true);
    [before, after]
}

/// The names of the used function templates that all come before the first change. A member
/// template's types are formed again for each class, so its place says nothing.
fn earlier_templates(
    old: &Side,
    was_rewritten: &[bool],
    changes: &Changes,
    names: &Names,
) -> FxHashSet<Vec<u8>> {
    let first_added = changes
        .changed
        .iter()
        .find(|it| it.1.before.is_none())
        .map(|it| *it.0);
    let before_added = first_added.map(|added| {
        changes
            .delta
            .same
            .iter()
            .rfind(|it| it.1 < added)
            .map_or(0, |it| it.0)
    });
    let first_rewritten = was_rewritten
        .iter()
        .position(|&it| it)
        .map(|at| at as Index);
    let first = first_rewritten
        .into_iter()
        .chain(before_added)
        .min()
        .unwrap_or(NONE);
    let is_earlier = |at: Index| at < first && !old.unit.entry(at).has(Flags::MEMBER_TEMPLATE);
    let used = old.slice.reached().map(|at| old.unit.entry(at));
    let spelling = used.filter(|it| {
        it.has(Flags::SPELLS_TYPES) && it.has(Flags::TEMPLATED) && !it.decl.name.is_operator()
    });
    let is_settled = |name: &Name| {
        old.unit
            .providers(*name)
            .all(|it| is_earlier(it.0) || !old.unit.entry(it.0).has(Flags::SPELLS_TYPES))
    };
    spelling
        .map(|it| it.decl.name)
        .filter(is_settled)
        .map(|name| names.text(name).to_vec())
        .collect()
}

fn variable_templates(unit: &Unit, context: &Reach, names: &Names) -> Result<Vec<Vec<u8>>, Change> {
    let mut found = Vec::new();
    for entry in context
        .reached()
        .map(|at| unit.entry(at))
        .filter(|it| it.has(Flags::TEMPLATED))
    {
        if reduce::is_self_starting(entry) {
            return Err(format!(
                "{} is emitted whenever it is instantiated",
                explain::label(entry, names)
            )
            .into());
        }
        let has_inline_variable = || {
            words(entry.text()).any(|it| it == b"inline")
                && words(entry.text()).any(|it| it == b"static")
        };
        if entry.has(Flags::VARIABLE) || entry.has(Flags::DECLARES_TAG) && has_inline_variable() {
            found.push(mangled(names.text(entry.decl.name)));
        }
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

fn line_maps(
    old: &Side,
    new: &Side,
    changes: &Changes,
    changed_files: &[&[u8]],
) -> Result<Vec<LineMap>, Change> {
    let delta = &changes.delta;
    // The code of a class's implicit members stays, and is on the class's lines.
    let stays = |index, changed: &Changed| {
        changed.why == Why::Layout && !new.unit.entry(index).has(Flags::HAS_BODY)
    };
    let laid_out = changes.changed.iter().filter(|it| stays(*it.0, it.1));
    let pairs = laid_out
        .filter_map(|(&index, it)| Some((it.before?, index)))
        .chain(delta.same.iter().copied());
    let (used, same): (Vec<_>, _) = pairs.partition(|it| old.slice.contains(it.0));
    let others = Delta {
        removed: delta.removed.clone(),
        added: delta.added.clone(),
        same,
    };
    lines::map(old.unit, new.unit, &used, &others, changed_files).ok_or_else(|| {
        "lines did more than shift, which debug info records"
            .to_owned()
            .into()
    })
}

fn changed_definitions(
    old: &Side,
    new: &Side,
    changes: &Changes,
    names: &Names,
) -> Vec<ChangedDefinition> {
    let mut definitions = Vec::new();
    // A debugger finds the old description of a variable too.
    let has_old_users = |why| match why {
        Some(Why::Moved | Why::Body) => true,
        Some(Why::Layout) | None => false,
        Some(Why::Declaration | Why::Uses(_)) => new.unit.options.debug_info,
    };
    let mut add =
        |unit: &Unit, entry: &Entry, changed: Option<&Changed>, reason: String, may_call_more| {
            let why = changed.map(|it| it.why);
            if entry.kind == Kind::Code && entry.has(Flags::FUNCTION | Flags::VARIABLE) {
                definitions.extend(SymbolPattern::all_of(unit, entry, names).map(|symbols| {
                    ChangedDefinition {
                        symbols,
                        label: explain::label(entry, names),
                        reason: reason.clone(),
                        is_rewritten: why.is_none_or(Why::is_rewritten),
                        must_be_writable: entry.has(Flags::VARIABLE)
                            && changed.is_some_and(|it| it.before.is_some())
                            && has_old_users(why),
                        may_call_more,
                        is_removed: matches!(why, None | Some(Why::Declaration)),
                    }
                }));
            }
        };
    for (&index, changed) in &changes.changed {
        let (before, after) = (
            changed.before.map(|at| old.unit.entry(at)),
            new.unit.entry(index),
        );
        let was_used = changed.before.is_some_and(|at| old.slice.contains(at));
        let known: FxHashSet<_> = before
            .into_iter()
            .flat_map(Entry::mentioned_names)
            .collect();
        let is_declared = |name| new.unit.providers(name).next().is_some();
        let may_call_more = !matches!(changed.why, Why::Layout | Why::Moved | Why::Body)
            || after
                .mentioned_names()
                .any(|name| !known.contains(&name) && is_declared(name));
        let reason = match (changed.why, before) {
            (Why::Layout, _) => "is laid out differently".into(),
            (Why::Moved, _) => "moved, and has its line numbers in its code".into(),
            (Why::Uses(name), _) => {
                format!("mentions `{}`, which changed", names.text(name).as_bstr())
            }
            (_, None) => "is new, or is declared differently".into(),
            _ => "was edited".into(),
        };
        // A declaration that is only laid out differently has the same symbols.
        let is_same = changed.why == Why::Layout && !after.has(Flags::HAS_BODY);
        if (was_used || new.slice.contains(index)) && !is_same {
            add(new.unit, after, Some(changed), reason, may_call_more);
        }
    }
    for &index in changes.removed.iter().filter(|&&at| old.slice.contains(at)) {
        add(
            old.unit,
            old.unit.entry(index),
            None,
            "was removed".into(),
            true,
        );
    }
    definitions
}
