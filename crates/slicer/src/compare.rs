//! Compares two texts of a unit.

use rustc_hash::FxHashSet;

use crate::affected::{Affected, triggers};
use crate::cache::{Outline, Slicer};
use crate::delta::Delta;
use crate::explain::{self, Change, Side};
use crate::guard::Guard;
use crate::lines::{self, LineMap};
use crate::names::{Name, Names, Way};
use crate::nearby::Nearby;
use crate::reach::Reach;
use crate::segment::{Flags, Kind};
use crate::trial::Trial;
use crate::unit::{Entry, Index, Unit};
use crate::values::Values;
use crate::witness::{self, Witness};
use crate::{Error, Language, Options, bounded};
use crate::{
    default_arguments, doubt, future_keywords, instantiations, macros, overriders, private_fields,
};

pub struct Comparison {
    /// The new text's unproved parts. A real compile without a diagnostic in their files proves
    /// them, for this unit and for others.
    pub witnesses: Vec<Witness>,
    pub verdict: Result<Reuse, Change>,
}

/// All that the unit uses is the same. Its old object is good once the witnesses are there, the
/// trials have passed and the guard has no objection.
pub struct Reuse {
    /// Must compile without a diagnostic and emit nothing.
    pub new_trial: Option<Trial>,
    /// Must emit nothing, or the old object holds something that the new one would not.
    pub old_trial: Option<Trial>,
    pub guard: Guard,
    /// For each changed file, if there is debug info.
    pub lines: Vec<LineMap>,
    pub unused_changes: usize,
    /// Clang words its messages by the macros that are defined, used or not. GCC spells the types in
    /// them as their first mention did.
    pub may_reword_messages: bool,
}

/// `changed_files` are those that both texts read, with different contents.
pub fn compare(
    slicer: &Slicer,
    old: &Outline,
    new: &Outline,
    changed_files: &[&[u8]],
    options: Options,
) -> Result<Comparison, Error> {
    // Real units take less than one step a byte here, and about twelve to be cut.
    let bytes = old.text_length().max(new.text_length()) / 4;
    bounded(bytes, || {
        compare_unbounded(slicer, old, new, changed_files, options)
    })
}

fn compare_unbounded(
    slicer: &Slicer,
    old: &Outline,
    new: &Outline,
    changed_files: &[&[u8]],
    options: Options,
) -> Result<Comparison, Error> {
    let name_count = slicer.memory().names.count();
    let (old, new) = both(old, new, |outline| Unit::new(outline, options, name_count));
    let (old, new) = (old?, new?);
    let (old_slice, new_slice) = both(&old, &new, Reach::slice);
    let [old, new] =
        [(&old, &old_slice), (&new, &new_slice)].map(|(unit, slice)| Side { unit, slice });
    let (old_values, new_values) = both(&old, &new, Values::of);

    if !old_values.has_same_slice(&new_values) {
        let text = Delta::between(&old.unit.ids(), &new.unit.ids());
        let slices = Delta::between(&old_values.used, &new_values.used);
        let cause = explain::first_cause(&old, &new, &text, &slices, &slicer.memory().names);
        let macros = changed_macros(&old, &new, &text);
        return Ok(Comparison {
            witnesses: witness::of_new_text(new.unit, &text.added, &macros),
            verdict: Err(cause),
        });
    }

    let delta = Delta::between(&old_values.unused, &new_values.unused);
    let mut witnesses =
        witness::of_new_text(new.unit, &delta.added, &changed_macros(&old, &new, &delta));
    let verdict = reuse(slicer, &old, &new, &delta, &mut witnesses).and_then(|mut reuse| {
        if options.debug_info {
            let used: Vec<_> = old_values
                .used
                .iter()
                .zip(&new_values.used)
                .map(|(a, b)| (a.0, b.0))
                .collect();
            reuse.lines = lines::map(old.unit, new.unit, &used, &delta, changed_files)
                .ok_or("lines did more than shift, which debug info records".to_string())?;
        }
        Ok(reuse)
    });
    Ok(Comparison { witnesses, verdict })
}

