//! The inputs of a finished run: the files that it entered, and every lookup that could have
//! ended elsewhere.

mod lineage;
mod microsoft;
mod verbatim;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Call, Family, Role, SearchPath, SideFiles};
use rustc_hash::{FxHashMap, FxHashSet};

use super::directives::HeaderName;
use super::facts::{Facts, FactsCache, Lookup};
use super::preprocessed::MarkedFiles;
use super::{Lineage, has_include, preprocessed};
use crate::cache::Cache;
use crate::files::{Expectation, File, Input, Look, Seen, View, Vouch, join, parent};
use crate::toolchain::Toolchain;

/// A successful run of the preprocessor.
pub struct Run<'a> {
    pub call: &'a Call,
    pub toolchain: &'a Toolchain,
    pub side_files: &'a SideFiles,
    pub cache: &'a Cache,
    /// The unit's key.
    pub unit: Hash,
    pub text: &'a [u8],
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
}

impl Recorded {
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
    let (entered, marked) = match run.call.invocation.verbatim_language() {
        Some(_) => {
            let (source, text) = recorder.enter_verbatim()?;
            let mut marked = preprocessed::marked_files(&text);
            marked.named.append(&mut marked.entered);
            (vec![source], marked)
        }
        None => recorder.follow_preprocessor()?,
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
    let (inputs, vouch) = recorder.confirm()?;
    Ok(Recorded {
        entered,
        inputs,
        vouch,
        portable_inputs: None,
        lineage,
        is_dated,
    })
}

#[derive(Clone, Copy, Default)]
struct Manner {
    /// Goes on past the first match.
    is_exhaustive: bool,
    /// A file that goes missing changes the outcome without leaving a trace in the output.
    is_silent: bool,
    /// The compiler would take a precompiled header with one of these suffixes instead.
    precompiled_suffixes: &'static [&'static str],
}

struct Recorder<'a> {
    view: &'a View<'a>,
    facts: &'a FactsCache,
    run: &'a Run<'a>,
    quoted_folders: Arc<[BString]>,
    angled_from: usize,
    inputs: BTreeMap<BString, Expectation>,
    found: FxHashMap<BString, Arc<File>>,
    /// From the real path of each that the compiler may have used, to its path.
    precompiled_headers: BTreeMap<BString, BString>,
    /// Absences that must be known to have lasted throughout the run.
    silent_absences: FxHashSet<BString>,
}

impl<'a> Recorder<'a> {
    fn new(view: &'a View, facts: &'a FactsCache, run: &'a Run) -> Result<Self, Bypass> {
        let search = run.search_path;
        let absolute = |folder: &BString| join(&run.call.folder, folder);
        let mut recorder = Self {
            view,
            facts,
            run,
            quoted_folders: search
                .quoted
                .iter()
                .chain(&search.angled)
                .map(absolute)
                .collect(),
            angled_from: search.quoted.len(),
            inputs: BTreeMap::new(),
            found: FxHashMap::default(),
            precompiled_headers: BTreeMap::new(),
            silent_absences: FxHashSet::default(),
        };
        let is_folder = |folder| matches!(view.look(&absolute(folder)).seen, Seen::Folder { .. });
        if !search.quoted.iter().chain(&search.angled).all(is_folder) {
            // A header map, or a framework.
            return Err(Bypass::SpecialInput);
        }
        if search.missing.iter().any(is_folder) {
            return Err(Bypass::InputChanged);
        }
        let listed = [
            &search.quoted,
            &search.angled,
            &search.missing,
            &search.duplicates,
        ];
        let given = run.call.invocation.values(Role::IncludeDir);
        for folder in listed
            .into_iter()
            .flatten()
            .map(|folder| folder.as_slice())
            .chain(given)
        {
            recorder.probe(&join(&run.call.folder, folder), false)?;
        }
        Ok(recorder)
    }

    fn follow_preprocessor(&mut self) -> Result<(Vec<Entered>, MarkedFiles), Bypass> {
        let run = self.run;
        if !run.text.starts_with(b"# ") {
            // A wrapper's flag has taken the line markers away, or overruled `-E`.
            return Err(Bypass::PreprocessorFailed);
        }
        preprocessed::check_apart_from_date(run.text, &run.toolchain.probe)?;
        let marked = preprocessed::marked_files(run.text);
        let names = std::iter::once(&run.call.invocation.source).chain(&marked.entered);
        let entered = names
            .map(|name| self.enter(name))
            .collect::<Result<Vec<_>, _>>()?;

        self.repeat_forced_includes()?;
        self.repeat_plain_lookups(&entered)?;
        self.repeat_computed_includes(&entered)?;
        self.repeat_indirect_tests(&entered)?;
        if run.call.invocation.is_msvc_style {
            self.repeat_microsoft_lookups(&entered)?;
        }
        self.record_lookalikes(&entered)?;
        Ok((entered, marked))
    }

