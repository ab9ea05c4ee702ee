//! Compares two texts of a unit.

use recut_syntax::{Flags, Kind, Language, Name, Names, Outline, bounded};

use crate::change::affected::{Affected, triggers};
use crate::change::delta::Delta;
use crate::change::explain::{self, Change};
use crate::change::fingerprints::Fingerprints;
use crate::change::lines::{self, LineMap};
use crate::change::messages::{self, Followed, Location};
use crate::change::nearby::Nearby;
use crate::evidence::private_fields;
use crate::evidence::trial::Trial;
use crate::evidence::witness::{self, Witness};
use crate::guard::Guard;
use crate::rules::{self, default_arguments, instantiations, overriders};
use crate::slice::Side;
use crate::slice::reach::Reach;
use crate::unit::{Entry, Index, Unit};
use crate::{Error, Options, Slicer};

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
    /// Stored warnings might read differently now. Clang's hints name the macros that are defined,
    /// used or not, and GCC spells a type as its first mention did.
    pub may_reword_messages: bool,
    /// The new line of each location with a warning, if it is in a declaration. `None` if the edit
    /// may change one of the warnings.
    pub warned_lines: Option<Vec<Option<u32>>>,
    /// Changed code may be the first to instantiate a template that has a warning.
    pub reaches_warned_template: bool,
}

/// `changed_files` are those that both texts read, with different contents. `warned` are the lines
/// that the old text's messages name.
pub fn compare(
    slicer: &Slicer,
    old: &Outline,
    new: &Outline,
    changed_files: &[&[u8]],
    warned: &[Location],
    options: Options,
) -> Result<Comparison, Error> {
    // Real units take less than one step a byte here, and about twelve to be cut.
    let bytes = old.text_length().max(new.text_length()) / 4;
    bounded(bytes, || {
        compare_unbounded(slicer, old, new, changed_files, warned, options)
    })
}

fn compare_unbounded(
    slicer: &Slicer,
    old: &Outline,
    new: &Outline,
    changed_files: &[&[u8]],
    warned: &[Location],
    options: Options,
) -> Result<Comparison, Error> {
    let name_count = slicer.names().count();
    let (old, new) = both(old, new, |outline| Unit::new(outline, options, name_count));
    let (old, new) = (old?, new?);
    let (old_slice, new_slice) = both(&old, &new, Reach::slice);
    let [old, new] =
        [(&old, &old_slice), (&new, &new_slice)].map(|(unit, slice)| Side { unit, slice });
    let (old_fingerprints, new_fingerprints) = both(&old, &new, Fingerprints::of);

    if !old_fingerprints.has_same_slice(&new_fingerprints) {
        let text = Delta::between(&old.unit.ids(), &new.unit.ids());
        let slices = Delta::between(&old_fingerprints.used, &new_fingerprints.used);
        let cause = explain::first_cause(&old, &new, &text, &slices, &slicer.names());
        let macros = text.changed_macros(old.unit, new.unit);
        return Ok(Comparison {
            witnesses: witness::of_new_text(new.unit, &text.added, &macros),
            verdict: Err(cause),
        });
    }

    let delta = Delta::between(&old_fingerprints.unused, &new_fingerprints.unused);
    let macros = delta.changed_macros(old.unit, new.unit);
    let mut witnesses = witness::of_new_text(new.unit, &delta.added, &macros);
    if let Some(cause) = rules::obstacle(&old, &new, &delta, &slicer.names()) {
        let verdict = Err(cause.into());
        return Ok(Comparison { witnesses, verdict });
    }

    let (old_impact, new_impact) = impacts(&old, &new, &delta);
    witnesses.extend(private_field_witnesses(
        old.unit,
        new.unit,
        &delta,
        &new_impact.affected,
    ));
    let pairs = old_fingerprints.used.iter().zip(&new_fingerprints.used);
    let used: Vec<_> = pairs.map(|(a, b)| (a.0, b.0)).collect();
    let same = used.iter().chain(&delta.same).copied();
    let followed = messages::follow([old.unit, new.unit], same, warned);
    let verdict = reuse(
        slicer,
        &old,
        &new,
        &delta,
        (old_impact, new_impact),
        followed,
    );
    let verdict = verdict.and_then(|mut reuse| {
        if options.debug_info {
            reuse.lines = lines::map(old.unit, new.unit, &used, &delta, changed_files)
                .ok_or("lines did more than shift, which debug info records".to_string())?;
        }
        Ok(reuse)
    });
    Ok(Comparison { witnesses, verdict })
}

/// Works on the old and the new side at the same time, if a thread can be had.
pub(crate) fn both<I: Copy + Send, O: Send>(
    old: I,
    new: I,
    work: impl Fn(I) -> O + Sync,
) -> (O, O) {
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
    let name_count = slicer.names().count();
    let unit = Unit::new(outline, options, name_count)?;
    Ok(Trial::keeping(&unit, &Reach::slice(&unit)).text_in_own_files())
}

/// The unused code of one text that the change concerns.
struct Impact {
    /// For each entry, whether it changed or may depend on one that did.
    affected: Vec<bool>,
    trial: Option<Trial>,
}

