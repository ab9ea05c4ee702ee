//! Looking at paths as the compiler did, and noting what is there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, Role, SideFiles};
use recut_files::{Expectation, File, Input, Look, Seen, Snapshot, View, join};
use recut_memory::Work;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::FactsCache;
use crate::run::{Entered, Run};

#[derive(Clone, Copy, Default)]
pub(super) struct SearchRules {
    /// Goes on past the first match.
    pub is_exhaustive: bool,
    /// A file that goes missing changes the outcome without leaving a trace in the output.
    pub is_silent: bool,
    /// The compiler would take a precompiled header with one of these suffixes instead.
    pub precompiled_suffixes: &'static [&'static str],
}

pub(super) struct Recorder<'a> {
    pub view: &'a View<'a>,
    facts: &'a FactsCache,
    pub run: &'a Run<'a>,
    quoted_folders: Arc<[BString]>,
    angled_from: usize,
    pub inputs: BTreeMap<BString, Expectation>,
    pub found: FxHashMap<BString, Arc<File>>,
    /// The precompiled headers that the compiler may have used, by real path.
    pub precompiled_headers: BTreeMap<BString, BString>,
    pub precompiled_members: Vec<BString>,
    pub reads_header_with_other_options: bool,
    pub twins: Vec<Input>,
    /// The compiler treats some files with equal contents as different headers.
    pub has_distinct_twins: bool,
    /// Absences that must be known to have lasted throughout the run.
    silent_absences: FxHashSet<BString>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(view: &'a View, facts: &'a FactsCache, run: &'a Run) -> Result<Self, Bypass> {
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
            precompiled_members: Vec::new(),
            reads_header_with_other_options: false,
            twins: Vec::new(),
            has_distinct_twins: false,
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

    pub(super) fn enter(&mut self, spelled: &BString) -> Result<Entered, Bypass> {
        let path = join(&self.run.call.folder, spelled);
        let file = self.probe(&path, false)?.ok_or(Bypass::InputChanged)?;
        let digest = self.record_contents(&path, &file)?;
        let _reservation = recut_memory::reserve(Work::Scanning, file.stamp.size)?;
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

    pub(super) fn record_side_inputs(&mut self) -> Result<(), Bypass> {
        let side_files = self.run.side_files;
        for name in side_files.inputs.iter().chain(&side_files.optional_inputs) {
            let path = join(&self.run.call.folder, name);
            match self.record_presence(&path, false)? {
                Seen::File(file) => drop(self.record_contents(&path, &file)?),
                Seen::Absent { .. } if !side_files.inputs.contains(name) => {}
                _ => return Err(Bypass::SpecialInput),
            }
        }
        if let Some(name) = &side_files.absent {
            let seen = self.record_presence(&join(&self.run.call.folder, name), false)?;
            matches!(seen, Seen::Absent { .. })
                .then_some(())
                .ok_or(Bypass::Modules)?;
        }
        let read = |name: &[u8]| match self.view.look(&join(&self.run.call.folder, name)).seen {
            Seen::File(file) => self.view.read(&file),
            _ => None,
        };
        // The module mapper was read before the run began.
        if side_files.mapper.is_some()
            && SideFiles::of(self.run.call, &self.run.toolchain.probe, read)?.mapper
                != side_files.mapper
        {
            return Err(Bypass::InputChanged);
        }
        Ok(())
    }

    /// Checks that all is as recorded and has been since the run started. A change while
    /// recording shows only in a new view.
    pub(super) fn confirm(self) -> Result<(Vec<Input>, Snapshot), Bypass> {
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
            .chain(self.twins)
            .collect();
        let inputs = Input::sorted(inputs);
        let view = self.view.renewed();
        let snapshot = view.snapshot_if(&inputs, has_lasted).map_err(|at| {
            tracing::debug!("{} changed during the compile", inputs[at].path);
            Bypass::InputChanged
        })?;
        if self.run.toolchain.is_unchanged(&view) {
            Ok((inputs, snapshot))
        } else {
            Err(Bypass::InputChanged)
        }
    }

    /// Repeats a lookup. One that starts `beside` a file also takes in the `-iquote` folders.
    pub(super) fn search(
        &mut self,
        name: &[u8],
        beside: Option<&[u8]>,
        rules: SearchRules,
    ) -> Result<(), Bypass> {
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
            if self.try_candidate(&join(folder, name), rules)? && !rules.is_exhaustive {
                break;
            }
        }
        Ok(())
    }

    /// Repeats every lookup of `names` that could start in one of `includers`.
    pub(super) fn search_from_all<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n [u8]>,
        includers: &BTreeSet<&[u8]>,
        rules: SearchRules,
    ) -> Result<(), Bypass> {
        let folders = Arc::clone(&self.quoted_folders);
        for name in names {
            for folder in includers
                .iter()
                .copied()
                .chain(folders.iter().map(|folder| folder.as_slice()))
            {
                self.try_candidate(&join(folder, name), rules)?;
            }
        }
        Ok(())
    }

    /// Returns whether a file is there.
    pub(super) fn try_candidate(
        &mut self,
        path: &[u8],
        rules: SearchRules,
    ) -> Result<bool, Bypass> {
        for suffix in rules.precompiled_suffixes {
            self.note_precompiled_header(&[path, suffix.as_bytes()].concat())?;
        }
        Ok(self.probe(path, rules.is_silent)?.is_some())
    }

    pub(super) fn probe(
        &mut self,
        path: &[u8],
        is_silent: bool,
    ) -> Result<Option<Arc<File>>, Bypass> {
        let Seen::File(file) = self.record_presence(path, is_silent)? else {
            return Ok(None);
        };
        self.found.insert(path.into(), Arc::clone(&file));
        Ok(Some(file))
    }

    pub(super) fn record_presence(&mut self, path: &[u8], is_silent: bool) -> Result<Seen, Bypass> {
        let seen = self.view.look(path).seen;
        let input = Input::presence(path, &seen).ok_or(Bypass::SpecialInput)?;
        if is_silent && input.expected == Expectation::Absent {
            self.silent_absences.insert(input.path.clone());
        }
        self.inputs.entry(input.path).or_insert(input.expected);
        Ok(seen)
    }

    pub(super) fn record_contents(&mut self, path: &[u8], file: &File) -> Result<Hash, Bypass> {
        let digest = self.view.digest(file).ok_or(Bypass::InputChanged)?;
        let input = Input::contents(path, file, digest);
        self.inputs.insert(input.path, input.expected);
        Ok(digest)
    }
}
