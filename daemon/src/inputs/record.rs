//! The inputs of a finished run: the files that it entered, and every lookup that could have
//! ended elsewhere.

mod builtins;
mod lineage;
mod lookups;
mod microsoft;
mod recorder;
mod twins;
mod verbatim;

use std::sync::Arc;
use std::time::SystemTime;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, Call, Family, Probe, SearchPath, SideFiles};

use super::facts::{Facts, FactsCache};
use super::has_builtin::Questions;
use super::{Lineage, check_text, pragmas, preprocessed};
use crate::cache::Cache;
use crate::files::{File, Input, View, Vouch, join};
use crate::toolchain::Toolchain;
use recorder::Recorder;

/// A successful run of the preprocessor.
pub struct Run<'a> {
    pub call: &'a Call,
    pub toolchain: &'a Toolchain,
    pub side_files: &'a SideFiles,
    pub cache: &'a Cache,
    /// The unit's key.
    pub unit: Hash,
    pub text: &'a [u8],
    /// The same with each `#include` that was obeyed. It may take another run.
    pub text_with_includes: &'a dyn Fn() -> Result<Vec<u8>, Bypass>,
    pub search_path: &'a SearchPath,
    /// Inputs must not have changed since.
    pub started: SystemTime,
    /// Diagnostics quote files that only `#line` names, which makes those inputs too.
    pub has_diagnostics: bool,
    /// The result can be kept to the day on which it was made.
    pub may_expand_date: bool,
}

/// A file that the preprocessor read. [`View::read`] gives its bytes.
pub struct Entered {
    /// As in the line markers.
    pub spelled: BString,
    pub file: Arc<File>,
    pub digest: Hash,
    path: BString,
    facts: Arc<Facts>,
}

impl Entered {
    pub fn restricts_names(&self) -> bool {
        self.facts.restricts_names
    }
}

pub struct Recorded {
    /// The source first.
    pub entered: Vec<Entered>,
    /// Sorted by path.
    pub inputs: Vec<Input>,
    pub vouch: Vouch,
    /// As another checkout would have them, if any could.
    pub portable_inputs: Option<Vec<Input>>,
    pub lineage: Lineage,
    /// `__DATE__` was expanded, so the day is an input too.
    pub is_dated: bool,
    has_distinct_twins: bool,
    questions: Questions,
}

impl Recorded {
    /// Fails if a compile of these files may not read `text`, which stands in for the run's own.
    pub fn check_text(&self, text: &[u8], probe: &Probe) -> Result<(), Bypass> {
        check_text(text, probe)?;
        self.questions.check(text, probe)
    }

    /// Whether the compiler would still read the run's `text` with its first headers precompiled.
    /// GCC knows the files in a precompiled header by their contents alone.
    pub fn can_be_precompiled(&self, text: &[u8], probe: &Probe) -> bool {
        probe.family != Family::Gcc
            || !self.has_distinct_twins && !self.questions.depend_on_parsing(text)
    }

    /// With the inputs of another pass over the same source.
    pub fn joined(self, other: Self, view: &View) -> Result<Self, Bypass> {
        let inputs = Input::sorted([self.inputs, other.inputs].concat());
        let portable = self.portable_inputs.zip(other.portable_inputs);
        Ok(Self {
            vouch: view.vouch_for(&inputs).or(Err(Bypass::InputChanged))?,
            inputs,
            portable_inputs: portable.map(|(own, other)| Input::sorted([own, other].concat())),
            ..self
        })
    }
}

/// `view` must have been taken after the run, and after any compile that it stands for.
pub fn record(view: &View, facts: &FactsCache, run: &Run) -> Result<Recorded, Bypass> {
    let mut recorder = Recorder::new(view, facts, run)?;
    let probe = &run.toolchain.probe;
    let mut questions = Questions::default();
    let (entered, marked) = match run.call.invocation.verbatim_language() {
        Some(_) => {
            let (source, text) = recorder.enter_verbatim()?;
            let mut marked = preprocessed::marked_files(&text);
            marked.named.append(&mut marked.entered);
            (vec![source], marked)
        }
        None => {
            let (entered, marked) = recorder.follow_preprocessor()?;
            questions = recorder.check_builtin_questions(&entered)?;
            (entered, marked)
        }
    };
    recorder.record_side_inputs()?;
    let quotes_files = run.has_diagnostics || run.side_files.has_listing;
    for name in marked.named.iter().filter(|_| quotes_files) {
        let path = join(&run.call.folder, name);
        if let Some(file) = recorder.probe(&path, false)? {
            recorder.record_contents(&path, &file)?;
        }
    }
    let lineage = recorder.record_lineage(&entered)?;
    let is_dated = preprocessed::expands_date(run.text);
    // A precompiled file would carry the date to other days.
    let is_all_text = lineage.origin.is_none() && lineage.readings.is_empty();
    if is_dated && !(run.may_expand_date && is_all_text) {
        return Err(Bypass::TimeMacro);
    }
    let has_distinct_twins = recorder.has_distinct_twins;
    let (inputs, vouch) = recorder.confirm()?;
    let recorded = Recorded {
        entered,
        inputs,
        vouch,
        portable_inputs: None,
        lineage,
        is_dated,
        has_distinct_twins,
        questions,
    };
    let reads_header = !recorded.lineage.readings.is_empty() && probe.family == Family::Gcc;
    if reads_header
        && (!recorded.can_be_precompiled(run.text, probe) || pragmas::redefine_macros(run.text))
    {
        return Err(Bypass::PrecompiledHeader);
    }
    Ok(recorded)
}
