//! A unit's parts, proved against a whole compile, and the splice that brings them up to date.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::depfile::Depfile;
use recut_files::Input;
use recut_object::{Merge, Merged};
use recut_splice::{COUNTER_PROBE, Compiled, Part, Plan, Refusal, Split, Unit, WarningInputs};

use super::copies::{CopyCompiler, CopyOutput, processors};
use super::includes::{Includes, confirm, snapshot};
use super::part_objects::{PartObject, build, expected_cost, merge, reusable};
use super::queue::Job;
use super::refusal::refuse;
use crate::outputs::CompileOutputs;
use crate::unit::TranslationUnit;
use crate::verify;

/// Each part repeats the debug info of the types that it uses.
const MOST_PARTS: usize = 64;
const MOST_PARTS_WITH_DEBUG_INFO: usize = 24;
const FEWEST_PARTS: usize = 8;
/// Starting the parts may cost this many plain compiles, in the background.
const OVERHEAD_IN_COMPILES: f64 = 4.0;
/// Each round joins the parts that were found to share something.
const MOST_ROUNDS: usize = 5;

#[derive(Clone)]
pub struct Parts {
    pub includes: Arc<Includes>,
    plan: Plan,
    part_objects: Vec<Arc<PartObject>>,
    reference: Arc<Reference>,
}

/// A plain compile of the whole unit, and what the parts gave for the same text. Splices are
/// checked against it.
struct Reference {
    inputs: Arc<[Input]>,
    lookups: u128,
    restricts_names: bool,
    depfile: Option<Depfile>,
    stderr: BString,
    presentation: Hash,
    quoted: u128,
    warning_inputs: WarningInputs,
    keys: Vec<u128>,
    undefined: BTreeSet<BString>,
    /// The time of the plain compile. `None` if the settings ask for splices even when they are
    /// slower.
    time: Option<Duration>,
}

pub struct Spliced {
    pub outputs: CompileOutputs,
    pub parts: Parts,
    pub compiled: Vec<Compiled>,
}

impl Parts {
    /// Splits and compiles the unit. Reuses objects from the `earlier` parts, which must be on the
    /// same includes.
    pub fn make(
        compiler: &CopyCompiler,
        includes: Arc<Includes>,
        earlier: Option<&Self>,
        job: &Job,
    ) -> Result<Self, Refusal> {
        let snapshots = [includes.check(compiler)?, snapshot(compiler, &job.inputs)?];
        let expanded = expand(compiler, &includes, job.restricts_names)?;
        let unit = cut(compiler, &includes, &expanded)?;
        let time = Some(job.plain_time).filter(|_| !job.options.prepare_above.is_zero());
        let mut part_objects = earlier.map_or(Vec::new(), |earlier| earlier.part_objects.clone());
        let mut split = match earlier.and_then(|earlier| earlier.plan.split(&unit).ok()) {
            Some(split) => split,
            None => Plan::new(&unit, most_parts(compiler, &includes, time)?).split(&unit)?,
        };
        for _ in 0..MOST_ROUNDS {
            part_objects = build(compiler, &includes, &unit, &split, &part_objects)?;
            let conflicts = match merge(compiler, &unit, &split, &part_objects)? {
                Merge::Conflicts(conflicts) => conflicts,
                Merge::Done(merged) => {
                    if let Some(how) = verify::export_difference(&job.object, &merged.object) {
                        return refuse(how);
                    }
                    let undefined = undefined_symbols(&job.object)?;
                    check_complete(&unit, &merged, &undefined)?;
                    confirm(compiler, &snapshots)?;
                    let reference = Reference {
                        inputs: Arc::clone(&job.inputs),
                        lookups: compiler.source.lookup_digest(includes.count),
                        restricts_names: job.restricts_names,
                        depfile: job.depfile.clone(),
                        stderr: job.stderr.clone(),
                        presentation: job.presentation,
                        quoted: unit.quoted_by(&job.stderr, compiler.source_name()),
                        warning_inputs: warning_inputs(&unit, &part_objects, &merged, &expanded),
                        keys: part_objects.iter().map(|it| it.key).collect(),
                        undefined,
                        time,
                    };
                    return Ok(Self {
                        plan: split.plan,
                        part_objects,
                        reference: Arc::new(reference),
                        includes,
                    });
                }
            };
            let numbers =
                |parts: &[usize]| parts.iter().map(|&at| split.parts[at].number).collect();
            let joined = split
                .plan
                .joined(conflicts.iter().map(|it| numbers(&it.parts)));
            let symbol = &conflicts[0].symbol;
            split = joined
                .split(&unit)
                .or_else(|why| refuse(format!("{why} ({symbol})")))?;
        }
        refuse("its functions share too much state")
    }

