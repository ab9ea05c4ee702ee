//! Stored results: a list of named outputs, and what it takes to reuse them.

use std::io;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::depfile::Depfile;
use recut_protocol::{LARGEST_INLINE_FILE, Outputs};
use recut_store::{Kind, codec};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, LINK_OUTPUTS};
use crate::contents::{CHUNKS, Contents, StoredContents};
use crate::migration;
use crate::origins::{Origin, PrecompiledInput};
use crate::shared::SharedKind;

/// By the digest of the value.
pub const RESULTS: Kind = Kind {
    name: "results",
    version: 2,
};
/// The most that a remote is given or asked for, of one result with its chunks.
pub(crate) const LARGEST_SHARED_RESULT: usize = 512 << 20;
pub(crate) static SHARED_RESULTS: SharedKind = SharedKind::by_content(
    &[RESULTS, migration::OLD_BUNDLES, migration::OLD_RESULTS],
    LARGEST_SHARED_RESULT,
);

#[derive(Serialize, Deserialize)]
pub struct StoredResult {
    pub outputs: Outputs<StoredContents>,
    pub details: ResultDetails,
}

/// What a tool needs in order to give the outputs to another request.
#[derive(Default, Serialize, Deserialize)]
pub struct ResultDetails {
    /// The targets that the depfile was written for. Its text is left out here.
    pub depfile: Option<Depfile>,
    /// An output whose name is not in the key, so that another request may name it differently.
    pub movable: Option<BString>,
    /// The precompiled files that were read.
    pub reads: Vec<PrecompiledInput>,
    /// One of the outputs is a precompiled file with this digest.
    pub makes: Option<(Hash, Origin)>,
}

impl StoredResult {
    /// `None` if any part of it is missing.
    pub fn get(cache: &Cache, key: &Hash) -> Option<Self> {
        let (kind, value) = Self::encoded(cache, key)?;
        let result = Self::decode(kind, &value)?;
        result.has_all_chunks(cache).then_some(result)
    }

    /// Also records a use of each.
    pub(crate) fn has_all_chunks(&self, cache: &Cache) -> bool {
        self.outputs.contents().all(|contents| match contents {
            StoredContents::Inline(_) => true,
            StoredContents::Chunked { chunks, .. } => {
                chunks.iter().all(|it| cache.touch(CHUNKS, it))
            }
            StoredContents::Whole { key, .. } => cache.touch(LINK_OUTPUTS, key),
        })
    }

    pub(crate) fn encoded(cache: &Cache, key: &Hash) -> Option<(Kind, Vec<u8>)> {
        let load = |&kind: &Kind| Some((kind, cache.get_encoded(kind, key)?));
        SHARED_RESULTS.layouts.iter().find_map(load)
    }

    /// From a value of the present layout, or of an older one.
    pub fn decode(kind: Kind, value: &[u8]) -> Option<Self> {
        if kind != RESULTS {
            return migration::result(kind, value);
        }
        let result: Self = codec::decode(value).ok()?;
        let is_valid = result.outputs.contents().all(StoredContents::is_valid);
        is_valid.then_some(result)
    }

    /// Returns its key.
    pub fn put(
        cache: &Cache,
        outputs: &Outputs<Contents>,
        details: ResultDetails,
    ) -> io::Result<Hash> {
        if let Some((digest, origin)) = &details.makes {
            origin.publish(cache, digest)?;
        }
        let outputs = outputs.as_ref().try_map(|it| it.store(cache))?;
        cache.put_by_content(RESULTS, &codec::encode(&Self { outputs, details }))
    }

    /// How many bytes of these outputs [`Self::put`] holds in memory at once, at most.
    pub fn bytes_to_store(outputs: &Outputs<Contents>) -> u64 {
        let held = |contents: &Contents| match contents {
            Contents::Whole { .. } => 0,
            _ => contents.length().min(LARGEST_INLINE_FILE),
        };
        outputs.contents().map(held).sum()
    }

    /// Records a use. Returns whether the result exists.
    pub fn touch(cache: &Cache, key: &Hash) -> bool {
        let mut layouts = SHARED_RESULTS.layouts.iter();
        layouts.any(|&kind| cache.touch(kind, key))
    }

    pub fn into_parts(self) -> (Outputs<Contents>, ResultDetails) {
        (self.outputs.map(Contents::from), self.details)
    }

    pub(crate) fn chunks(&self) -> impl Iterator<Item = &Hash> {
        self.outputs.contents().flat_map(|contents| match contents {
            StoredContents::Inline(_) | StoredContents::Whole { .. } => &[][..],
            StoredContents::Chunked { chunks, .. } => chunks,
        })
    }
}
