//! Comparing a unit's text with its baselines.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use recut_engine::Reason;
use recut_protocol::{Cause, Note, UnusedChange};
use recut_records::baselines::{Baseline, History};
use recut_slicer::{Change, Reuse, Slicer};
use recut_store::index::Index;

use super::evidence::Evidence;
use super::excerpts::Excerpts;
use super::lines::{file_moves, move_lines};
use super::options::slicer_options;
use super::proofs::Proofs;
use super::sources::{BaselineSources, Text};
use super::warnings::StoredWarnings;
use super::{diagnostics, history};
use crate::outputs::{CompileOutputs, stored_object};
use crate::unit::TranslationUnit;

/// Past this size the slicer's cache is dropped, and texts are parsed again as needed.
const MOST_SLICER_BYTES: usize = 256 << 20;
/// Texts that are worth parsing ahead of time. A larger one would be dropped from the cache before
/// it was needed.
const LARGE_TEXT: Range<usize> = 4 << 20..MOST_SLICER_BYTES / 8;
const MOST_NAMED_FILES: usize = 3;

/// What slice hits share across requests: parsed declarations, proofs and excerpts.
pub struct Slices {
    slicer: Mutex<Arc<Slicer>>,
    pub proofs: Proofs,
    pub excerpts: Excerpts,
}

pub struct Comparison<'a> {
    /// Also there if the unit must be compiled, since that compile is a witness for others.
    pub evidence: Option<Evidence<'a>>,
    pub verdict: Result<Candidate, Reason>,
    pub slicer_time: Duration,
}

/// Old outputs that can be reused once the evidence is complete. They lack the depfile.
pub struct Candidate {
    pub outputs: CompileOutputs,
    pub change: UnusedChange,
    /// Whether other units may be waiting for the same evidence.
    pub is_shared: bool,
}

fn not_comparable(why: impl ToString) -> Cause {
    Cause::NotComparable(why.to_string())
}

fn reason_for(mut change: Change) -> Reason {
    let cause = match change.is_declaration {
        true => Cause::UsedDeclaration {
            description: change.what,
            file: change.file.map(Into::into),
        },
        false => Cause::NotComparable(change.what),
    };
    let note = change.through.pop().map(|root| Note::UsedBy {
        root,
        nearest: change.through.into_iter().next(),
    });
    let cause = Some(cause);
    Reason { cause, note }
}

impl Slices {
    pub fn new(index: Arc<Index>) -> Self {
        Self {
            slicer: Mutex::default(),
            proofs: Proofs::new(index),
            excerpts: Excerpts::default(),
        }
    }

    pub fn slicer(&self) -> Arc<Slicer> {
        let mut slicer = self.slicer.lock();
        if slicer.bytes() > MOST_SLICER_BYTES {
            *slicer = Arc::default();
        }
        Arc::clone(&slicer)
    }

    /// Frees the memory of all that has been cut.
    pub fn forget_outlines(&self) {
        *self.slicer.lock() = Arc::default();
    }

    /// Whether a text takes long to cut into declarations, and these would then stay in memory.
    pub fn is_worth_keeping(text: &[u8]) -> bool {
        LARGE_TEXT.contains(&text.len())
    }

    /// Cuts a text into declarations before any comparison needs them.
    pub fn cut(&self, unit: &TranslationUnit, text: &Text) {
        let (language, _) = slicer_options(unit.probe());
        let _ = self
            .slicer()
            .outline(text.preprocessed, language, &text.sources);
    }