/// Works on the old and the new side at the same time, if a thread can be had.
fn both<I: Copy + Send, O: Send>(old: I, new: I, work: impl Fn(I) -> O + Sync) -> (O, O) {
    let work = &work;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .spawn_scoped(scope, recut_budget::shared(move || work(old)));
        let new = work(new);
        match thread.map(|thread| thread.join()) {
            Ok(Ok(old)) => (old, new),
            Ok(Err(panic)) => std::panic::resume_unwind(panic),
            Err(_) => (work(old), new),
        }
    })
}

/// The unit's slice as preprocessed text. It compiles to the same program as the whole unit.
pub fn used_text(slicer: &Slicer, outline: &Outline, options: Options) -> Result<Vec<u8>, Error> {
    let name_count = slicer.memory().names.count();
    let unit = Unit::new(outline, options, name_count)?;
    Ok(Trial::keeping(&unit, &Reach::slice(&unit)).text_in_own_files())
}

fn changed<'a>(
    old: &Side<'a>,
    new: &Side<'a>,
    delta: &'a Delta,
) -> impl Iterator<Item = &'a Entry<'a>> {
    let (old, new) = (old.unit, new.unit);
    delta
        .removed
        .iter()
        .map(|&index| old.entry(index))
        .chain(delta.added.iter().map(|&index| new.entry(index)))
}

fn changed_macros(old: &Side, new: &Side, delta: &Delta) -> Vec<Name> {
    let macros = changed(old, new, delta).filter(|entry| entry.kind == Kind::Macro);
    macros.map(|entry| entry.decl.name).collect()
}

fn reuse(
    slicer: &Slicer,
    old: &Side,
    new: &Side,
    delta: &Delta,
    witnesses: &mut Vec<Witness>,
) -> Result<Reuse, Change> {
    if let Some(cause) = obstacle(old, new, delta, &slicer.memory().names) {
        return Err(cause.into());
    }
    type Changes<'a> = (&'a Side<'a>, &'a [Index]);
    let (removed, added) = ((old, &delta.removed[..]), (new, &delta.added[..]));
    let affected = |((side, own), (other, others)): (Changes, Changes)| {
        let outside = others.iter().flat_map(|&index| triggers(other, index));
        let affected = Affected::of(side, own, &outside.collect::<Vec<_>>());
        (Trial::of(side.unit, &affected), affected)
    };
    let ((old_trial, old_affected), (new_trial, new_affected)) =
        both((removed, added), (added, removed), affected);
    if new.unit.options.clang {
        let dependents = new
            .unit
            .entries
            .iter()
            .zip(&new_affected)
            .filter(|it| *it.1);
        let entries = changed(old, new, delta).chain(dependents.map(|it| it.0));
        witnesses.extend(private_fields::witnesses(
            new.unit,
            &entries.collect::<Vec<_>>(),
        ));
    }
    let mutes = |(entry, &is_affected): (&Entry, &bool)| {
        is_affected && entry.has(Flags::MUTES) && !entry.has(Flags::SYSTEM)
    };
    if old.unit.language == Language::Cxx && old.unit.entries.iter().zip(&old_affected).any(mutes) {
        let why = "code with `__extension__` is affected, which may have hidden a warning";
        return Err(why.to_owned().into());
    }
    let old_trial = old_trial.map(|trial| trial.unmuted(old.unit, &old_affected));
    let names = &slicer.memory().names;
    let mut guard = Guard::default();
    guard.add_end(old.unit, &delta.removed);
    guard.add_end(new.unit, &delta.added);
    let mut may_reword_messages =
        new.unit.options.clang && !changed_macros(old, new, delta).is_empty();
    for (side, affected, is_old) in [(old, &old_affected, true), (new, &new_affected, false)] {
        if let Some(class) = overriders::find(side, affected) {
            let label = explain::label(side.unit.entry(class), names);
            return Err(
                format!("{label} is affected, and GCC may inline its virtual functions").into(),
            );
        }
        if side.unit.language == Language::Cxx {
            let nearby = Nearby::of(side.unit, affected, names);
            if let Some((index, why)) = instantiations::find(side, &nearby, is_old, names) {
                let label = explain::label(side.unit.entry(index), names);
                return Err(format!("changed code may instantiate {label}, which {why}").into());
            }
            let respelled = default_arguments::find(side, &nearby, names);
            may_reword_messages |= !respelled.is_empty();
            note_respelled(side, &respelled, &mut guard, names)?;
        }
        guard.add(side, affected, names);
    }
    for trial in old_trial.iter().chain(&new_trial) {
        guard.add_trial(trial, names);
        may_reword_messages |= !trial.applied.is_empty() && has_own_template(new);
        if !new.unit.options.clang && new.slice.has(Flags::READS_SIGNATURE) {
            let why = "it computes with a signature, whose spelling unused code can change";
            return Err(why.to_owned().into());
        }
    }
    if let Some(index) = old_trial.as_ref().and_then(|trial| trial.must_be_used) {
        let label = explain::label(old.unit.entry(index), names);
        return Err(
            format!("{label} may have lost its last use, which the compiler warns of").into(),
        );
    }
    Ok(Reuse {
        new_trial,
        old_trial,
        guard,
        lines: Vec::new(),
        may_reword_messages,
        unused_changes: changed(old, new, delta)
            .filter(|entry| !matches!(entry.kind, Kind::Open | Kind::Pragma(_)))
            .count(),
    })
}

