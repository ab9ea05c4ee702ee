//! What is stored beside a result so that a later text of the unit can be compared with it: the
//! preprocessed text and the files it came from. Both are cut into packs at boundaries that depend
//! only on the content, so units with the same headers share most packs.

use std::cell::RefCell;
use std::io;

use blake3::Hash;
use bstr::BString;
use memchr::memmem;
use recut_memory::Work;
use recut_store::{Kind, codec};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::rules;
use crate::shared::SharedKind;

pub const BASELINES: Kind = Kind {
    name: "baselines",
    version: 1,
};
pub const TEXT_PACKS: Kind = Kind {
    name: "text-packs",
    version: 1,
};
pub const SOURCE_PACKS: Kind = Kind {
    name: "source-packs",
    version: 1,
};
static SHARED_TEXT: SharedKind = SharedKind {
    layouts: &[TEXT_PACKS],
    limit: LARGEST_SHARED_PACK,
    matches_key: |key, value| {
        codec::decode(value).is_ok_and(|it: BString| blake3::hash(&it) == *key)
    },
};
static SHARED_SOURCE: SharedKind = SharedKind {
    layouts: &[SOURCE_PACKS],
    limit: LARGEST_SHARED_PACK,
    matches_key: |key, value| {
        let digests = |files: Vec<BString>| files.into_iter().map(|it| short(&blake3::hash(&it)));
        codec::decode(value).is_ok_and(|files| key_of_digests(digests(files)) == *key)
    },
};

const LARGEST_SHARED_PACK: usize = 16 << 20;

/// Enough to go back and forth between a few branches or sets of options.
pub const MOST_BASELINES: usize = 4;
const SMALLEST_TEXT_PACK: usize = 32 << 10;
/// One boundary in this many ends a pack.
const PACK_ODDS: u8 = 8;

/// A file's path and contents, each as the start of its digest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileDigest {
    path: [u8; 16],
    contents: [u8; 16],
}

fn short(digest: &Hash) -> [u8; 16] {
    std::array::from_fn(|at| digest.as_bytes()[at])
}

impl FileDigest {
    pub fn new(spelled_path: &[u8], contents: &Hash) -> Self {
        Self {
            path: short(&blake3::hash(spelled_path)),
            contents: short(contents),
        }
    }

    /// As the slicer is given it, for old and new files alike.
    pub fn digest(&self) -> [u8; 32] {
        std::array::from_fn(|at| self.contents[at % 16])
    }
}

/// The unit's own source, which no other unit reads, is a pack by itself.
fn source_packs(files: &[FileDigest]) -> impl Iterator<Item = &[FileDigest]> {
    let (source, headers) = files.split_at(files.len().min(1));
    std::iter::once(source)
        .chain(headers.split_inclusive(|file| file.path[0].is_multiple_of(PACK_ODDS)))
}

fn source_pack_key(pack: &[FileDigest]) -> Hash {
    key_of_digests(pack.iter().map(|file| file.contents))
}

/// In how many files a baseline differs from `files`.
fn distance_from(files: &[FileDigest]) -> impl Fn(&Baseline) -> usize {
    let current: FxHashSet<_> = files.iter().collect();
    move |baseline| {
        let shared = baseline.files.iter().filter(|file| current.contains(file));
        (baseline.files.len() + files.len()).saturating_sub(2 * shared.count())
    }
}

fn key_of_digests(digests: impl Iterator<Item = [u8; 16]>) -> Hash {
    blake3::hash(digests.collect::<Vec<_>>().as_flattened())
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
        let pack = source_packs(&self.baselines.first()?.files).next()?;
        let mut files: Vec<BString> = cache.get(SOURCE_PACKS, &source_pack_key(pack))?;
        files.pop()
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
        let mut positions = 0..0;
        for pack in source_packs(files) {
            let key = source_pack_key(pack);
            positions = positions.end..positions.end + pack.len();
            if !cache.touch(SOURCE_PACKS, &key) {
                let read = |at| read(at).map(BString::from);
                let contents: Option<Vec<_>> = positions.clone().map(read).collect();
                cache.put(
                    SOURCE_PACKS,
                    &key,
                    &contents.ok_or(io::Error::other("a source changed"))?,
                )?;
            }
        }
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

    pub(crate) fn packs(&self) -> Vec<(&'static SharedKind, Hash)> {
        let text = self.text.iter().map(|&key| (&SHARED_TEXT, key));
        let sources = source_packs(&self.files).map(|it| (&SHARED_SOURCE, source_pack_key(it)));
        text.chain(sources).collect()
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
        let packs = source_packs(&self.files);
        let places = packs.flat_map(|pack| {
            pack.iter()
                .enumerate()
                .map(move |(at, file)| (file.path, (pack, at)))
        });
        StoredSources {
            cache,
            places: places.collect(),
            opened: RefCell::default(),
        }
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

/// The files of a baseline. Their packs are only opened for text that the slicer has not cut.
pub struct StoredSources<'a> {
    cache: &'a Cache,
    places: FxHashMap<[u8; 16], (&'a [FileDigest], usize)>,
    opened: RefCell<FxHashMap<Hash, Option<Vec<BString>>>>,
}

impl StoredSources<'_> {
    fn place(&self, path: &[u8]) -> Option<(&[FileDigest], usize)> {
        self.places.get(&short(&blake3::hash(path))).copied()
    }

    pub fn digest(&self, path: &[u8]) -> Option<[u8; 32]> {
        self.place(path).map(|(pack, at)| pack[at].digest())
    }

    pub fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        let (pack, at) = self.place(path)?;
        let key = source_pack_key(pack);
        let mut opened = self.opened.borrow_mut();
        let files = opened
            .entry(key)
            .or_insert_with(|| self.cache.get(SOURCE_PACKS, &key));
        Some(files.as_ref()?.get(at)?.to_vec())
    }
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
