//! The inputs of a finished run: the files that it entered, and every lookup that could have
//! ended elsewhere.

mod builtins;
mod gcc_modules;
mod lookups;
mod microsoft;
mod precompiled_files;
mod recorder;
mod twins;
mod verbatim;

use bstr::BString;
use recut_cmdline::{Bypass, Family, Probe};
use recut_files::{Input, Snapshot, View, join};
use recut_records::PrecompiledFiles;

use crate::facts::FactsCache;
use crate::has_builtin::BuiltinQueries;
use crate::run::{Entered, Run};
use crate::text_checks::check_text;
use crate::{portable, pragmas, preprocessed};
use recorder::Recorder;

/// The inputs of one run of the preprocessor.
pub struct Recorded {
    /// The source first.
    pub entered: Vec<Entered>,
    /// Sorted by path.
    pub inputs: Vec<Input>,
    pub snapshot: Snapshot,
    /// As another checkout would have them, if any could.
    pub portable_inputs: Option<Vec<Input>>,
    pub precompiled_files: PrecompiledFiles,
    /// The files of the precompiled header that the compile reads, as its own compile named them.
    pub precompiled_members: Vec<BString>,
    /// That header was made with other options. GCC accepts it even if they change the layout of its
    /// types, so its text does not stand for it.
    pub reads_header_with_other_options: bool,
    /// `__DATE__` was expanded, so the day is an input too.
    pub is_dated: bool,
    has_distinct_twins: bool,
    builtin_queries: BuiltinQueries,
}

impl Recorded {
    /// Fails if a compile of these files may not read `text`, which stands in for the run's own.
    pub fn check_text(&self, text: &[u8], probe: &Probe) -> Result<(), Bypass> {
        check_text(text, probe)?;
        self.builtin_queries.check(text, probe)
    }

    /// Whether the compiler would still read the run's `text` with its first headers precompiled.
    /// GCC knows the files in a precompiled header by their contents alone.
    pub fn can_be_precompiled(&self, text: &[u8], probe: &Probe) -> bool {
        probe.family != Family::Gcc
            || !self.has_distinct_twins && !self.builtin_queries.depend_on_parsing(text)
    }

    /// With the inputs of another pass over the same source.
    pub fn joined(self, other: Self, view: &View) -> Result<Self, Bypass> {
        let inputs = Input::sorted([self.inputs, other.inputs].concat());
        let portable = self.portable_inputs.zip(other.portable_inputs);
        Ok(Self {
            snapshot: view.snapshot(&inputs).or(Err(Bypass::InputChanged))?,
            inputs,
            portable_inputs: portable.map(|(own, other)| Input::sorted([own, other].concat())),
            ..self
        })
    }
}

/// `view` must have been taken after the run, and after any compile that it stands for.
pub fn record(view: &View, facts: &FactsCache, run: &Run) -> Result<Recorded, Bypass> {
    let call = run.call;
    let run = &Run {
        call: &portable::marked(call),
        ..*run
    };
    let mut recorder = Recorder::new(view, facts, run)?;
    let probe = &run.toolchain.probe;
    let mut builtin_queries = BuiltinQueries::default();
    let (entered, marked) = match run.call.invocation.verbatim_language() {
        Some(_) => {
            let (source, text) = recorder.enter_verbatim()?;
            let mut marked = preprocessed::marked_files(&text);
            marked.mentioned.append(&mut marked.entered);
            (vec![source], marked)
        }
        None => {
            let (entered, marked) = recorder.follow_preprocessor()?;
            builtin_queries = recorder.check_builtin_queries(&entered)?;
            (entered, marked)
        }
    };
    recorder.record_side_inputs()?;
    let quotes_files = run.has_diagnostics || run.side_files.quotes_sources;
    for name in marked.mentioned.iter().filter(|_| quotes_files) {
        let path = join(&run.call.folder, name);
        if let Some(file) = recorder.probe(&path, false)? {
            recorder.record_contents(&path, &file)?;
        }
    }
    let precompiled_files = match probe.has_gcc_modules() && recorder.uses_modules() {
        true => recorder.record_gcc_modules(&entered)?,
        false => recorder.record_precompiled_files(&entered)?,
    };
    let is_dated = preprocessed::expands_date(run.text);
    // A precompiled file would carry the date to other days.
    let is_all_text = precompiled_files.origin.is_none() && precompiled_files.reads.is_empty();
    if is_dated && !(run.may_expand_date && is_all_text) {
        return Err(Bypass::TimeMacro);
    }
    let has_distinct_twins = recorder.has_distinct_twins;
    let precompiled_members = std::mem::take(&mut recorder.precompiled_members);
    let reads_header_with_other_options = recorder.reads_header_with_other_options;
    let (inputs, snapshot) = recorder.confirm()?;
    let (inputs, portable_inputs) = portable::unmark(&inputs, view, call, run.portable, run.text);
    let recorded = Recorded {
        entered,
        inputs,
        snapshot,
        portable_inputs,
        precompiled_files,
        precompiled_members,
        reads_header_with_other_options,
        is_dated,
        has_distinct_twins,
        builtin_queries,
    };
    if !recorded.precompiled_members.is_empty()
        && probe.family == Family::Gcc
        && (!recorded.can_be_precompiled(run.text, probe) || pragmas::redefine_macros(run.text))
    {
        return Err(Bypass::PrecompiledHeader);
    }
    Ok(recorded)
}
