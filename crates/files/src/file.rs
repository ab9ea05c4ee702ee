//! One version of a regular file, and the digest of its contents.

use std::fs;
use std::io::{self, Read};
use std::sync::OnceLock;

use blake3::Hash;
use bstr::BString;
use recut_store::index::{Index, Keyspace};
use recut_system::{self as os, Stamp};

/// From a real path to its stamp and the digest of its contents.
pub const DIGESTS: Keyspace = Keyspace {
    name: "digests",
    version: 2,
};

/// One version of a regular file.
#[derive(Debug)]
pub struct File {
    /// The path without links or dots.
    pub real: BString,
    pub stamp: Stamp,
    /// So young that another write could leave the stamp as it is.
    pub(crate) is_racy: bool,
    /// It may have been written to through `mmap`, which need not show in the stamp.
    was_written: bool,
    /// It is on a file system in memory, where a write through `mmap` may change no timestamp at
    /// all.
    is_in_memory: bool,
    digest: OnceLock<Option<Hash>>,
}

impl File {
    pub(crate) fn new(real: BString, stamp: Stamp, is_racy: bool, was_written: bool) -> Self {
        Self {
            real,
            stamp,
            is_racy,
            was_written,
            is_in_memory: false,
            digest: OnceLock::new(),
        }
    }

    pub(crate) fn in_memory(self) -> Self {
        Self {
            was_written: true,
            is_in_memory: true,
            ..self
        }
    }

    /// Whether the contents have changed although the stamp has not.
    pub(crate) fn has_new_contents(&self) -> bool {
        self.is_in_memory && self.digest.get().is_some_and(|old| *old != self.hash())
    }

    fn hash(&self) -> Option<Hash> {
        self.while_unchanged(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()))
    }

    /// Builds compile `/dev/null` to try out flags. It reads as a file that is always empty.
    pub(crate) fn null_device(path: &[u8]) -> Option<Self> {
        let stamp = os::null_device(path)?;
        Some(Self::new(path.into(), stamp, false, false))
    }

    pub(crate) fn digest(&self, index: &Index) -> Option<Hash> {
        *self.digest.get_or_init(|| {
            if !self.was_written
                && let Some((stamp, digest)) = index.get::<(Stamp, Hash)>(DIGESTS, &self.real)
                && stamp == self.stamp
            {
                return Some(digest);
            }
            let digest = self.hash()?;
            if !self.is_racy {
                index.put(DIGESTS, &self.real, &(self.stamp, digest));
            }
            Some(digest)
        })
    }

    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        self.while_unchanged(|mut file| {
            let mut contents = Vec::new();
            file.read_to_end(&mut contents).map(|_| contents)
        })
    }

    fn while_unchanged<T>(&self, read: impl FnOnce(&fs::File) -> io::Result<T>) -> Option<T> {
        let file = os::open_without_blocking(os::path(&self.real)).ok()?;
        let is_unchanged = || {
            file.metadata()
                .is_ok_and(|now| Stamp::of(&now) == self.stamp)
        };
        is_unchanged()
            .then(|| read(&file).ok())?
            .filter(|_| is_unchanged())
    }
}
