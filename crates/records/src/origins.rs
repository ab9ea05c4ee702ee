//! Where a precompiled header or module came from.
//!
//! Its bytes make a poor key: they do not show which files a compile on it may read, and they
//! differ between two runs of GCC, and with every mtime under Clang. So the compile that makes one
//! stores an [`Origin`] under their digest, and compiles that read it depend on that.

use std::{fs, io};

use blake3::Hash;
use bstr::BString;
use recut_files::{Input, Seen, View};
use recut_store::Kind;
use recut_system as os;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;

pub const ORIGINS: Kind = Kind {
    name: "origins",
    version: 2,
};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// Equal for files made by the same command from the same inputs. See [`Origin::identity_of`].
    pub identity: Hash,
    /// The texts that went in, the source first.
    pub files: Vec<Input>,
    /// The mtimes of `files` in seconds, if the compiler checks them.
    pub mtimes: Option<Vec<u64>>,
    /// A digest of the macros that those texts define and undefine.
    pub macros: Hash,
}

/// A precompiled file that a compile read.
#[derive(Clone, Serialize, Deserialize)]
pub struct PrecompiledInput {
    pub path: BString,
    pub identity: Hash,
}

/// The precompiled files that a compile read, and the one that it made.
#[derive(Default)]
pub struct PrecompiledFiles {
    pub reads: Vec<PrecompiledInput>,
    pub origin: Option<Origin>,
}

impl Origin {
    /// Half of each digest, so that the compiler's `options` can be compared by themselves.
    pub fn identity_of(options: Hash, command_and_inputs: Hash) -> Hash {
        let mut bytes = *command_and_inputs.as_bytes();
        bytes[..16].copy_from_slice(&options.as_bytes()[..16]);
        Hash::from_bytes(bytes)
    }

    pub fn was_made_with(&self, options: Hash) -> bool {
        self.identity == Self::identity_of(options, self.identity)
    }

    /// The origin of the file that is at `path` now.
    pub fn at(cache: &Cache, view: &View, path: &[u8]) -> Option<Self> {
        let digest = digest_at(view, path)?;
        cache.touch(ORIGINS, &digest);
        cache.get(ORIGINS, &digest)
    }

    /// Declares this the origin of the bytes with that digest.
    pub fn publish(&self, cache: &Cache, digest: &Hash) -> io::Result<()> {
        match cache.get::<Self>(ORIGINS, digest).as_ref() == Some(self) {
            true => Ok(()),
            false => cache.put(ORIGINS, digest, self),
        }
    }

    pub fn publish_for_file(&self, cache: &Cache, view: &View, path: &[u8]) {
        if let Some(digest) = digest_at(view, path) {
            let _ = self.publish(cache, &digest);
        }
    }

    pub fn has_same_mtimes(&self) -> bool {
        self.mtimes.is_none() || self.mtimes == mtimes(&self.files)
    }

    pub fn is_current(&self, view: &View) -> bool {
        view.snapshot(&self.files).is_ok() && self.has_same_mtimes()
    }
}

impl PrecompiledInput {
    /// The contents of the origin's files are among the reader's inputs, and not checked here.
    pub fn holds(&self, cache: &Cache, view: &View) -> bool {
        Origin::at(cache, view, &self.path)
            .is_some_and(|origin| origin.identity == self.identity && origin.has_same_mtimes())
    }
}

fn digest_at(view: &View, path: &[u8]) -> Option<Hash> {
    match view.look(path).seen {
        Seen::File(file) => view.digest(&file),
        _ => None,
    }
}

pub fn mtimes(files: &[Input]) -> Option<Vec<u64>> {
    let mtime = |file: &Input| {
        let modified = fs::metadata(os::path(&file.path)).ok()?.modified().ok()?;
        Some(
            modified
                .duration_since(std::time::UNIX_EPOCH)
                .ok()?
                .as_secs(),
        )
    };
    files.iter().map(mtime).collect()
}