    /// Returns the comparison with the first baseline that can be reused or, failing that, with the
    /// closest.
    pub fn compare(
        &self,
        unit: &TranslationUnit,
        history: &History,
        text: &Text,
    ) -> Comparison<'_> {
        let mut best = Comparison {
            evidence: None,
            verdict: Err(Cause::BaselineEvicted.into()),
            slicer_time: Duration::ZERO,
        };
        for (rank, baseline) in history
            .by_closeness(&text.sources.digests)
            .into_iter()
            .enumerate()
        {
            let mut evidence = None;
            let verdict =
                self.compare_with(unit, baseline, text, &mut evidence, &mut best.slicer_time);
            if rank == 0 || verdict.is_ok() {
                (best.evidence, best.verdict) = (evidence, verdict);
            }
            if best.verdict.is_ok() {
                break;
            }
        }
        best
    }

    fn compare_with<'a>(
        &'a self,
        unit: &TranslationUnit,
        baseline: &Baseline,
        text: &Text,
        evidence: &mut Option<Evidence<'a>>,
        slicer_time: &mut Duration,
    ) -> Result<Candidate, Reason> {
        let old_text = baseline
            .text(unit.cache, recut_slicer::LARGEST_TEXT)
            .ok_or(Cause::BaselineEvicted)?;
        let changed = text.sources.changed_since(baseline);
        let changed_paths: Vec<&[u8]> =
            changed.iter().map(|file| file.spelled.as_slice()).collect();

        let began = Instant::now();
        let (slicer, (language, options)) = (self.slicer(), slicer_options(unit.probe()));
        let new = slicer
            .outline(text.preprocessed, language, &text.sources)
            .map_err(not_comparable)?;
        let old_sources = BaselineSources(baseline.sources(unit.cache));
        let old = (slicer.outline(&old_text, language, &old_sources)).map_err(not_comparable)?;
        let load = || stored_object(unit.cache, &baseline.result).ok_or(Cause::BaselineEvicted);
        let has_messages = baseline.diagnostic_context.diagnostics.is_some();
        let with_messages = has_messages.then(load).transpose()?;
        let warnings = (with_messages.as_ref()).and_then(|it| {
            StoredWarnings::new(unit, (baseline, &old_text, &old_sources), text, it)
        });
        let warned = warnings
            .as_ref()
            .map_or(&[][..], |it| it.messages.locations());
        let comparison =
            recut_slicer::compare(&slicer, &old, &new, &changed_paths, warned, options)
                .map_err(not_comparable)?;
        *slicer_time += began.elapsed();

        let flags = unit.call.flags_key(&unit.toolchain.digests.exact);
        let evidence = evidence.insert(Evidence {
            proofs: &self.proofs,
            flags: history::with_prefix(unit.prefix, text.with_precompiled(flags)),
            witnesses: comparison.witnesses,
            new_trial: None,
            old_trial: None,
            is_renumbered: new.is_renumbered(),
        });
        let reuse = comparison.verdict.map_err(reason_for)?;
        let mut outputs = with_messages.clone().map_or_else(load, Ok)?;
        let may_be_reworded =
            old.is_renumbered() || new.is_renumbered() || reuse.may_reword_messages;
        let are_untouched = history::diagnostic_context(unit, text, &outputs)
            == baseline.diagnostic_context
            && names_nothing_involved(&outputs, &reuse, &changed_paths);
        if has_messages && may_be_reworded {
            return Err(Cause::WarningsMayDiffer.into());
        } else if !are_untouched {
            let may_be_reordered =
                reuse.reaches_warned_template && diagnostics::are_of_optimiser(&outputs);
            let moved =
                || warnings?.moved(reuse.warned_lines.as_ref().filter(|_| !may_be_reordered)?);
            outputs.stderr = moved().ok_or(Cause::WarningsMayDiffer)?;
        }
        let symbols = recut_object::symbols(&outputs.object).map_err(not_comparable)?;
        if let Some(symbol) = symbols
            .iter()
            .find(|symbol| reuse.guard.objects_to(&symbol.name, symbol.local))
        {
            return Err(Cause::SymbolMayDiffer(symbol.name.clone().into()).into());
        }
        if let Some(signature) = reuse.guard.respelled(&outputs.object) {
            return Err(Cause::SignatureMayDiffer(signature.into()).into());
        }
        if options.debug_info && !changed.is_empty() {
            let moved = file_moves(text.sources.view, &changed, &reuse.lines)
                .and_then(|it| move_lines(unit.call, unit.probe(), &outputs, &it));
            outputs.set_split_object(moved.map_err(not_comparable)?);
        }
        (evidence.new_trial, evidence.old_trial) = (reuse.new_trial, reuse.old_trial);
        Ok(Candidate {
            outputs,
            change: UnusedChange {
                files: changed_paths
                    .iter()
                    .take(MOST_NAMED_FILES)
                    .map(|&it| it.into())
                    .collect(),
                more_files: changed_paths.len().saturating_sub(MOST_NAMED_FILES),
                has_declarations: reuse.unused_changes > 0,
            },
            is_shared: changed_paths != [unit.call.invocation.source.as_slice()],
        })
    }
}

/// Whether stored messages name no file that changed or that the changed code can reach.
fn names_nothing_involved(outputs: &CompileOutputs, reuse: &Reuse, changed: &[&[u8]]) -> bool {
    let trials = reuse.new_trial.iter().chain(&reuse.old_trial);
    let tried = trials.flat_map(|trial| &trial.concerned_files);
    let mut involved = tried.map(Vec::as_slice).chain(changed.iter().copied());
    !diagnostics::suggest_names(outputs) && !involved.any(|it| diagnostics::name_file(outputs, it))
}
