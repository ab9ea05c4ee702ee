//! The bytes of one output file. A large file is stored in chunks and passes through memory one
//! chunk at a time.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use blake3::Hash;
use bstr::BString;
use recut_memory::Work;
use recut_protocol::{Bypass, Delivery, LARGEST_INLINE_FILE, Written};
use recut_store::{Kind, whole};
use recut_system as os;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::shared::SharedKind;

/// Plain bytes, by their digest.
pub const CHUNKS: Kind = Kind {
    name: "chunks",
    version: 1,
};
pub(crate) const CHUNK_LENGTH: usize = 4 << 20;
pub(crate) static SHARED_CHUNKS: SharedKind = SharedKind::by_content(&[CHUNKS], CHUNK_LENGTH);

#[derive(Clone, Debug)]
pub enum Contents {
    InMemory(BString),
    /// A command has just written it. Reading fails if it has changed since.
    OnDisk {
        path: BString,
        length: u64,
        digest: Hash,
    },
    InCache {
        length: u64,
        chunks: Vec<Hash>,
    },
    /// It is in the cache as one file, which a launcher copies by itself.
    Whole {
        length: u64,
        key: Hash,
    },
}

/// What a stored result holds of a file. It cannot name a path to read, as it may be a remote's.
#[derive(Serialize, Deserialize)]
pub enum StoredContents {
    Inline(BString),
    Chunked { length: u64, chunks: Vec<Hash> },
    Whole { length: u64, key: Hash },
}

impl StoredContents {
    /// Whether its length fits the number of its chunks.
    pub(crate) fn is_valid(&self) -> bool {
        match self {
            Self::Inline(_) | Self::Whole { .. } => true,
            Self::Chunked { length, chunks } => {
                length.div_ceil(CHUNK_LENGTH as u64) == chunks.len() as u64
            }
        }
    }
}

impl From<StoredContents> for Contents {
    fn from(stored: StoredContents) -> Self {
        match stored {
            StoredContents::Inline(bytes) => Self::InMemory(bytes),
            StoredContents::Chunked { length, chunks } => Self::InCache { length, chunks },
            StoredContents::Whole { length, key } => Self::Whole { length, key },
        }
    }
}

impl From<Written> for Contents {
    fn from(written: Written) -> Self {
        match written {
            Written::Inline(bytes) => Self::InMemory(bytes),
            Written::OnDisk {
                path,
                length,
                digest,
            } => Self::OnDisk {
                path,
                length,
                digest,
            },
        }
    }
}

impl Contents {
    pub fn length(&self) -> u64 {
        match self {
            Self::InMemory(bytes) => bytes.len() as u64,
            Self::OnDisk { length, .. }
            | Self::InCache { length, .. }
            | Self::Whole { length, .. } => *length,
        }
    }

    pub fn delivery(&self, cache: &Cache) -> Delivery {
        match *self {
            Self::Whole { key, .. } => Delivery::Copied {
                path: os::bytes(&cache.path_of_whole(&key)).into(),
                key,
            },
            _ => Delivery::Streamed(self.length()),
        }
    }

    /// Writes a new file at `path`, which must not be used after an error.
    pub fn write_to(&self, cache: &Cache, path: &Path) -> io::Result<()> {
        let mut file = File::create(path)?;
        match self {
            Self::Whole { key, .. } => whole::copy(&cache.path_of_whole(key), key, &mut file),
            _ => self.read(cache, |chunk| file.write_all(chunk)),
        }
    }

    /// `None` if the contents cannot be read.
    pub fn digest(&self, cache: &Cache) -> Option<Hash> {
        if let Self::Whole { key, .. } = self {
            return whole::digest(&cache.path_of_whole(key), key);
        }
        let mut hasher = blake3::Hasher::new();
        self.read(cache, |chunk| hasher.write_all(chunk)).ok()?;
        Some(hasher.finalize())
    }

    /// Gives the bytes to `take`, a chunk at a time and never more than [`Self::length`]. After an
    /// error, what was given must not be used. A whole file is only ever copied.
    pub fn read(
        &self,
        cache: &Cache,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let changed = || {
            io::Error::new(
                ErrorKind::InvalidData,
                "an output has changed or is damaged",
            )
        };
        let mut left = self.length();
        let mut give = |chunk: &[u8]| {
            left = left.checked_sub(chunk.len() as u64).ok_or_else(changed)?;
            take(chunk)
        };
        match self {
            Self::InMemory(bytes) => bytes.chunks(CHUNK_LENGTH).try_for_each(give)?,
            Self::InCache { chunks, .. } => {
                for key in chunks {
                    give(&cache.get_encoded(CHUNKS, key).ok_or_else(changed)?)?;
                }
            }
            Self::Whole { .. } => return Err(changed()),
            Self::OnDisk { path, digest, .. } => {
                let file = os::open_without_blocking(os::path(path))?;
                let mut found = blake3::Hasher::new();
                read_in_chunks(&file, |chunk| {
                    found.update(chunk);
                    give(chunk)
                })?;
                if found.finalize() != *digest {
                    return Err(changed());
                }
            }
        }
        match left {
            0 => Ok(()),
            _ => Err(changed()),
        }
    }

    /// Whether an error of [`Self::read`] is the fault of the contents, and not of who takes them.
    pub fn is_damage(error: &io::Error) -> bool {
        error.kind() == ErrorKind::InvalidData
    }

    /// For a tool that has to inspect the whole file.
    pub fn load(self, cache: &Cache) -> Result<BString, Bypass> {
        if let Self::InMemory(bytes) = self {
            return Ok(bytes);
        }
        let _reservation = recut_memory::reserve(Work::Loading, self.length())?;
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(self.length() as usize)
            .or(Err(Bypass::MemoryLimit))?;
        self.read(cache, |chunk| bytes.write_all(chunk))
            .or(Err(Bypass::OutputUnreadable))?;
        Ok(bytes.into())
    }

    /// Stores the chunks of a large file.
    pub(crate) fn store(&self, cache: &Cache) -> io::Result<StoredContents> {
        let length = self.length();
        match self {
            Self::InMemory(bytes) if length <= LARGEST_INLINE_FILE => {
                Ok(StoredContents::Inline(bytes.clone()))
            }
            &Self::Whole { key, .. } => Ok(StoredContents::Whole { length, key }),
            _ => {
                let mut chunks = Vec::new();
                self.read(cache, |chunk| {
                    chunks.push(cache.put_by_content(CHUNKS, chunk)?);
                    Ok(())
                })?;
                Ok(StoredContents::Chunked { length, chunks })
            }
        }
    }
}

fn read_in_chunks(file: &File, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(CHUNK_LENGTH);
    while file.take(CHUNK_LENGTH as u64).read_to_end(&mut chunk)? > 0 {
        take(&chunk)?;
        chunk.clear();
    }
    Ok(())
}