/// Leaves it to the guard, if the object shows each type that the unit spells.
fn note_respelled(
    side: &Side,
    templates: &[Name],
    guard: &mut Guard,
    names: &Names,
) -> Result<(), Change> {
    let mut templates = templates.iter().map(|&name| names.text(name));
    if side.slice.has(Flags::READS_TYPE_NAMES)
        && let Some(name) = templates.by_ref().min()
    {
        let name = String::from_utf8_lossy(name);
        let why =
            format!("a use of `{name}` changed, and GCC spells its arguments as the first did");
        return Err(why.into());
    }
    if side.slice.has(Flags::SPELLS_TYPES) {
        templates.for_each(|name| guard.spellings.add_template(name));
    }
    Ok(())
}

fn has_own_template(&Side { unit, slice }: &Side) -> bool {
    let mut used = slice.reached().map(|index| unit.entry(index));
    used.any(|it| it.has(Flags::TEMPLATED) && !it.has(Flags::SYSTEM))
}

/// GCC keeps some settings of an `optimize` function for later ones, and remembers deallocators.
fn acting_on_others<'a>(unit: &'a Unit, changed: &[Index]) -> Option<&'a Entry<'a>> {
    let is_pragma = |it: &Entry| matches!(it.kind, Kind::Pragma(_)) && it.has(Flags::OPTIMISES);
    let first_pragma = unit.entries.iter().position(is_pragma);
    let acts = |&&index: &&Index| {
        let entry = unit.entry(index);
        entry.has(Flags::OPTIMISES | Flags::NAMES_DEALLOCATOR)
            || entry.has(Flags::FUNCTION) && first_pragma.is_some_and(|at| at < index as usize)
    };
    let found = changed.iter().find(acts).filter(|_| !unit.options.clang);
    found.map(|&index| unit.entry(index))
}

/// Why equal slices do not show that the change is unused.
fn obstacle(old: &Side, new: &Side, delta: &Delta, names: &Names) -> Option<String> {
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
    if let Some(word) = future_keywords::find(new.unit, changed(old, new, delta)) {
        return Some(format!(
            "a use of `{word}` changed, and GCC warns of the first"
        ));
    }
    let file_of = |entry: &Entry| entry.rows().next().map(|(file, _)| file.path_hash);
    let entries = old.unit.entries.iter().chain(&new.unit.entries);
    let annotated: FxHashSet<_> = entries
        .filter(|it| it.has(Flags::NULLABILITY))
        .map(file_of)
        .collect();
    if changed(old, new, delta).any(|it| it.kind == Kind::Code && annotated.contains(&file_of(it)))
    {
        return Some(
            "a file with `_Nonnull` or the like changed, and Clang judges it whole".into(),
        );
    }
    for (side, changed) in [(old, &delta.removed), (new, &delta.added)] {
        if let Some(entry) = acting_on_others(side.unit, changed) {
            let label = explain::label(entry, names);
            return Some(format!(
                "{label} changed, and GCC applies its attribute to other code"
            ));
        }
    }
    doubt::find(new, names)
}