    /// All inputs but the source, sorted by path.
    pub fn inputs(&self) -> &[Input] {
        &self.reference.inputs
    }

    pub fn bytes(&self) -> usize {
        self.part_objects.iter().map(|it| it.object.len()).sum()
    }

    /// Compiles the parts that have changed, and merges them with the others.
    pub fn splice(
        &self,
        compiler: &CopyCompiler,
        request: &TranslationUnit,
    ) -> Result<Spliced, Refusal> {
        let (includes, reference) = (&self.includes, &self.reference);
        let snapshots = [
            includes.check(compiler)?,
            snapshot(compiler, &reference.inputs)?,
        ];
        if compiler.source.lookup_digest(includes.count) != reference.lookups {
            return refuse("its directives changed");
        }
        let depfile = reference
            .depfile
            .clone()
            .map(|depfile| request.depfile_text(depfile));
        if depfile == Some(None) {
            return refuse("its depfile has another target");
        }
        let expanded = expand(compiler, includes, reference.restricts_names)?;
        let unit = cut(compiler, includes, &expanded)?;
        let is_silent = reference.stderr.is_empty();
        if !is_silent
            && (request.presentation != reference.presentation
                || unit.quoted_by(&reference.stderr, compiler.source_name()) != reference.quoted)
        {
            return refuse("it has warnings, which may now read differently");
        }
        let split = self.plan.split(&unit)?;
        let stale: Vec<_> = split
            .parts
            .iter()
            .filter(|part| reusable(&self.part_objects, part).is_none())
            .collect();
        self.check_gain(&split, &stale)?;

        let part_objects = build(compiler, includes, &unit, &split, &self.part_objects)?;
        let merged = match merge(compiler, &unit, &split, &part_objects)? {
            Merge::Done(merged) => merged,
            Merge::Conflicts(all) => return refuse(format!("two parts now use {}", all[0].symbol)),
        };
        check_complete(&unit, &merged, &reference.undefined)?;
        if !warning_inputs(&unit, &part_objects, &merged, &expanded)
            .are_covered_by(&reference.warning_inputs, is_silent)
        {
            return refuse("its warnings may have changed");
        }
        confirm(compiler, &snapshots)?;
        let mut compiled: Vec<_> = stale
            .iter()
            .flat_map(|part| part.explain(&unit, &self.plan))
            .collect();
        compiled.sort();
        compiled.dedup();
        Ok(Spliced {
            outputs: CompileOutputs {
                object: merged.object.into(),
                depfile: depfile.flatten(),
                stderr: reference.stderr.clone(),
                ..CompileOutputs::default()
            },
            compiled,
            parts: Self {
                plan: split.plan,
                part_objects,
                ..self.clone()
            },
        })
    }

    /// Fails if a splice would be no quicker than the other rungs.
    fn check_gain(&self, split: &Split, stale: &[&Part]) -> Result<(), Refusal> {
        if split
            .parts
            .iter()
            .map(|part| part.key)
            .eq(self.reference.keys.iter().copied())
        {
            return refuse("its code is as it was at the last whole compile");
        }
        let cost: Duration = stale
            .iter()
            .map(|part| expected_cost(&self.part_objects, part))
            .sum();
        let at_once = processors().min(stale.len()).max(1) as u32;
        if stale.len() == split.parts.len()
            || self
                .reference
                .time
                .is_some_and(|plain| cost / at_once > plain)
        {
            let (stale, all) = (stale.len(), split.parts.len());
            return refuse(format!(
                "{stale} of its {all} parts changed, which leaves no gain"
            ));
        }
        Ok(())
    }
}

