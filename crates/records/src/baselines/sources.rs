//! The files that a baseline's unit read.
//!
//! Units read thousands of the same headers, in ever new combinations. So each file is stored once,
//! in a pack with the others that were new at that compile, and a list says where a unit's are. Such
//! a pack may hold another project's files. A remote therefore gets other packs, which are cut from
//! one unit's files at boundaries that every machine can work out.

use std::cell::{OnceCell, RefCell};
use std::io;

use blake3::Hash;
use bstr::BString;
use recut_store::index::Keyspace;
use recut_store::{Kind, codec};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::shared::SharedKind;

pub const SOURCE_PACKS: Kind = Kind {
    name: "source-packs",
    version: 1,
};
/// By the digest of the files' digests.
pub const SOURCE_LISTS: Kind = Kind {
    name: "source-lists",
    version: 1,
};
/// From a file's digest to a [`Place`] where it has been stored.
pub const SOURCE_PLACES: Keyspace = Keyspace {
    name: "source-places",
    version: 1,
};
static SHARED_SOURCE: SharedKind = SharedKind {
    layouts: &[SOURCE_PACKS],
    limit: LARGEST_SHARED_PACK,
    matches_key: |key, value| {
        let digests = |files: Vec<BString>| files.into_iter().map(|it| short(&blake3::hash(&it)));
        codec::decode(value).is_ok_and(|files| key_of_digests(digests(files)) == *key)
    },
};

pub(super) const LARGEST_SHARED_PACK: usize = 16 << 20;
/// One boundary in this many ends a pack.
pub(super) const PACK_ODDS: u8 = 8;
/// Large enough to compress well, and quick to open for one file.
const FULL_PACK: usize = 256 << 10;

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

/// A pack, and a position in it.
pub type Place = (Hash, u32);

#[derive(Serialize, Deserialize)]
pub struct SourceList {
    packs: Vec<Hash>,
    /// For each file, one of those packs and a position in it.
    files: Vec<(u32, u32)>,
}

fn key_of_digests(digests: impl Iterator<Item = [u8; 16]>) -> Hash {
    blake3::hash(digests.collect::<Vec<_>>().as_flattened())
}

fn key_of(files: &[FileDigest]) -> Hash {
    key_of_digests(files.iter().map(|file| file.contents))
}

/// The unit's own source, which no other unit reads, is a pack by itself.
fn cut_for_remotes(files: &[FileDigest]) -> impl Iterator<Item = &[FileDigest]> {
    let (source, headers) = files.split_at(files.len().min(1));
    std::iter::once(source)
        .chain(headers.split_inclusive(|file| file.path[0].is_multiple_of(PACK_ODDS)))
}

pub(super) fn shared_packs(
    files: &[FileDigest],
) -> impl Iterator<Item = (&'static SharedKind, Hash)> {
    cut_for_remotes(files).map(|pack| (&SHARED_SOURCE, key_of(pack)))
}

/// Stores those that the cache lacks. `read` gives the contents of a file by its position.
pub(super) fn store(
    cache: &Cache,
    files: &[FileDigest],
    read: impl Fn(usize) -> Option<Vec<u8>>,
) -> io::Result<()> {
    let mut is_stored = FxHashMap::default();
    let mut find = |file: &FileDigest| {
        let place: Place = cache.index.get(SOURCE_PLACES, &file.contents)?;
        let exists = is_stored
            .entry(place.0)
            .or_insert_with(|| cache.touch(SOURCE_PACKS, &place.0));
        exists.then_some(place)
    };
    let mut places: Vec<_> = files.iter().map(&mut find).collect();
    let mut missing: Vec<_> = (0..files.len())
        .filter(|&at| places[at].is_none())
        .collect();
    while !missing.is_empty() {
        let (mut contents, mut bytes) = (Vec::new(), 0);
        while contents.len() < missing.len() && bytes < FULL_PACK {
            let text = read(missing[contents.len()]).ok_or(io::Error::other("a source changed"))?;
            bytes += text.len();
            contents.push(BString::from(text));
        }
        let members: Vec<_> = missing.drain(..contents.len()).collect();
        let key = key_of_digests(members.iter().map(|&at| files[at].contents));
        cache.put(SOURCE_PACKS, &key, &contents)?;
        for (at, place) in members
            .into_iter()
            .zip((0..).map(|position| (key, position)))
        {
            cache
                .index
                .put_later(SOURCE_PLACES, &files[at].contents, &place);
            places[at] = Some(place);
        }
    }
    cache.index.flush();
    cache.put(
        SOURCE_LISTS,
        &key_of(files),
        &SourceList::of(places.into_iter().flatten()),
    )
}

