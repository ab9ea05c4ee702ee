//! The slice rung: an earlier object, for a text that differs only in what the unit does not use.

pub mod baseline;
mod diagnostics;
mod evidence;
mod excerpts;
pub mod proofs;
pub mod provenance;
mod redact;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use md5::{Digest, Md5};
use parking_lot::Mutex;
use recut_cmdline::{Call, Family, Language, Portable, Probe};
use recut_object::{FileMove, Paths};
use recut_protocol::Outputs;
use recut_slicer::{Change, Line, LineMap, Outline, Reuse, Slicer, layout_digest};
use recut_store::codec;

use crate::cache::Cache;
use crate::direct::{self, Unit};
use crate::index::Index;
use crate::inputs::Entered;
use crate::toolchain::Toolchain;
use baseline::Setting;
pub use baseline::{Baseline, CurrentSources, History};
pub use evidence::{Evidence, Need, plan as plan_trial};
use excerpts::Excerpts;
pub use proofs::Claim;
use proofs::Proofs;
pub use provenance::Provenance;
pub use redact::command_line_macros as redact;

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

/// A request on this rung.
pub struct Subject<'a> {
    pub cache: &'a Cache,
    pub call: &'a Call,
    pub toolchain: &'a Arc<Toolchain>,
    pub unit: &'a Unit,
}

/// The unit as the preprocessor has just printed it.
pub struct Text<'a> {
    pub preprocessed: &'a [u8],
    pub diagnostics: &'a [u8],
    pub sources: CurrentSources<'a>,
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

/// Keeps what came through a `prefix_command` from the callers that have none, or another.
fn behind(prefix: Option<Hash>, key: Hash) -> Hash {
    prefix.map_or(key, |prefix| codec::digest(&(prefix, key)))
}

fn refusal<T>(why: impl ToString) -> Result<T, Change> {
    Err(why.to_string().into())
}

impl Subject<'_> {
    fn probe(&self) -> &Probe {
        &self.toolchain.probe
    }

    pub fn key(&self) -> Hash {
        self.call.slice_key(&self.toolchain.digest)
    }

    pub fn portable(&self) -> Option<Portable> {
        self.call
            .portable(&self.toolchain.portable_digest, self.probe())
    }

    /// The keys of all baselines that serve this request in place of `key`.
    fn variants(&self, key: Hash) -> impl Iterator<Item = Hash> + use<> {
        let prefixed = self.unit.prefix.map(|prefix| behind(Some(prefix), key));
        prefixed.into_iter().chain([key])
    }

    pub fn history(&self) -> Option<History> {
        let load = |key| {
            let histories = self
                .variants(key)
                .filter_map(|key| History::load(self.cache, &key));
            histories.reduce(History::followed_by)
        };
        load(self.key()).or_else(|| {
            let mut history = load(self.portable()?.slice_key)?;
            history.is_foreign = true;
            Some(history)
        })
    }

    /// Makes `text` something that later texts are compared with.
    pub fn remember(
        &self,
        text: &Text,
        outputs: &Outputs,
        result: Hash,
        is_portable: bool,
        prefix: Option<Hash>,
    ) -> io::Result<Baseline> {
        let baseline = self.pack(text, outputs, result)?;
        if let Some(portable) = self.portable().filter(|_| is_portable) {
            History::add(
                self.cache,
                &behind(prefix, portable.slice_key),
                baseline.clone(),
            )?;
        }
        History::add(self.cache, &behind(prefix, self.key()), baseline.clone())?;
        Ok(baseline)
    }

    pub fn pack(&self, text: &Text, outputs: &Outputs, result: Hash) -> io::Result<Baseline> {
        let (sources, setting) = (&text.sources, self.setting(text, outputs));
        Baseline::pack(self.cache, sources, text.preprocessed, result, setting)
    }

    /// No earlier object of the unit is reused again.
    pub fn forget(&self) {
        let withdraw = |key| {
            self.variants(key)
                .try_for_each(|key| History::withdraw(self.cache, &key))
        };
        let elsewhere = self.portable().map_or(Ok(()), |portable| {
            withdraw(portable.slice_key).and(crate::portable::withdraw(self.cache, &portable))
        });
        if let Err(error) = withdraw(self.key()).and(elsewhere) {
            tracing::error!("cannot withdraw a wrong baseline: {error}");
        }
    }

    fn setting(&self, text: &Text, outputs: &Outputs) -> Setting {
        let layout = || {
            layout_digest(text.preprocessed, |path| {
                diagnostics::name_file(outputs, path)
            })
        };
        Setting {
            preprocessor: blake3::hash(text.diagnostics),
            diagnostics: (!diagnostics::are_empty(outputs))
                .then(|| (self.unit.presentation, layout().unwrap_or_default())),
        }
    }

    fn slicer_options(&self) -> (recut_slicer::Language, recut_slicer::Options) {
        let (probe, traits) = (self.probe(), &self.probe().slice_traits);
        let language = match probe.language {
            Language::Cxx => recut_slicer::Language::Cxx,
            _ => recut_slicer::Language::C,
        };
        let options = recut_slicer::Options {
            clang: probe.family == Family::Clang,
            debug_info: traits.debug_info,
            openmp: traits.openmp,
            devirtualises: traits.devirtualises,
            warns_unused_constants: traits.warns_unused_constants,
            warns_shadow: traits.warns_shadow,
        };
        (language, options)
    }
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
        .flat_map(|trial| &trial.files);
    let mut involved = tried.map(Vec::as_slice).chain(changed.iter().copied());
    diagnostics::are_empty(outputs)
        || !outlines.iter().any(|outline| outline.is_renumbered())
            && !diagnostics::suggest_names(outputs)
            && !involved.any(|file| diagnostics::name_file(outputs, file))
}

fn move_lines(
    subject: &Subject,
    text: &Text,
    object: &[u8],
    changed: &[&Entered],
    maps: Vec<LineMap>,
) -> Result<Vec<u8>, Change> {
    let mut moves = Vec::new();
    for (file, LineMap { path, lines }) in changed.iter().zip(maps) {
        let Some(contents) = text.sources.view.read(&file.file) else {
            return refusal(format!("{} is being changed", file.spelled));
        };
        let lines = lines.into_iter().map(|line| match line {
            Line::Kept(line) => recut_object::Line::Kept(line),
            Line::Gone { near } => recut_object::Line::Gone { near },
        });
        moves.push(FileMove {
            path,
            lines: lines.collect(),
            md5: Md5::digest(contents).into(),
        });
    }
    move_debug_lines(subject.call, subject.probe(), object, &moves).or_else(refusal)
}

pub fn move_debug_lines(
    call: &Call,
    probe: &Probe,
    object: &[u8],
    moves: &[FileMove],
) -> Result<Vec<u8>, String> {
    let maps = &probe.slice_traits.debug_prefix_maps;
    let paths = Paths {
        cwd: &call.logical_folder,
        prefix_maps: &maps
            .iter()
            .map(|map| (map.from.to_vec(), map.to.to_vec()))
            .collect::<Vec<_>>(),
    };
    recut_object::move_lines(object, &paths, moves)
        .map_err(|error| format!("its debug info cannot be moved: {error}"))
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
