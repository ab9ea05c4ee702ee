//! Stored results. One with only an object has the older, smaller layout.

use std::io;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::depfile::Depfile;
use recut_store::{Kind, codec};
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::inputs::{Origin, Reading};
use crate::remote::{Fetched, Freight};

pub const RESULTS: Kind = Kind {
    name: "results",
    version: 1,
};
pub const BUNDLES: Kind = Kind {
    name: "bundles",
    version: 1,
};
pub static RESULT_FREIGHT: Freight = Freight {
    kinds: &[RESULTS, BUNDLES],
    limit: 512 << 20,
    is_genuine: |key, value| blake3::hash(value) == *key,
};

#[derive(Serialize, Deserialize)]
pub struct Core {
    pub object: BString,
    pub depfile: Option<Depfile>,
    pub stdout: BString,
    pub stderr: BString,
}

#[derive(Serialize, Deserialize)]
pub struct StoredResult {
    pub core: Core,
    pub extras: Vec<Extra>,
}

/// New variants go last.
#[derive(Serialize, Deserialize)]
pub enum Extra {
    /// Without contents, the compile removes it.
    File {
        path: BString,
        contents: Option<BString>,
    },
    Reads(Reading),
    /// One of the outputs is a precompiled file with this digest.
    Makes {
        digest: Hash,
        origin: Origin,
    },
}

impl StoredResult {
    pub fn get(cache: &Cache, key: &Hash) -> Option<Self> {
        let found = cache.get(RESULTS, key).map(Self::plain);
        found.or_else(|| cache.get(BUNDLES, key))
    }

    pub fn after(fetched: Fetched, cache: &Cache, key: &Hash) -> Option<Self> {
        match fetched {
            Fetched::Before => Self::get(cache, key),
            Fetched::Now(kind, value) if kind.name == RESULTS.name => {
                codec::decode(&value).ok().map(Self::plain)
            }
            Fetched::Now(_, value) => codec::decode(&value).ok(),
        }
    }

    fn plain(core: Core) -> Self {
        let extras = Vec::new();
        Self { core, extras }
    }

    /// Each with whether it is written, and not removed.
    pub fn side_files(&self) -> impl Iterator<Item = (&BString, bool)> {
        self.extras.iter().filter_map(|extra| match extra {
            Extra::File { path, contents } => Some((path, contents.is_some())),
            Extra::Reads(_) | Extra::Makes { .. } => None,
        })
    }

    /// Returns its key.
    pub fn put(&self, cache: &Cache) -> io::Result<Hash> {
        match self.extras.is_empty() {
            true => cache.put_by_content(RESULTS, &self.core),
            false => cache.put_by_content(BUNDLES, self),
        }
    }

    /// Records a use. Returns whether the result exists.
    pub fn touch(cache: &Cache, key: &Hash) -> bool {
        cache.touch(RESULTS, key) || cache.touch(BUNDLES, key)
    }
}
