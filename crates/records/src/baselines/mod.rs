//! What is stored beside a result so that a later text of the unit can be compared with it: the
//! preprocessed text and the files it came from. The text is cut into packs at boundaries that
//! depend only on the content, so units with the same headers share most packs.

mod sources;

use std::io;

use blake3::Hash;
use bstr::BString;
use memchr::memmem;
use recut_memory::Work;
use recut_store::{Kind, codec};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::rules;
use crate::shared::SharedKind;
pub use sources::{
    FileDigest, Place, SOURCE_LISTS, SOURCE_PACKS, SOURCE_PLACES, SourceList, StoredSources,
};
use sources::{LARGEST_SHARED_PACK, PACK_ODDS};

pub const BASELINES: Kind = Kind {
    name: "baselines",
    version: 1,
};
pub const TEXT_PACKS: Kind = Kind {
    name: "text-packs",
    version: 1,
};
static SHARED_TEXT: SharedKind = SharedKind {
    layouts: &[TEXT_PACKS],
    limit: LARGEST_SHARED_PACK,
    matches_key: |key, value| {
        codec::decode(value).is_ok_and(|it: BString| blake3::hash(&it) == *key)
    },
};

/// Enough to go back and forth between a few branches or sets of options.
pub const MOST_BASELINES: usize = 4;
const SMALLEST_TEXT_PACK: usize = 32 << 10;

/// In how many files a baseline differs from `files`.
fn distance_from(files: &[FileDigest]) -> impl Fn(&Baseline) -> usize {
    let current: FxHashSet<_> = files.iter().collect();
    move |baseline| {
        let shared = baseline.files.iter().filter(|file| current.contains(file));
        (baseline.files.len() + files.len()).saturating_sub(2 * shared.count())
    }
}

/// What must be unchanged for the compiler to print the stored diagnostics again.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiagnosticContext {
    /// What the preprocessor printed.
    pub preprocessor: Hash,
    /// Only set if the compiler printed something: how it was presented, and the text of the
    /// files that it names.
    pub diagnostics: Option<(Hash, u128)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Baseline {
    pub result: Hash,
    #[serde(rename = "setting")]
    pub diagnostic_context: DiagnosticContext,
    pub files: Vec<FileDigest>,
    text: Vec<Hash>,
}

/// A unit's baselines, the newest first.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    baselines: Vec<Baseline>,
    /// These come from another checkout, and may be used only if this unit's text is portable.
    #[serde(skip)]
    pub is_foreign: bool,
}

