//! The slice rung: an earlier object, for a text that differs only in what the unit does not use.

pub mod baseline;
mod diagnostics;
mod evidence;
mod excerpts;
mod lines;
pub mod proofs;
pub mod provenance;
mod redact;
mod subject;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use recut_protocol::Outputs;
use recut_slicer::{Change, Outline, Reuse, Slicer};

use crate::direct;
use crate::index::Index;
pub use baseline::{Baseline, CurrentSources, History};
pub use evidence::{Evidence, Need, plan as plan_trial};
use excerpts::Excerpts;
pub use lines::move_debug_lines;
use lines::move_lines;
pub use proofs::Claim;
use proofs::Proofs;
pub use provenance::Provenance;
pub use redact::command_line_macros as redact;
use subject::behind;
pub use subject::{Subject, Text};

/// Past this, all that was cut is dropped, and cut again when it is next needed.
const MOST_SLICER_BYTES: usize = 256 << 20;
/// The declarations of a larger one would be dropped before they were needed.
const LARGE_TEXT: Range<usize> = 4 << 20..MOST_SLICER_BYTES / 8;

pub struct SliceRung {
    slicer: Mutex<Arc<Slicer>>,
    proofs: Proofs,
    pub excerpts: Excerpts,
    pub index: Arc<Index>,
}

pub struct Judgement<'a> {
    /// Also there if the unit must be compiled, since that compile is a witness for others.
    pub evidence: Option<Evidence<'a>>,
    pub verdict: Result<Candidate, Change>,
    pub slicer_time: Duration,
}

/// What the unit compiles to, once the evidence is complete. It has no depfile.
pub struct Candidate {
    pub outputs: Outputs,
    /// What changed, in the user's terms.
    pub summary: String,
    /// Whether other units may be waiting for the same evidence.
    pub is_shared: bool,
}

fn evicted() -> Change {
    "its earlier text or object is no longer in the cache"
        .to_owned()
        .into()
}

fn refusal<T>(why: impl ToString) -> Result<T, Change> {
    Err(why.to_string().into())
}

impl SliceRung {
    pub fn new(index: Arc<Index>) -> Self {
        Self {
            slicer: Mutex::default(),
            proofs: Proofs::new(Arc::clone(&index)),
            excerpts: Excerpts::default(),
            index,
        }
    }

    fn slicer(&self) -> Arc<Slicer> {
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

    /// Cuts a large text now, when that is little beside its compile, and not on the way to a hit.
    pub fn prepare(&self, subject: &Subject, text: &Text) {
        if LARGE_TEXT.contains(&text.preprocessed.len()) {
            let language = subject.slicer_options().0;
            let _ = self
                .slicer()
                .outline(text.preprocessed, language, &text.sources);
        }
    }

    /// By the first baseline that can be reused or, failing that, by the closest.
    pub fn judge(&self, subject: &Subject, history: &History, text: &Text) -> Judgement<'_> {
        let mut judgement = Judgement {
            evidence: None,
            verdict: Err(evicted()),
            slicer_time: Duration::ZERO,
        };
        for (rank, baseline) in history
            .by_closeness(&text.sources.marks)
            .into_iter()
            .enumerate()
        {
            let mut evidence = None;
            let verdict = self.compare(
                subject,
                baseline,
                text,
                &mut evidence,
                &mut judgement.slicer_time,
            );
            if rank == 0 || verdict.is_ok() {
                (judgement.evidence, judgement.verdict) = (evidence, verdict);
            }
            if judgement.verdict.is_ok() {
                break;
            }
        }
        judgement
    }

