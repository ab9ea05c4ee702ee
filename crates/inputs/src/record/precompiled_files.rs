//! The precompiled files that a run read or made.

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, Family, Precompiled, Role};
use recut_files::{Expectation, Input, Seen, join};
use recut_records::{Origin, PrecompiledFiles, PrecompiledInput, mtimes};
use recut_store::codec;
use rustc_hash::FxHashMap;

use super::recorder::Recorder;
use crate::portable::unmarked;
use crate::precompiled::macros_from;
use crate::run::Entered;

impl Recorder<'_> {
    /// To be called after all lookups, which find the headers that are used unasked.
    pub(super) fn record_precompiled_files(
        &mut self,
        entered: &[Entered],
    ) -> Result<PrecompiledFiles, Bypass> {
        let (call, side_files) = (self.run.call, self.run.side_files);
        for name in &side_files.headers {
            if !self.note_precompiled_header(&join(&call.folder, name))? {
                return Err(Bypass::PrecompiledHeader);
            }
        }
        let mut reads = Vec::new();
        let mut headers = std::mem::take(&mut self.precompiled_headers).into_values();
        match (headers.next(), headers.next(), &side_files.makes) {
            (None, ..) => {}
            (Some(path), None, None) => reads.push(self.read_header(path, entered)?),
            _ => return Err(Bypass::PrecompiledHeader),
        }
        for name in &side_files.modules {
            let path = join(&call.folder, name);
            if !matches!(self.record_presence(&path, false)?, Seen::Absent { .. }) {
                let identity = self.depend_on(&path).ok_or(Bypass::Modules)?.identity;
                reads.push(precompiled_input(&path, identity));
            }
        }
        let origin = side_files.makes.as_ref();
        let origin = origin.map(|(kind, _)| self.origin(*kind, entered, &reads));
        Ok(PrecompiledFiles {
            origin: origin.transpose()?,
            reads,
        })
    }

    /// Records whether a precompiled header is at `path`, and returns that.
    pub(super) fn note_precompiled_header(&mut self, path: &[u8]) -> Result<bool, Bypass> {
        match self.record_presence(path, false)? {
            Seen::Absent { .. } => Ok(false),
            Seen::File(file) => {
                let real = file.real.clone();
                self.precompiled_headers.insert(real, path.into());
                Ok(true)
            }
            _ => Err(Bypass::PrecompiledHeader),
        }
    }

    /// The compiler may take the header or, if it is GCC, ignore it. The inputs cover both.
    fn read_header(
        &mut self,
        path: BString,
        entered: &[Entered],
    ) -> Result<PrecompiledInput, Bypass> {
        let origin = self.depend_on(&path).ok_or(Bypass::PrecompiledHeader)?;
        let positions: FxHashMap<_, _> = origin.files.iter().map(real_path).zip(0..).collect();
        let members: FxHashMap<&[u8], usize> = entered
            .iter()
            .filter_map(|it| Some((it.spelled.as_slice(), *positions.get(&it.file.real)?)))
            .collect();
        let member = |name: &[u8]| members.get(name).copied();
        // CMake makes it from an empty source, which GCC's `-E` does not enter.
        let lacks_source = !members.values().any(|&position| position == 0);
        let count = positions.len() - usize::from(lacks_source);
        if self.run.toolchain.probe.family == Family::Gcc
            && self.forced_include_has_other_text(entered)
        {
            return Err(Bypass::PrecompiledHeader);
        }
        let identity = origin.identity;
        self.reads_header_with_other_options =
            !origin.was_made_with(self.run.toolchain.probe.language_options());
        self.precompiled_members = origin.files.iter().map(|it| it.path.clone()).collect();
        match macros_from(self.run.text, false, count, member) == Some(origin.macros) {
            true => Ok(precompiled_input(&path, identity)),
            false => Err(Bypass::PrecompiledHeader),
        }
    }

    /// Whether GCC would fall back on a text that the preprocessor did not read, because the
    /// precompiled header's own was put in its place.
    fn forced_include_has_other_text(&self, entered: &[Entered]) -> bool {
        let (call, search) = (self.run.call, self.run.search_path);
        let is_other = |name: &[u8]| {
            let folders = search.quoted.iter().chain(&search.angled);
            let paths = [name.into()]
                .into_iter()
                .chain(folders.map(|it| join(it, name)));
            let mut files =
                paths.filter_map(|it| match self.view.look(&join(&call.folder, &it)).seen {
                    Seen::File(file) => Some(file),
                    _ => None,
                });
            files
                .next()
                .is_some_and(|file| entered.iter().all(|it| it.file.real != file.real))
        };
        call.invocation.values(Role::ForcedInclude).any(is_other)
    }

    /// Makes the sources of a precompiled file inputs, since compilers read them again for line
    /// numbers and messages. `None` if its origin is unknown or out of date.
    pub(super) fn depend_on(&mut self, path: &[u8]) -> Option<Origin> {
        let origin = Origin::at(self.run.cache, self.view, path)?;
        let files = origin.files.iter().cloned();
        self.inputs.extend(files.map(|it| (it.path, it.expected)));
        origin.is_current(self.view).then_some(origin)
    }

    pub(super) fn origin(
        &self,
        kind: Precompiled,
        entered: &[Entered],
        reads: &[PrecompiledInput],
    ) -> Result<Origin, Bypass> {
        let as_input = |it: &Entered| Input::contents(unmarked(&it.path), &it.file, it.digest);
        let files: Vec<_> = entered.iter().map(as_input).collect();
        let text = self.run.text;
        let is_dated = kind == Precompiled::DatedHeader;
        let mtimes = is_dated.then(|| mtimes(&files).ok_or(Bypass::InputChanged));
        Ok(Origin {
            identity: Origin::identity_of(
                self.run.toolchain.probe.language_options(),
                codec::digest(&(self.run.unit, &files, blake3::hash(text), reads)),
            ),
            mtimes: mtimes.transpose()?,
            macros: macros_from(text, true, files.len(), |_| Some(0))
                .ok_or(Bypass::PrecompiledHeader)?,
            files,
        })
    }
}

pub(super) fn precompiled_input(path: &[u8], identity: Hash) -> PrecompiledInput {
    let path = unmarked(path).into();
    PrecompiledInput { path, identity }
}

fn real_path(input: &Input) -> &BString {
    match &input.expected {
        Expectation::Contents {
            real: Some(real), ..
        } => real,
        _ => &input.path,
    }
}