impl History {
    pub fn load(cache: &Cache, key: &Hash) -> Option<Self> {
        cache
            .get::<Self>(BASELINES, &rules::key(key))
            .filter(|history| !history.baselines.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Baseline> {
        self.baselines.iter()
    }

    pub fn followed_by(mut self, other: Self) -> Self {
        self.baselines.extend(other.baselines);
        self
    }

    /// Those that differ from `files` in the fewest come first.
    pub fn by_closeness(&self, files: &[FileDigest]) -> Vec<&Baseline> {
        let mut all: Vec<_> = self.baselines.iter().collect();
        let distance = distance_from(files);
        all.sort_by_cached_key(|baseline| distance(baseline));
        all
    }

    /// The unit's own source, as the newest baseline read it.
    pub fn last_source(&self, cache: &Cache) -> Option<BString> {
        self.baselines.first()?.sources(cache).read_at(0)
    }

    /// The baseline closest to `files`, unless `local` has that one or a closer one.
    pub fn better_than_any_in(&self, local: &Self, files: &[FileDigest]) -> Option<&Baseline> {
        let distance = distance_from(files);
        let all = self.baselines.iter().map(|it| (it, distance(it)));
        let (closest, least) = all.min_by_key(|it| it.1)?;
        let is_beaten_by =
            |other: &Baseline| other.has_same_text(closest) || distance(other) < least;
        (!local.baselines.iter().any(is_beaten_by)).then_some(closest)
    }

    pub fn into_baseline_of(self, result: &Hash) -> Option<Baseline> {
        self.baselines.into_iter().find(|it| it.result == *result)
    }

    pub fn is_within(&self, most_files: usize) -> bool {
        let is_small = |it: &Baseline| it.files.len().max(it.text.len()) <= most_files;
        self.baselines.len() <= MOST_BASELINES && self.baselines.iter().all(is_small)
    }

    pub fn with(mut self, baseline: Baseline) -> Self {
        self.baselines.retain(|old| !old.has_same_text(&baseline));
        self.baselines.insert(0, baseline);
        self.baselines.truncate(MOST_BASELINES);
        self
    }

    pub fn add(cache: &Cache, key: &Hash, baseline: Baseline) -> io::Result<()> {
        let history = Self::load(cache, key).unwrap_or_default();
        cache.put(BASELINES, &rules::key(key), &history.with(baseline))
    }

    pub fn withdraw(cache: &Cache, key: &Hash) -> io::Result<()> {
        cache.put(BASELINES, &rules::key(key), &Self::default())
    }
}

impl Baseline {
    /// Stores the packs that the cache lacks. `read` gives the contents of a file by its position.
    pub fn pack(
        cache: &Cache,
        files: &[FileDigest],
        read: impl Fn(usize) -> Option<Vec<u8>>,
        text: &[u8],
        result: Hash,
        diagnostic_context: DiagnosticContext,
    ) -> io::Result<Self> {
        let mut packed = Vec::new();
        for pack in text_packs(text) {
            let key = blake3::hash(pack);
            if !cache.touch(TEXT_PACKS, &key) {
                cache.put(TEXT_PACKS, &key, &bstr::BStr::new(pack))?;
            }
            packed.push(key);
        }
        sources::store(cache, files, read)?;
        Ok(Self {
            result,
            diagnostic_context,
            files: files.to_vec(),
            text: packed,
        })
    }

    fn has_same_text(&self, other: &Self) -> bool {
        self.text == other.text && self.files == other.files
    }

    /// All that it needs on a remote.
    pub(crate) fn packs(&self) -> Vec<(&'static SharedKind, Hash)> {
        let text = self.text.iter().map(|&key| (&SHARED_TEXT, key));
        text.chain(sources::shared_packs(&self.files)).collect()
    }

    /// `None` if a pack has been evicted, or the text has more than `limit` bytes.
    pub fn text(&self, cache: &Cache, limit: usize) -> Option<Vec<u8>> {
        let mut length = 0;
        let pack = |key| {
            let pack: BString = cache.get(TEXT_PACKS, key)?;
            length += pack.len();
            let fits = recut_memory::allows_growth(Work::Slicing, length - pack.len(), length);
            (fits && length <= limit).then_some(pack)
        };
        let packs: Option<Vec<_>> = self.text.iter().map(pack).collect();
        Some(bstr::concat(packs?))
    }

    pub fn sources<'a>(&'a self, cache: &'a Cache) -> StoredSources<'a> {
        StoredSources::new(cache, &self.files)
    }
}

/// Cuts before line markers, which name a file and so recur from unit to unit.
fn text_packs(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let ends_pack = |&at: &usize| {
            let line = &text[at + 1..];
            let line = &line[..memchr::memchr(b'\n', line).unwrap_or(0)];
            blake3::hash(line).as_bytes()[0].is_multiple_of(PACK_ODDS)
        };
        let markers = memmem::find_iter(text.get(SMALLEST_TEXT_PACK..).unwrap_or_default(), "\n# ");
        let end = markers.map(|at| at + SMALLEST_TEXT_PACK).find(ends_pack);
        let (pack, rest) = text.split_at(end.unwrap_or(text.len()));
        text = rest;
        (!pack.is_empty()).then_some(pack)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_insertion_changes_few_packs() {
        let text = |extra: &str| {
            let piece = |n| {
                format!(
                    "\n# 1 \"{n}.h\" 1\n{}{}",
                    "int x;".repeat(200),
                    if n == 700 { extra } else { "" }
                )
            };
            (0..3000).map(piece).collect::<String>()
        };
        let (before, after) = (text(""), text("int y;"));
        let old: Vec<_> = text_packs(before.as_bytes()).collect();
        assert_eq!(old.concat(), before.as_bytes());
        assert!(old.len() > 10);
        assert_eq!(
            text_packs(after.as_bytes())
                .filter(|pack| !old.contains(pack))
                .count(),
            1
        );
    }
}
