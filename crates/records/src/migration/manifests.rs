//! The first version of manifests.
//!
//! Their derived results came from rules that were wrong, and are never used. Their plain results
//! are right, but a list of inputs may lack one: a link that a computed include named, say. So such
//! a result answers only after the inputs have been recorded anew, and [`is_confirmed`] agrees.

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_files::{Expectation, Input};
use recut_settings::Mode;
use recut_store::Kind;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::baselines::{BASELINES, FileDigest, History};
use crate::cache::Cache;
use crate::manifest::{Entry, MANIFESTS, Manifest, PORTABLE_MANIFESTS, State};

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
pub struct OldUnitRecord {
    pub manifest: OldManifest,
    pub batch: Hash,
}

impl OldManifest {
    /// The results of plain compiles, as a manifest of today.
    pub fn plain_states(&self) -> Option<Manifest> {
        let plain = self.states.iter().filter(|it| it.entry.mode == Mode::Exact);
        let state = |OldState { inputs, entry }: &OldState| State {
            inputs: inputs.clone(),
            entry: Entry::new(entry.result, entry.mode, entry.presentation),
        };
        Manifest::try_from((self.inputs.clone(), plain.map(state).collect())).ok()
    }
}

/// Whether the compile that made an old `result` saw what the preprocessor has just seen: `files`,
/// `text` and the `new` inputs. Both lists of inputs must hold now.
pub fn is_confirmed(
    cache: &Cache,
    baselines_key: &Hash,
    (result, old): (&Hash, &[Input]),
    (files, text, new): (&[FileDigest], &[u8], &[Input]),
) -> bool {
    // Comparing with the stored text also catches a list that has an outdated digest for a file.
    let history: History = cache.get(BASELINES, baselines_key).unwrap_or_default();
    let had_same_code = history
        .iter()
        .filter(|baseline| baseline.result == *result && baseline.files == files)
        .filter_map(|baseline| baseline.text(cache, usize::MAX))
        .map(|old_text| code(&old_text).eq(code(text)))
        .min();
    match had_same_code {
        Some(is_same) => is_same && covers(old, new, Lookups::ShownEqual),
        None => covers(old, new, Lookups::Unknown),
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
    let read: FxHashSet<_> = read.filter_map(Input::real_path).collect();
    new.iter().all(|input| {
        let has_same_lookup = lookups == Lookups::ShownEqual || paths.contains(&input.path);
        match input.expected {
            Expectation::Absent | Expectation::Folder { .. } | Expectation::Exists { .. } => {
                has_same_lookup
            }
            Expectation::Contents { .. } => {
                has_same_lookup && input.real_path().is_some_and(|real| read.contains(real))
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