/// For the old text and for the new.
fn impacts(old: &Side, new: &Side, delta: &Delta) -> (Impact, Impact) {
    type Changes<'a> = (&'a Side<'a>, &'a [Index]);
    let (removed, added) = ((old, &delta.removed[..]), (new, &delta.added[..]));
    let impact = |((side, own), (other, others)): (Changes, Changes)| {
        let outside = others.iter().flat_map(|&index| triggers(other, index));
        let affected = Affected::of(side, own, &outside.collect::<Vec<_>>());
        let trial = Trial::of(side.unit, &affected);
        Impact { affected, trial }
    };
    both((removed, added), (added, removed), impact)
}

fn private_field_witnesses(
    old: &Unit,
    new: &Unit,
    delta: &Delta,
    affected: &[bool],
) -> Vec<Witness> {
    if !new.options.clang {
        return Vec::new();
    }
    let dependents = new.entries.iter().zip(affected).filter(|it| *it.1);
    let entries = delta.changed(old, new).chain(dependents.map(|it| it.0));
    private_fields::witnesses(new, &entries.collect::<Vec<_>>())
}

/// Applies the rules about affected code, and gathers what the guard looks for in the object.
fn reuse(
    slicer: &Slicer,
    old: &Side,
    new: &Side,
    delta: &Delta,
    (old_impact, new_impact): (Impact, Impact),
    warned: Option<Vec<Vec<Followed>>>,
) -> Result<Reuse, Change> {
    let (mut keeps_warnings, mut reaches_warned_template) = (true, false);
    for followed in warned.iter().flatten().flatten() {
        let sides = [(old.unit, &old_impact), (new.unit, &new_impact)];
        for ((unit, impact), index) in sides.into_iter().zip(followed.entries) {
            let is_reached = impact.trial.as_ref().is_some_and(|it| it.has(index));
            let entry = unit.entry(index);
            keeps_warnings &= !(impact.affected[index as usize]
                || is_reached && messages::is_judged_by_use(unit, entry));
            reaches_warned_template |= is_reached && entry.has(Flags::TEMPLATED);
        }
    }
    let (old_affected, old_trial) = (old_impact.affected, old_impact.trial);
    let (new_affected, new_trial) = (new_impact.affected, new_impact.trial);
    let suppresses = |(entry, &is_affected): (&Entry, &bool)| {
        is_affected && entry.has(Flags::SUPPRESSES_WARNINGS) && !entry.has(Flags::SYSTEM)
    };
    if old.unit.language == Language::Cxx
        && old.unit.entries.iter().zip(&old_affected).any(suppresses)
    {
        let why = "code with `__extension__` is affected, which may have hidden a warning";
        return Err(why.to_owned().into());
    }
    let old_trial = old_trial.map(|trial| trial.unsuppressed(old.unit, &old_affected));
    let names = &*slicer.names();
    let mut guard = Guard::default();
    guard.add_end(old.unit, &delta.removed);
    guard.add_end(new.unit, &delta.added);
    let mut may_reword_messages =
        new.unit.options.clang && !delta.changed_macros(old.unit, new.unit).is_empty();
    for (side, affected, is_old) in [(old, &old_affected, true), (new, &new_affected, false)] {
        may_reword_messages |= check_affected(
            side,
            affected,
            || Nearby::of(side.unit, affected, names),
            is_old,
            &mut guard,
            names,
        )?;
    }
    for trial in old_trial.iter().chain(&new_trial) {
        guard.add_trial(trial, names);
        may_reword_messages |= !trial.applied.is_empty() && has_own_template(new);
        let has_new_template = trial.applied.is_any || trial.applied.has_auto;
        let reads_respelled = has_new_template && new.slice.has(Flags::READS_TYPE_NAMES);
        if !new.unit.options.clang && new.slice.has(Flags::READS_SIGNATURE) || reads_respelled {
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
        warned_lines: warned
            .filter(|_| keeps_warnings)
            .map(|it| messages::lines(&it)),
        reaches_warned_template,
        unused_changes: delta
            .changed(old.unit, new.unit)
            .filter(|entry| !matches!(entry.kind, Kind::Open | Kind::Pragma(_)))
            .count(),
    })
}

/// Applies the rules about what the affected code of one text may instantiate. Returns whether
/// stored warnings might read differently now.
pub(crate) fn check_affected<'a>(
    side: &Side,
    affected: &[bool],
    nearby: impl FnOnce() -> Nearby<'a>,
    is_old: bool,
    guard: &mut Guard,
    names: &Names,
) -> Result<bool, Change> {
    let mut may_reword_messages = false;
    if let Some(class) = overriders::find(side, affected) {
        let label = explain::label(side.unit.entry(class), names);
        return Err(
            format!("{label} is affected, and GCC may inline its virtual functions").into(),
        );
    }
    if side.unit.language == Language::Cxx && affected.contains(&true) {
        let nearby = nearby();
        if let Some((index, why)) = instantiations::find(side, &nearby, is_old, names) {
            let label = explain::label(side.unit.entry(index), names);
            return Err(format!("changed code may instantiate {label}, which {why}").into());
        }
        let respelled = default_arguments::find(side, &nearby, names);
        may_reword_messages = !respelled.is_empty();
        note_respelled(side, &respelled, guard, names)?;
    }
    guard.add(side, affected, names);
    Ok(may_reword_messages)
}

/// GCC may now print these templates with other arguments. The guard looks for them in the object,
/// unless the unit computes with type names, which the object need not show.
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
