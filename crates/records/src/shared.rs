//! Stored files that remotes share between machines.

use blake3::Hash;
use recut_store::Kind;

/// A kind of file that is the same on a remote as in the local cache.
pub struct SharedKind {
    /// The present layout first, then older ones. The name on a remote comes from the last, so that
    /// one read finds a file of any layout.
    pub layouts: &'static [Kind],
    /// In bytes, compressed or not.
    pub limit: usize,
    /// Whether an encoded value belongs under a key. A remote is not trusted with that.
    pub matches_key: fn(&Hash, &[u8]) -> bool,
}

impl SharedKind {
    /// For files that are stored under the digest of their value.
    pub const fn by_content(layouts: &'static [Kind], limit: usize) -> Self {
        Self {
            layouts,
            limit,
            matches_key: |key, value| blake3::hash(value) == *key,
        }
    }

    pub fn kind(&self) -> Kind {
        self.layouts[0]
    }

    pub(crate) fn kind_in_name(&self) -> Kind {
        self.layouts[self.layouts.len() - 1]
    }
}
