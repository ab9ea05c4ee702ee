//! Keeps what was derived under one [version of the rules](RULES_VERSION) from all others.
//!
//! A derived result shares a manifest with plain ones, so its entry names the version. All else
//! that is derived, or only serves to derive, is stored under a key from here.

use blake3::Hash;
pub use recut_protocol::RULES_VERSION;
use recut_store::codec;

/// The key that stands for `key` under the present rules.
pub fn key(key: &Hash) -> Hash {
    codec::digest(&("rules", RULES_VERSION, key))
}