    fn compare<'a>(
        &'a self,
        subject: &Subject,
        baseline: &Baseline,
        text: &Text,
        evidence: &mut Option<Evidence<'a>>,
        slicer_time: &mut Duration,
    ) -> Result<Candidate, Change> {
        let old_text = baseline.text(subject.cache).ok_or_else(evicted)?;
        let changed = text.sources.changed_since(baseline);
        let changed_paths: Vec<&[u8]> =
            changed.iter().map(|file| file.spelled.as_slice()).collect();

        let began = Instant::now();
        let (slicer, (language, options)) = (self.slicer(), subject.slicer_options());
        let new = slicer
            .outline(text.preprocessed, language, &text.sources)
            .or_else(refusal)?;
        let old = slicer
            .outline(&old_text, language, &baseline.sources(subject.cache))
            .or_else(refusal)?;
        let comparison =
            recut_slicer::compare(&slicer, &old, &new, &changed_paths, options).or_else(refusal)?;
        *slicer_time += began.elapsed();

        let evidence = evidence.insert(Evidence {
            proofs: &self.proofs,
            flags: behind(
                subject.unit.prefix,
                subject.call.flags_key(&subject.toolchain.digest),
            ),
            witnesses: comparison.witnesses,
            new_trial: None,
            old_trial: None,
            is_renumbered: new.is_renumbered(),
        });
        let reuse = comparison.verdict?;
        let mut outputs =
            direct::load_without_depfile(subject.cache, &baseline.result).ok_or_else(evicted)?;
        if subject.setting(text, &outputs) != baseline.setting
            || !diagnostics_hold(&outputs, &reuse, &changed_paths, [&old, &new])
        {
            return refusal("it has warnings, which may now read differently");
        }
        let symbols = recut_object::symbols(&outputs.object).or_else(refusal)?;
        if let Some(symbol) = symbols
            .iter()
            .find(|symbol| reuse.guard.objects_to(&symbol.name, symbol.local))
        {
            return refusal(format!(
                "its object has the symbol {}, which may have changed",
                symbol.name.escape_ascii()
            ));
        }
        if let Some(signature) = reuse.guard.respelled(&outputs.object) {
            return refusal(format!(
                "its object spells `{}`, which GCC may now spell differently",
                String::from_utf8_lossy(signature)
            ));
        }
        if options.debug_info && !changed.is_empty() {
            outputs.object =
                move_lines(subject, text, &outputs.object, &changed, reuse.lines)?.into();
        }
        (evidence.new_trial, evidence.old_trial) = (reuse.new_trial, reuse.old_trial);
        Ok(Candidate {
            outputs,
            summary: summary(&changed_paths, reuse.unused_changes),
            is_shared: changed_paths != [subject.call.invocation.source.as_slice()],
        })
    }
}

/// Whether stored diagnostics are about nothing that changed or depends on a change.
fn diagnostics_hold(
    outputs: &Outputs,
    reuse: &Reuse,
    changed: &[&[u8]],
    outlines: [&Outline; 2],
) -> bool {
    let tried = reuse
        .new_trial
        .iter()
        .chain(&reuse.old_trial)
        .flat_map(|trial| &trial.concerned_files);
    let mut involved = tried.map(Vec::as_slice).chain(changed.iter().copied());
    diagnostics::are_empty(outputs)
        || !outlines.iter().any(|outline| outline.is_renumbered())
            && !diagnostics::suggest_names(outputs)
            && !reuse.may_reword_messages
            && !involved.any(|file| diagnostics::name_file(outputs, file))
}

fn summary(changed: &[&[u8]], declarations: usize) -> String {
    const MOST_NAMED: usize = 3;
    let name = |path: &&[u8]| {
        String::from_utf8_lossy(path.rsplit(|&byte| byte == b'/').next().unwrap_or(path))
            .into_owned()
    };
    let mut files = changed
        .iter()
        .take(MOST_NAMED)
        .map(name)
        .collect::<Vec<_>>()
        .join(", ");
    match changed.len() {
        0 => files += "the preprocessor's flags",
        1..=MOST_NAMED => {}
        all => files += &format!(" and {} more", all - MOST_NAMED),
    }
    match declarations {
        0 => format!("{files} changed, but no declaration did"),
        _ => format!("{files} changed only in what it does not use"),
    }
}
