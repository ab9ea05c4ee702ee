//! Reading the first version of manifests, here and on remotes.
//!
//! Their derived results came from rules that were wrong, and are never used. Their plain results
//! are right, but a list of inputs may lack one: a link that a computed include named, say. So such
//! a result answers only after the inputs have been recorded anew, and [`OldResult::is_confirmed`].
//! Old files are left as they are, for any older recut that shares them, until they are evicted.

use std::sync::Arc;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_remote::Purpose;
use recut_settings::Mode;
use recut_store::Kind;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::files::{Expectation, Input, View};
use crate::manifest::{Entry, MANIFESTS, Manifest, State};
use crate::portable::{self, PORTABLE_MANIFESTS, real_path};
use crate::remote::{Record, Remote, UnitRecord, in_parallel};
use crate::slices::baseline::{BASELINES, History};
use crate::slices::{Subject, Text};

pub const OLD_MANIFESTS: Kind = Kind {
    version: 1,
    ..MANIFESTS
};
pub const OLD_PORTABLE_MANIFESTS: Kind = Kind {
    version: 1,
    ..PORTABLE_MANIFESTS
};

#[derive(Serialize, Deserialize)]
pub struct OldManifest {
    inputs: Vec<Input>,
    states: Vec<OldState>,
}

#[derive(Serialize, Deserialize)]
struct OldState {
    inputs: Vec<u32>,
    entry: OldEntry,
}

#[derive(Serialize, Deserialize)]
struct OldEntry {
    result: Hash,
    mode: Mode,
    presentation: Option<Hash>,
}

#[derive(Serialize, Deserialize)]
struct OldUnitRecord {
    manifest: OldManifest,
    batch: Hash,
}

impl Record for OldUnitRecord {
    const KIND: Kind = Kind {
        version: 1,
        ..UnitRecord::KIND
    };

    fn is_sound(&self) -> bool {
        let (manifest, batch) = (self.manifest.plain_states(), self.batch);
        manifest.is_some_and(|manifest| UnitRecord { manifest, batch }.is_sound())
    }
}

impl OldManifest {
    fn plain_states(&self) -> Option<Manifest> {
        let plain = self.states.iter().filter(|it| it.entry.mode == Mode::Exact);
        let state = |OldState { inputs, entry }: &OldState| State {
            inputs: inputs.clone(),
            entry: Entry::new(entry.result, entry.mode, entry.presentation),
        };
        Manifest::try_from((self.inputs.clone(), plain.map(state).collect())).ok()
    }
}

/// A plain result whose old list of inputs holds.
pub struct OldResult {
    pub entry: Entry,
    pub inputs: Vec<Input>,
    /// It may have been compiled in another checkout.
    pub is_portable: bool,
    /// Where it lies, unless that is the local cache.
    pub remote: Option<Arc<Remote>>,
}

impl OldResult {
    /// In the local cache or, failing that, on one of `remotes`.
    pub fn find(subject: &Subject, view: &View, remotes: &[Arc<Remote>]) -> Option<Self> {
        let (unit, portable) = (subject.unit, subject.portable());
        let mut places = vec![(OLD_MANIFESTS, unit.key, None)];
        places.extend((portable.iter()).map(|it| (OLD_PORTABLE_MANIFESTS, it.unit_key, Some(it))));
        let search = |manifest: OldManifest, portable, remote: Option<&Arc<Remote>>| {
            let wanted = |entry: &Entry| unit.accepts(entry, Mode::Exact);
            let (manifest, folder) = (manifest.plain_states()?, &subject.call.folder);
            let (entry, inputs, _) = portable::find_in(&manifest, view, portable, folder, wanted)?;
            Some(Self {
                entry,
                inputs,
                is_portable: Option::is_some(&portable),
                remote: remote.cloned(),
            })
        };
        let on_remote = |remote: &Arc<Remote>| {
            let keys: Vec<_> = places.iter().map(|place| place.1).collect();
            let read = |key: &Hash| remote.record::<OldUnitRecord>(key, Purpose::Needed).ok()?;
            let mut records = in_parallel(&keys, keys.len(), read)
                .into_iter()
                .zip(&places);
            records.find_map(|(record, place)| search(record?.manifest, place.2, Some(remote)))
        };
        let mut local = places.iter();
        local
            .find_map(|(kind, key, portable)| {
                search(subject.cache.get(*kind, key)?, *portable, None)
            })
            .or_else(|| remotes.iter().find_map(on_remote))
    }