    fn enter(&mut self, spelled: &BString) -> Result<Entered, Bypass> {
        let path = join(&self.run.call.folder, spelled);
        let file = self.probe(&path, false)?.ok_or(Bypass::InputChanged)?;
        let digest = self.record_contents(&path, &file)?;
        let facts = self
            .facts
            .of(self.view, &file)
            .ok_or(Bypass::InputChanged)?;
        match facts.refusal {
            Some(reason) => Err(reason),
            None => Ok(Entered {
                spelled: spelled.clone(),
                file,
                digest,
                path,
                facts,
            }),
        }
    }

    fn repeat_forced_includes(&mut self) -> Result<(), Bypass> {
        let Run {
            call, toolchain, ..
        } = *self.run;
        let makes_header = self.run.side_files.makes_header();
        let manner = Manner {
            precompiled_suffixes: match toolchain.probe.family {
                Family::Gcc => self.precompiled_suffixes(true),
                _ => &[".gch", ".pch"],
            },
            ..Manner::default()
        };
        for name in call.invocation.values(Role::ForcedInclude) {
            self.search(name, Some(&call.folder), manner)?;
        }
        // Clang's driver has had its look. What lies beside these may be the output.
        let past_driver = if makes_header {
            Manner::default()
        } else {
            manner
        };
        for name in toolchain.probe.backend_values(Role::ForcedInclude) {
            self.search(name, Some(&call.folder), past_driver)?;
        }
        if toolchain.probe.family == Family::Gcc {
            self.search(b"stdc-predef.h", None, manner)?;
        }
        Ok(())
    }

    fn repeat_plain_lookups(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let mut done = FxHashSet::default();
        for (position, includer) in entered.iter().enumerate() {
            for lookup @ Lookup {
                name,
                is_next,
                is_test,
            } in &includer.facts.lookups
            {
                let beside = (name.is_quoted || *is_next).then(|| parent(&includer.path));
                if done.insert((lookup, beside)) {
                    let manner = Manner {
                        is_exhaustive: *is_next,
                        // The prescan does not reach system headers, so insisting on their tests
                        // would refuse any first build that searches a busy folder.
                        is_silent: *is_test && !includer.path.starts_with(b"/usr/"),
                        precompiled_suffixes: self.precompiled_suffixes(position == 0 && !is_test),
                    };
                    self.search(&name.text, beside, manner)?;
                }
            }
        }
        Ok(())
    }

    /// Whatever name a macro gave, it is an ending of the path of some file that was entered,
    /// unless it is that of a link. Such a name is looked for among the macros.
    fn repeat_computed_includes(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let computes = |file: &&Entered| !file.facts.computed_includes.is_empty();
        if !entered.iter().any(|file| computes(&file)) {
            return Ok(());
        }
        // Under MSVC's rules it may start beside any open file.
        let starts_anywhere = self.run.call.invocation.is_msvc_style;
        let includers: BTreeSet<_> = entered
            .iter()
            .filter(|file| starts_anywhere || computes(file))
            .map(|file| parent(&file.path))
            .collect();
        let names: BTreeSet<_> = entered
            .iter()
            .flat_map(|file| {
                let starts = file
                    .spelled
                    .find_iter("/")
                    .map(|slash| slash + 1)
                    .chain([0]);
                starts.map(|start| &file.spelled[start..])
            })
            .chain(preprocessed::header_names(self.run.text))
            .collect();
        let precompiled_suffixes = self.precompiled_suffixes(computes(&&entered[0]));
        self.search_from_all(
            names,
            &includers,
            Manner {
                precompiled_suffixes,
                ..Manner::default()
            },
        )
    }

    fn repeat_indirect_tests(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let calls = || entered.iter().flat_map(|file| &file.facts.calls);
        let flags = self
            .run
            .call
            .invocation
            .flags
            .iter()
            .chain(&self.run.toolchain.probe.backend_flags);
        let is_indirect = entered.iter().any(|file| file.facts.wraps_has_include)
            || calls().any(|(callee, _)| has_include::is_builtin_test(callee))
            || flags
                .flat_map(|flag| flag.words())
                .any(|word| word.contains_str("__has_include"));
        if !is_indirect {
            return Ok(());
        }
        let names = has_include::indirect_names(preprocessed::definitions(self.run.text), calls())?;
        let (quoted, angled): (Vec<&HeaderName>, Vec<_>) =
            names.iter().partition(|name| name.is_quoted);
        // A macro is expanded in the file that uses it, which may be any.
        let everywhere = entered.iter().map(|file| parent(&file.path)).collect();
        let manner = Manner {
            is_silent: true,
            ..Manner::default()
        };
        self.search_from_all(
            quoted.iter().map(|name| name.text.as_slice()),
            &everywhere,
            manner,
        )?;
        self.search_from_all(
            angled.iter().map(|name| name.text.as_slice()),
            &BTreeSet::new(),
            manner,
        )
    }

