//! What a link's result depends on that no [`recut_files::Input`] can say. The digest of these
//! conditions is the scope of its entry.

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, LinkCall};
use recut_files::{Seen, View};
use recut_records::{Cache, Entry};
use recut_store::{Kind, codec};
use recut_system as os;
use serde::{Deserialize, Serialize};

use crate::listings::listing;

/// By the digest of the value, which most links of a toolchain have in common.
pub const CONDITIONS: Kind = Kind {
    name: "link-conditions",
    version: 1,
};

#[derive(Default, Serialize, Deserialize)]
pub struct Conditions {
    pub(crate) paths: Vec<(BString, Condition)>,
    /// The call's presentation key, if it printed anything or could have warned of its jobserver.
    pub(crate) presentation: Option<Hash>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Condition {
    /// The digest of the names in a folder. Clang lists the versions of GCC, and `ar` its plugins.
    Listing(Option<Hash>),
    IsExecutable(bool),
    /// It lies in a folder that this user may not enter.
    IsUnreachable,
}

impl Condition {
    pub fn listing_of(folder: &[u8]) -> Self {
        Self::Listing(listing(folder))
    }
}

impl Conditions {
    /// Returns the scope.
    pub(crate) fn store(&self, cache: &Cache) -> Result<Hash, Bypass> {
        let encoded = codec::encode(self);
        match blake3::hash(&encoded) {
            key if cache.touch(CONDITIONS, &key) => Ok(key),
            _ => cache
                .put_by_content(CONDITIONS, &encoded)
                .or(Err(Bypass::StoreFailed)),
        }
    }

    pub(crate) fn are_met(entry: &Entry, cache: &Cache, view: &View, call: &LinkCall) -> bool {
        let load = |key| {
            cache
                .touch(CONDITIONS, &key)
                .then(|| cache.get::<Self>(CONDITIONS, &key))?
        };
        let holds = |(path, condition): &(BString, Condition)| match condition {
            Condition::Listing(names) => listing(path) == *names,
            Condition::IsExecutable(was) => os::is_executable_file(os::path(path)) == *was,
            Condition::IsUnreachable => {
                matches!(view.look(path).seen, Seen::Special) && !os::path(path).exists()
            }
        };
        entry.presentation.and_then(load).is_some_and(|conditions| {
            conditions
                .presentation
                .is_none_or(|it| it == call.presentation_key())
                && conditions.paths.iter().all(holds)
        })
    }
}
