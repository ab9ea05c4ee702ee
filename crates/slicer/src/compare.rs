//! Compares two texts of a unit.

use recut_budget::spend;
use rustc_hash::FxHashSet;

use crate::affected::{Affected, Trigger, triggers};
use crate::cache::{Outline, Slicer};
use crate::delta::Delta;
use crate::explain::{self, Change, Side};
use crate::guard::Guard;
use crate::lines::{self, LineMap};
use crate::mentions::ALWAYS;
use crate::names::{Name, Names, Way};
use crate::reach::{Depth, Reach};
use crate::segment::{Flags, Kind};
use crate::trial::Trial;
use crate::unit::{Entry, Index, SCATTERED_READ, Unit};
use crate::values::Values;
use crate::witness::{self, Witness};
use crate::{Error, Options, bounded};
use crate::{future_keywords, newcomers, overriders};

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
    let (always, name_count) = implicit_names(slicer);
    let (old, new) = both(old, new, |outline| Unit::new(outline, options, name_count));
    let (old, new) = (old?, new?);
    let nobody = FxHashSet::default();
    let (old_slice, new_slice) = both(&old, &new, |unit| slice(unit, &always, &nobody));
    let old = Side {
        unit: &old,
        slice: &old_slice,
    };
    let mut new = Side {
        unit: &new,
        slice: &new_slice,
    };
    let (old_values, mut new_values) = both(&old, &new, Values::of);

    let (newcomers, narrower_slice);
    if !old_values.has_same_slice(&new_values) {
        let text = Delta::between(&old.unit.ids(), &new.unit.ids());
        newcomers = newcomers::find(old.unit, &new, &text.added, &slicer.memory().names);
        if !newcomers.is_empty() {
            narrower_slice = slice(new.unit, &always, &newcomers);
            new.slice = &narrower_slice;
            new_values = Values::of(&new);
        }
        if !old_values.has_same_slice(&new_values) {
            let slices = Delta::between(&old_values.used, &new_values.used);
            let cause = explain::first_cause(&old, &new, &text, &slices, &slicer.memory().names);
            return Ok(Comparison {
                witnesses: witness::of_new_text(
                    new.unit,
                    &text.added,
                    &changed_macros(&old, &new, &text),
                ),
                verdict: Err(cause),
            });
        }
    }

    let delta = Delta::between(&old_values.unused, &new_values.unused);
    let mut witnesses =
        witness::of_new_text(new.unit, &delta.added, &changed_macros(&old, &new, &delta));
    if options.clang {
        witnesses.extend(witness::of_private_fields(
            new.unit,
            &changed(&old, &new, &delta).collect::<Vec<_>>(),
        ));
    }
    let verdict = reuse(slicer, &old, &new, &delta, &always).and_then(|mut reuse| {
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
    let (always, name_count) = implicit_names(slicer);
    let unit = Unit::new(outline, options, name_count)?;
    Ok(Trial::keeping(&unit, &slice(&unit, &always, &FxHashSet::default())).text())
}

/// The names that every unit mentions, and how many names there are with them.
fn implicit_names(slicer: &Slicer) -> (Vec<Name>, usize) {
    let names = &mut slicer.memory().names;
    let always = ALWAYS
        .split_whitespace()
        .map(|word| names.intern(word.as_bytes()))
        .collect();
    (always, names.count())
}

fn slice<'a>(unit: &'a Unit<'a>, always: &[Name], left_out: &FxHashSet<Index>) -> Reach<'a> {
    let mut slice = Reach::new(unit, Depth::Whole);
    left_out.iter().for_each(|&index| slice.leave_out(index));
    unit.indices()
        .filter(|&index| unit.entry(index).is_root)
        .for_each(|index| slice.add(index));
    slice.run();
    always.iter().for_each(|&name| slice.mark(name, Way::FREE));
    slice.run();
    slice.add_macros();
    slice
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
    always: &[Name],
) -> Result<Reuse, Change> {
    type Changes<'a> = (&'a Side<'a>, &'a [Index]);
    let (removed, added) = ((old, &delta.removed[..]), (new, &delta.added[..]));
    let affected = |((side, own), (other, others)): (Changes, Changes)| {
        let outside: Vec<Trigger> = others
            .iter()
            .flat_map(|&index| triggers(other.unit, other.slice, index))
            .collect();
        let affected = Affected::of(side.unit, side.slice, own, &outside);
        (Trial::of(side.unit, &affected, always), affected)
    };
    let ((old_trial, old_affected), (new_trial, new_affected)) =
        both((removed, added), (added, removed), affected);
    let mut guard = Guard::default();
    {
        let names = &slicer.memory().names;
        let refusal = |entry, why| Err(format!("{} {why}", explain::label(entry, names)).into());
        if let Some(entry) = pasted_macro(old, new, delta, names) {
            return refusal(entry, "changed, and its name may be pasted together");
        }
        if let Some(word) = future_keywords::find(new.unit, names, changed(old, new, delta)) {
            return Err(format!("a use of `{word}` changed, and GCC warns of the first").into());
        }
        for (side, affected) in [(old, &old_affected), (new, &new_affected)] {
            if let Some(entry) = side
                .unit
                .options
                .devirtualises
                .then(|| overriders::find(side, affected))
                .flatten()
            {
                return refusal(
                    entry,
                    "is affected, and GCC may inline its virtual functions",
                );
            }
            guard.add(side, affected, names);
        }
    }
    if let Some(name) = old_trial.as_ref().and_then(|trial| trial.must_be_used) {
        let name = String::from_utf8_lossy(slicer.memory().names.text(name)).into_owned();
        return Err(
            format!("`{name}` may have lost its last use, which the compiler warns of").into(),
        );
    }
    Ok(Reuse {
        new_trial,
        old_trial,
        guard,
        lines: Vec::new(),
        unused_changes: changed(old, new, delta)
            .filter(|entry| !matches!(entry.kind, Kind::Open | Kind::Pragma(_)))
            .count(),
    })
}

/// A redefined macro that no used text names, but that `##` could build from words that it does.
fn pasted_macro<'a>(
    old: &Side,
    new: &Side<'a>,
    delta: &Delta,
    names: &Names,
) -> Option<&'a Entry<'a>> {
    if !new
        .slice
        .reached()
        .any(|index| new.unit.entry(index).has(Flags::PASTES))
    {
        return None;
    }
    let is_part = |part: &[u8]| {
        spend(SCATTERED_READ + part.len());
        part.iter().all(u8::is_ascii_digit)
            || names.find(part).is_some_and(|name| {
                name.index() < new.unit.name_count() && new.slice.is_marked(name, Way::MACRO)
            })
    };
    let in_two =
        |text: &[u8]| (1..text.len()).any(|at| is_part(&text[..at]) && is_part(&text[at..]));
    let in_three =
        |text: &[u8]| (1..text.len()).any(|at| is_part(&text[..at]) && in_two(&text[at..]));
    delta
        .added
        .iter()
        .map(|&index| new.unit.entry(index))
        .find(|entry| {
            let name = entry.decl.name;
            entry.kind == Kind::Macro
                && old.unit.providers(name).any(|(_, way)| way == Way::MACRO)
                && (in_two(names.text(name)) || in_three(names.text(name)))
        })
}