    /// A file that was found but not entered may have been skipped as a copy of one that was.
    fn record_lookalikes(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let sizes: FxHashSet<_> = entered
            .iter()
            .map(|entered| entered.file.stamp.size)
            .collect();
        let imports = entered.iter().any(|file| file.facts.has_import);
        let once_only: FxHashMap<_, _> = entered
            .iter()
            .filter(|file| imports || file.facts.has_pragma_once)
            .map(|entered| (entered.digest, &entered.file.real))
            .collect();
        for (path, file) in std::mem::take(&mut self.found) {
            if sizes.contains(&file.stamp.size) {
                let digest = self.record_contents(&path, &file)?;
                // Whether these count as one file depends on their inodes and timestamps.
                if once_only
                    .get(&digest)
                    .is_some_and(|real| **real != file.real)
                {
                    return Err(Bypass::PragmaOnceTwins);
                }
            }
        }
        Ok(())
    }

    fn record_side_inputs(&mut self) -> Result<(), Bypass> {
        let side_files = self.run.side_files;
        for name in side_files.inputs.iter().chain(&side_files.optional_inputs) {
            let path = join(&self.run.call.folder, name);
            match self.record_presence(&path, false)? {
                Seen::File(file) => drop(self.record_contents(&path, &file)?),
                Seen::Absent { .. } if !side_files.inputs.contains(name) => {}
                _ => return Err(Bypass::SpecialInput),
            }
        }
        Ok(())
    }

    /// Checks that all is as recorded and has been since the run started. A change while
    /// recording shows only in a new view.
    fn confirm(self) -> Result<(Vec<Input>, Vouch), Bypass> {
        let started = self.run.started;
        let has_lasted = |input: &Input, look: &Look| match look.seen {
            Seen::Absent { removed, .. } if !self.silent_absences.contains(&input.path) => {
                removed.is_none_or(|removed| removed <= started)
            }
            _ => look.settled <= started,
        };
        let inputs: Vec<_> = self
            .inputs
            .into_iter()
            .map(|(path, expected)| Input { path, expected })
            .collect();
        let view = self.view.renewed();
        let vouch = view.vouch_if(&inputs, has_lasted).map_err(|at| {
            tracing::debug!("{} changed during the compile", inputs[at].path);
            Bypass::InputChanged
        })?;
        if self.run.toolchain.is_unchanged(&view) {
            Ok((inputs, vouch))
        } else {
            Err(Bypass::InputChanged)
        }
    }

    /// Only GCC looks for a precompiled header unasked, only for an include in the source, and
    /// not while it makes one.
    fn precompiled_suffixes(&self, in_source: bool) -> &'static [&'static str] {
        let is_gcc = self.run.toolchain.probe.family == Family::Gcc;
        if in_source && is_gcc && !self.run.side_files.makes_header() {
            &[".gch"]
        } else {
            &[]
        }
    }

    /// Repeats a lookup. One that starts `beside` a file also takes in the `-iquote` folders.
    fn search(&mut self, name: &[u8], beside: Option<&[u8]>, manner: Manner) -> Result<(), Bypass> {
        let folders = Arc::clone(&self.quoted_folders);
        let listed = &folders[if beside.is_some() {
            0
        } else {
            self.angled_from
        }..];
        for folder in beside
            .into_iter()
            .chain(listed.iter().map(|folder| folder.as_slice()))
        {
            if self.try_candidate(&join(folder, name), manner)? && !manner.is_exhaustive {
                break;
            }
        }
        Ok(())
    }

    /// Repeats every lookup of `names` that could start in one of `includers`.
    fn search_from_all<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n [u8]>,
        includers: &BTreeSet<&[u8]>,
        manner: Manner,
    ) -> Result<(), Bypass> {
        let folders = Arc::clone(&self.quoted_folders);
        for name in names {
            for folder in includers
                .iter()
                .copied()
                .chain(folders.iter().map(|folder| folder.as_slice()))
            {
                self.try_candidate(&join(folder, name), manner)?;
            }
        }
        Ok(())
    }

    /// Returns whether a file is there.
    fn try_candidate(&mut self, path: &[u8], manner: Manner) -> Result<bool, Bypass> {
        for suffix in manner.precompiled_suffixes {
            self.note_precompiled_header(&[path, suffix.as_bytes()].concat())?;
        }
        Ok(self.probe(path, manner.is_silent)?.is_some())
    }

    fn probe(&mut self, path: &[u8], is_silent: bool) -> Result<Option<Arc<File>>, Bypass> {
        let Seen::File(file) = self.record_presence(path, is_silent)? else {
            return Ok(None);
        };
        self.found.insert(path.into(), Arc::clone(&file));
        Ok(Some(file))
    }

    fn record_presence(&mut self, path: &[u8], is_silent: bool) -> Result<Seen, Bypass> {
        let seen = self.view.look(path).seen;
        let input = Input::presence(path, &seen).ok_or(Bypass::SpecialInput)?;
        if is_silent && input.expected == Expectation::Absent {
            self.silent_absences.insert(input.path.clone());
        }
        self.inputs.entry(input.path).or_insert(input.expected);
        Ok(seen)
    }

    fn record_contents(&mut self, path: &[u8], file: &File) -> Result<Hash, Bypass> {
        let digest = self.view.digest(file).ok_or(Bypass::InputChanged)?;
        let input = Input::contents(path, file, digest);
        self.inputs.insert(input.path, input.expected);
        Ok(digest)
    }
}
