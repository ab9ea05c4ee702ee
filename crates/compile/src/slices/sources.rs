//! A unit's files as the slicer reads them: as they are now, or as a baseline had them.

use blake3::Hash;
use bstr::BString;
use recut_files::View;
use recut_inputs::Entered;
use recut_records::baselines::{Baseline, FileDigest, StoredSources};
use recut_slicer::Sources;
use recut_store::codec;
use rustc_hash::{FxHashMap, FxHashSet};

/// The unit as the preprocessor has just printed it.
pub struct Text<'a> {
    pub preprocessed: &'a [u8],
    pub diagnostics: &'a [u8],
    pub sources: CurrentSources<'a>,
    /// The files that a compile takes from the project's precompiled header.
    pub precompiled: &'a [BString],
}

impl Text<'_> {
    /// A compile prints no warning about the text of precompiled files. So a key for what it has
    /// printed depends on which those are.
    pub fn with_precompiled(&self, key: Hash) -> Hash {
        match self.precompiled {
            [] => key,
            files => codec::digest(&(key, files)),
        }
    }
}

/// The files of the unit as it is now.
pub struct CurrentSources<'a> {
    pub view: &'a View<'a>,
    pub entered: &'a [Entered],
    pub digests: Vec<FileDigest>,
    positions: FxHashMap<&'a [u8], usize>,
}

impl<'a> CurrentSources<'a> {
    pub fn new(view: &'a View<'a>, entered: &'a [Entered]) -> Self {
        Self {
            view,
            entered,
            digests: entered
                .iter()
                .map(|file| FileDigest::new(&file.spelled, &file.digest))
                .collect(),
            positions: entered
                .iter()
                .enumerate()
                .map(|(at, file)| (file.spelled.as_slice(), at))
                .collect(),
        }
    }

    /// Those that the baseline did not read, or read with other contents.
    pub fn changed_since(&self, baseline: &Baseline) -> Vec<&'a Entered> {
        let in_baseline: FxHashSet<_> = baseline.files.iter().collect();
        let files = self.entered.iter().zip(&self.digests);
        files
            .filter(|(_, digest)| !in_baseline.contains(digest))
            .map(|(file, _)| file)
            .collect()
    }
}

impl Sources for CurrentSources<'_> {
    fn digest(&self, path: &[u8]) -> Option<[u8; 32]> {
        Some(self.digests[*self.positions.get(path)?].digest())
    }

    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.view
            .read(&self.entered[*self.positions.get(path)?].file)
    }
}

pub struct BaselineSources<'a>(pub StoredSources<'a>);

impl Sources for BaselineSources<'_> {
    fn digest(&self, path: &[u8]) -> Option<[u8; 32]> {
        self.0.digest(path)
    }

    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.0.read(path)
    }
}