    /// Whether the compile that made it saw what the preprocessor has just seen. `inputs` and
    /// `text` are of that run, and both lists hold.
    pub fn is_confirmed(&self, subject: &Subject, inputs: &[Input], text: &Text) -> bool {
        match self.had_same_code(subject, text) {
            Some(is_same) => is_same && covers(&self.inputs, inputs, Lookups::ShownEqual),
            None => covers(&self.inputs, inputs, Lookups::Unknown),
        }
    }

    /// By the text that was stored beside it, if that is still there. This also finds out a list
    /// that was given an outdated digest for a file.
    fn had_same_code(&self, subject: &Subject, text: &Text) -> Option<bool> {
        let history: History = subject.cache.get(BASELINES, &subject.key())?;
        let own = history
            .iter()
            .filter(|it| it.result == self.entry.result && it.files == text.sources.marks);
        let texts = own.filter_map(|baseline| baseline.text(subject.cache));
        texts
            .map(|old| code(&old).eq(code(text.preprocessed)))
            .min()
    }
}

/// The lines of a preprocessed text that the compiler proper acts on.
fn code(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.lines().map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.is_empty() && (line[0] != b'#' || line.starts_with(b"#pragma")))
}

/// What is known of the lookups that an old list does not name.
#[derive(Clone, Copy, PartialEq)]
enum Lookups {
    /// The same files were entered in the same order, and gave the same code.
    ShownEqual,
    Unknown,
}

/// Whether `old` says all that matters of `new`, given that both hold.
fn covers(old: &[Input], new: &[Input], lookups: Lookups) -> bool {
    let paths: FxHashSet<&BString> = old.iter().map(|input| &input.path).collect();
    let read = old.iter().filter(|input| input.is_read());
    let read: FxHashSet<_> = read.filter_map(real_path).collect();
    new.iter().all(|input| {
        let has_same_lookup = lookups == Lookups::ShownEqual || paths.contains(&input.path);
        match input.expected {
            Expectation::Absent | Expectation::Folder { .. } | Expectation::Exists { .. } => {
                has_same_lookup
            }
            Expectation::Contents { .. } => {
                has_same_lookup && real_path(input).is_some_and(|real| read.contains(real))
            }
            Expectation::Twin { .. } => lookups == Lookups::ShownEqual,
        }
    })
}

/// A result that `verify` has found wrong must not come back from an old manifest.
pub fn withdraw(cache: &Cache, kind: Kind, key: &Hash) {
    cache.remove(Kind { version: 1, ..kind }, key);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_list_must_have_every_text_and_without_proof_every_lookup() {
        let input = |path: &str, expected| Input {
            path: path.into(),
            expected,
        };
        let (real, digest) = (None, blake3::hash(b""));
        let contents = Expectation::Contents { real, digest };
        let old = [
            input("/read.h", contents.clone()),
            input("/found.h", Expectation::Exists { real: None }),
        ];
        let real = Some("/read.h".into());
        for (new, expected) in [
            (old[0].clone(), [true, true]),
            (old[1].clone(), [true, true]),
            (
                input("/link.h", Expectation::Exists { real }),
                [false, true],
            ),
            (input("/absent.h", Expectation::Absent), [false, true]),
            (input("/found.h", contents.clone()), [false, false]),
            (input("/other.h", contents), [false, false]),
        ] {
            let new = [new];
            let found = [Lookups::Unknown, Lookups::ShownEqual].map(|it| covers(&old, &new, it));
            assert_eq!(found, expected, "{new:?}");
        }
    }
}