impl SourceList {
    fn of(places: impl Iterator<Item = Place>) -> Self {
        let (mut packs, mut numbers) = (Vec::new(), FxHashMap::default());
        let number = |(key, position)| {
            let add = || {
                packs.push(key);
                packs.len() as u32 - 1
            };
            (*numbers.entry(key).or_insert_with(add), position)
        };
        let files = places.map(number).collect();
        Self { packs, files }
    }

    /// That of a baseline from a remote.
    fn of_shared_packs(files: &[FileDigest]) -> Self {
        let places =
            |pack: &[FileDigest]| std::iter::repeat(key_of(pack)).zip(0..pack.len() as u32);
        Self::of(cut_for_remotes(files).flat_map(places))
    }

    fn place(&self, at: usize) -> Option<Place> {
        let &(pack, position) = self.files.get(at)?;
        Some((*self.packs.get(pack as usize)?, position))
    }
}

/// The files of a baseline. Their packs are only opened for text that the slicer has not cut.
pub struct StoredSources<'a> {
    cache: &'a Cache,
    files: &'a [FileDigest],
    positions: FxHashMap<[u8; 16], usize>,
    list: OnceCell<SourceList>,
    opened: RefCell<FxHashMap<Hash, Option<Vec<BString>>>>,
}

impl<'a> StoredSources<'a> {
    pub(super) fn new(cache: &'a Cache, files: &'a [FileDigest]) -> Self {
        Self {
            cache,
            files,
            positions: files.iter().map(|file| file.path).zip(0..).collect(),
            list: OnceCell::new(),
            opened: RefCell::default(),
        }
    }

    fn position(&self, path: &[u8]) -> Option<usize> {
        self.positions.get(&short(&blake3::hash(path))).copied()
    }

    pub fn digest(&self, path: &[u8]) -> Option<[u8; 32]> {
        self.position(path).map(|at| self.files[at].digest())
    }

    pub fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.read_at(self.position(path)?).map(Vec::from)
    }

    pub(super) fn read_at(&self, at: usize) -> Option<BString> {
        let list = self.list.get_or_init(|| {
            let stored = self.cache.get(SOURCE_LISTS, &key_of(self.files));
            stored.unwrap_or_else(|| SourceList::of_shared_packs(self.files))
        });
        let (key, position) = list.place(at)?;
        let mut opened = self.opened.borrow_mut();
        let pack = opened
            .entry(key)
            .or_insert_with(|| self.cache.get(SOURCE_PACKS, &key));
        let text = pack.as_ref()?.get(position as usize)?;
        // The place came from the index, which anything may have happened to.
        (short(&blake3::hash(text)) == self.files[at].contents).then(|| text.clone())
    }

    /// Stores the packs that a remote takes. `None` if a file is no longer in the cache.
    pub(crate) fn cut_for_remotes(&self) -> Option<()> {
        let mut positions = 0..0;
        for pack in cut_for_remotes(self.files) {
            positions = positions.end..positions.end + pack.len();
            if !self.cache.touch(SOURCE_PACKS, &key_of(pack)) {
                let contents: Option<Vec<_>> =
                    positions.clone().map(|at| self.read_at(at)).collect();
                self.cache
                    .put(SOURCE_PACKS, &key_of(pack), &contents?)
                    .ok()?;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_file_is_stored_once_and_a_remote_gets_only_its_own_units() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path(), Arc::default());
        let text = |number: u32| format!("int file{number};").into_bytes();
        let unit = |numbers: &[u32]| {
            let digest = |&it| FileDigest::new(&text(it), &blake3::hash(&text(it)));
            let files: Vec<_> = numbers.iter().map(digest).collect();
            store(&cache, &files, |at| Some(text(numbers[at]))).unwrap();
            files
        };
        unit(&Vec::from_iter(0..100));
        let before = cache.count_files();
        let files = unit(&[100, 70, 3, 20]);
        // Its list, and a pack with the one new file.
        assert_eq!(cache.count_files(), before + 2);
        let sources = StoredSources::new(&cache, &files);
        assert_eq!(sources.read(&text(3)), Some(text(3)));

        sources.cut_for_remotes().unwrap();
        let shared = shared_packs(&files)
            .map(|(_, key)| cache.get::<Vec<BString>>(SOURCE_PACKS, &key).unwrap());
        assert_eq!(
            shared.flatten().collect::<Vec<_>>(),
            [100, 70, 3, 20].map(text)
        );
        cache.remove(SOURCE_LISTS, &key_of(&files));
        assert_eq!(
            StoredSources::new(&cache, &files).read(&text(20)),
            Some(text(20))
        );
    }
}