fn undefined_symbols(object: &[u8]) -> Result<BTreeSet<BString>, Refusal> {
    let symbols = recut_object::symbols(object).or_else(refuse)?.into_iter();
    Ok(symbols
        .filter(|it| !it.defined)
        .map(|it| it.name.into())
        .collect())
}

/// A part that lacks an inline definition compiles all the same, and leaves the symbol to the
/// linker. Only a whole compile can show that a symbol really is another unit's.
fn check_complete(
    unit: &Unit,
    merged: &Merged,
    undefined_in_whole: &BTreeSet<BString>,
) -> Result<(), Refusal> {
    let undefined = undefined_symbols(&merged.object)?;
    let mut new = undefined.difference(undefined_in_whole);
    match new.find(|symbol| unit.may_define(symbol)) {
        Some(symbol) => refuse(format!(
            "its parts need {symbol}, which its last whole compile did not"
        )),
        None => Ok(()),
    }
}

/// How many parts are affordable. Every part pays for the headers again, so this times a compile of
/// those alone.
fn most_parts(
    compiler: &CopyCompiler,
    includes: &Includes,
    time: Option<Duration>,
) -> Result<usize, Refusal> {
    let floor = compiler
        .compile(&[b"typedef int recut_end;\n".to_vec()], includes)?
        .remove(0);
    if let Some(what) = recut_object::unrepeatable(&floor.bytes).or_else(refuse)? {
        return refuse(format!("its headers {what}"));
    }
    let most = match compiler.copy_commands.probe.slice_traits.debug_info {
        true => MOST_PARTS_WITH_DEBUG_INFO,
        false => MOST_PARTS,
    };
    let affordable = time
        .zip(floor.cost)
        .map(|(plain, floor)| OVERHEAD_IN_COMPILES * plain.div_duration_f64(floor));
    Ok(affordable.map_or(most, |count| (count as usize).clamp(FEWEST_PARTS, most)))
}

/// Preprocesses the source, if possible without reading its headers.
fn expand(
    compiler: &CopyCompiler,
    includes: &Includes,
    needs_headers: bool,
) -> Result<CopyOutput, Refusal> {
    let source = compiler.source;
    let macros = (!needs_headers && !source.needs_whole_preamble(includes.count))
        .then_some(&includes.macro_file[..]);
    let blanked = macros.map_or(0, |_| includes.count);
    let mut text = source.without_preamble(blanked, &|name| compiler.redirect(name));
    text.extend_from_slice(COUNTER_PROBE);
    let args =
        |copy: &[u8], output: &[u8]| compiler.copy_commands.expand_args(copy, macros, output);
    let expanded = compiler.make(&[text], args)?.remove(0);
    match recut_inputs::check_text(&expanded.bytes, compiler.copy_commands.probe) {
        Ok(()) => Ok(expanded),
        Err(reason) => refuse(format!("of `{}`", reason.name())),
    }
}

fn cut<'a>(
    compiler: &'a CopyCompiler,
    includes: &'a Includes,
    expanded: &CopyOutput,
) -> Result<Unit<'a>, Refusal> {
    let options = compiler.options();
    Unit::new(
        compiler.source,
        includes.count,
        &includes.headers,
        &expanded.bytes,
        options,
    )
}

fn warning_inputs(
    unit: &Unit,
    part_objects: &[Arc<PartObject>],
    merged: &Merged,
    expanded: &CopyOutput,
) -> WarningInputs {
    let parts = part_objects
        .iter()
        .map(|it| (&it.contents, &it.warnings[..]));
    WarningInputs::gather(unit, parts, &merged.unused_handles, &expanded.stderr)
}
