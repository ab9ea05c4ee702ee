//! A compile's outputs: in memory for inspection, and as the list that the engine stores.

use blake3::Hash;
use bstr::BString;
use recut_cmdline::Bypass;
use recut_files::View;
use recut_object::SplitObject;
use recut_protocol::{Ending, FileMode, OutputFile, OutputName, Outputs};
use recut_records::{Cache, Contents, Origin, PrecompiledFiles, ResultDetails, StoredResult};

use crate::unit::TranslationUnit;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompileOutputs {
    pub object: BString,
    pub depfile: Option<BString>,
    pub others: Vec<SideOutput>,
    pub stdout: BString,
    pub stderr: BString,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideOutput {
    /// From the working folder.
    pub path: BString,
    /// `None` for a file that the compile removes.
    pub contents: Option<BString>,
}

impl SideOutput {
    pub fn is_dwo(&self) -> bool {
        self.path.ends_with(b".dwo")
    }
}

impl CompileOutputs {
    pub fn load(list: Outputs<Contents>, cache: &Cache) -> Result<Self, Bypass> {
        if !ends_in_object(&list) {
            return Err(Bypass::OutputUnreadable);
        }
        let list = list.try_map(|contents| contents.load(cache))?;
        let mut outputs = Self {
            stdout: list.stdout,
            stderr: list.stderr,
            ..Self::default()
        };
        for OutputFile { name, contents, .. } in list.files {
            match name {
                OutputName::Main => outputs.object = contents.unwrap_or_default(),
                OutputName::Depfile => outputs.depfile = contents,
                OutputName::Path(path) => outputs.others.push(SideOutput { path, contents }),
            }
        }
        Ok(outputs)
    }

    pub fn into_list(self) -> Outputs<Contents> {
        let depfile = self.depfile.map(|text| (OutputName::Depfile, Some(text)));
        let others = self.others.into_iter();
        let files = depfile
            .into_iter()
            .chain(others.map(|it| (OutputName::Path(it.path), it.contents)))
            .chain([(OutputName::Main, Some(self.object))])
            .map(|(name, bytes)| OutputFile::regular(name, bytes.map(Contents::InMemory)));
        Outputs {
            files: files.collect(),
            stdout: self.stdout,
            stderr: self.stderr,
        }
    }

    /// The file that `-gsplit-dwarf` writes beside the object.
    pub fn dwo(&self) -> Option<&[u8]> {
        let dwo = self.others.iter().find(|it| it.is_dwo())?;
        dwo.contents.as_ref().map(|it| it.as_slice())
    }

    pub fn split_object(&self) -> (&[u8], Option<&[u8]>) {
        (&self.object, self.dwo())
    }

    pub fn set_split_object(&mut self, SplitObject { object, dwo }: SplitObject) {
        self.object = object.into();
        if let Some(file) = self.others.iter_mut().find(|it| it.is_dwo()) {
            file.contents = dwo.map(Into::into);
        }
    }

    /// A copy with only what the compiler printed.
    pub fn messages(&self) -> Self {
        Self {
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
            ..Self::default()
        }
    }

    /// What [`unpack`] needs in order to give these outputs to another request.
    pub fn details(
        &self,
        unit: &TranslationUnit,
        precompiled_files: PrecompiledFiles,
    ) -> Result<ResultDetails, Bypass> {
        let other = |path: &BString| self.others.iter().find(|other| other.path == *path);
        if !unit.side_files.listing.iter().all(|it| other(it).is_some()) {
            return Err(Bypass::OutputUnreadable);
        }
        let precompiled_digest = || {
            let mut mapped = unit.side_files.mapped_modules().iter().map(|it| &it.path);
            let named = unit.side_files.makes.as_ref().map(|(_, path)| path);
            let path = named.or_else(|| mapped.find(|path| other(path).is_some()))?;
            let bytes = match other(path) {
                Some(other) => other.contents.as_ref(),
                None => (*path == unit.call.invocation.output).then_some(&self.object),
            };
            Some(blake3::hash(bytes?))
        };
        // Another compile may have written an interface that this one only reads.
        let mapped = unit.side_files.mapped_modules().iter();
        let written = mapped.filter(|it| other(&it.path).is_some()).count();
        if written > usize::from(precompiled_files.origin.is_some()) {
            return Err(Bypass::InputChanged);
        }
        let makes = match precompiled_files.origin {
            Some(origin) => Some((
                precompiled_digest().ok_or(Bypass::OutputUnreadable)?,
                origin,
            )),
            None => None,
        };
        let mut depfile = self.depfile.clone().map(|text| unit.wrap_depfile(text));
        depfile.iter_mut().for_each(|it| it.text.clear());
        Ok(ResultDetails {
            depfile,
            movable: unit.call.movable_listing(unit.probe()).map(Into::into),
            reads: precompiled_files.reads,
            makes,
        })
    }
}

fn ends_in_object(list: &Outputs<Contents>) -> bool {
    let last = list.files.last();
    last.is_some_and(|file| file.name == OutputName::Main && file.contents.is_some())
}

/// Loads the outputs of a command that succeeded into memory.
pub fn load_ending(
    ending: Ending<Outputs<Contents>>,
    cache: &Cache,
) -> Result<Ending<CompileOutputs>, Bypass> {
    match ending {
        Ending::Succeeded(list) => CompileOutputs::load(list, cache).map(Ending::Succeeded),
        other => Ok(other.and_then(|_| Ending::OutputUnreadable)),
    }
}

/// The digest and origin of a precompiled header or module.
type Precompiled = (Hash, Origin);

/// A stored result's outputs under this request's names, with any precompiled file among them.
/// `None` if a precompiled file that it read or made is out of date.
pub fn unpack(
    unit: &TranslationUnit,
    view: &View,
    stored: StoredResult,
) -> Option<(Outputs<Contents>, Option<Precompiled>)> {
    let (mut outputs, mut details) = stored.into_parts();
    let is_current = details.reads.iter().all(|it| it.holds(unit.cache, view))
        && details.makes.iter().all(|it| it.1.has_same_mtimes());
    (is_current && ends_in_object(&outputs)).then_some(())?;
    for file in &mut outputs.files {
        match &mut file.name {
            OutputName::Depfile => {
                let mut depfile = details.depfile.take()?;
                depfile.text = file.contents.take()?.load(unit.cache).ok()?;
                file.contents = Some(Contents::InMemory(unit.depfile_text(depfile)?));
            }
            OutputName::Path(path) if details.movable.as_ref() == Some(path) => {
                *path = unit.call.movable_listing(unit.probe())?.into();
            }
            OutputName::Main | OutputName::Path(_) => {}
        }
    }
    Some((outputs, details.makes))
}

/// Whether a compile of this unit could have written these files. A remote's result could name any.
pub fn are_expected(unit: &TranslationUnit, outputs: &Outputs<Contents>) -> bool {
    let side_files = &unit.side_files;
    outputs.files.iter().all(|file| match &file.name {
        _ if file.mode != FileMode::Regular => false,
        OutputName::Path(path) => {
            side_files.outputs.contains(path)
                || file.contents.is_none() && side_files.removed.as_ref() == Some(path)
        }
        OutputName::Main | OutputName::Depfile => file.contents.is_some(),
    })
}

/// The depfile of a stored result, if it has one, for this request's targets.
pub fn stored_depfile(unit: &TranslationUnit, result: &Hash) -> Option<Option<BString>> {
    let (outputs, details) = StoredResult::get(unit.cache, result)?.into_parts();
    let Some(mut depfile) = details.depfile else {
        return Some(None);
    };
    let mut files = outputs.files.into_iter();
    let file = files.find(|file| file.name == OutputName::Depfile)?;
    depfile.text = file.contents?.load(unit.cache).ok()?;
    unit.depfile_text(depfile).map(Some)
}

/// A stored result without its depfile, for reuse under another list of inputs.
pub fn stored_object(cache: &Cache, result: &Hash) -> Option<CompileOutputs> {
    let (list, details) = StoredResult::get(cache, result)?.into_parts();
    let mut outputs = CompileOutputs::load(list, cache).ok()?;
    outputs.depfile = None;
    details.makes.is_none().then_some(outputs)
}
