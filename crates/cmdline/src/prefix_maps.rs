//! Prefix maps in a form that is the same wherever the checkout is.

use bstr::{BString, ByteSlice};

use crate::Call;
use crate::base_dir::{is_under, relative_path};
use crate::environment::BASE_DIRS;

/// Which prefix maps are left out of a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Maps {
    /// Those of the working folder, or of one above it.
    OfFolder,
    /// Also those of any other folder under a `base_dir`.
    UnderBase,
}

/// The `OLD=NEW` of a prefix map, which the assembler takes in a word of its own.
pub(crate) fn prefix_map<'a>(word: &'a [u8], previous: &[u8]) -> Option<&'a [u8]> {
    let joined = || {
        word.starts_with(b"-f")
            .then(|| word.split_once_str("-prefix-map="))?
    };
    match previous {
        b"--debug-prefix-map" => Some(word),
        _ => joined().map(|(_, map)| map),
    }
}

impl Call {
    /// What tells the mapped prefix `old` from others, wherever the checkout is. `None` if it is
    /// no part of the checkout.
    pub(crate) fn place_of(&self, old: &[u8], maps: Maps) -> Option<BString> {
        if let Some(rest) = self.logical_folder.strip_prefix(old) {
            return Some(rest.into());
        }
        let mut bases = self.environment.folders(BASE_DIRS);
        let is_in_checkout = maps == Maps::UnderBase && bases.any(|base| is_under(old, base));
        is_in_checkout.then(|| {
            [&b"\0"[..], &relative_path(&self.folder, old)]
                .concat()
                .into()
        })
    }

    /// A word that maps a folder of the checkout, with that folder's place instead of its path.
    pub(crate) fn without_folder(&self, word: &[u8], previous: &[u8], maps: Maps) -> Vec<u8> {
        let generalised = prefix_map(word, previous).and_then(|map| {
            let (old, new) = map.split_once_str("=")?;
            let (flag, place) = (word.strip_suffix(map)?, self.place_of(old, maps)?);
            Some([flag, b"\0", &place, b"\0", new].concat())
        });
        generalised.unwrap_or_else(|| word.to_vec())
    }
}

pub(crate) fn without_folders_in(command: &[Vec<u8>], call: &Call, maps: Maps) -> Vec<Vec<u8>> {
    let previous = std::iter::once(&b""[..]).chain(command.iter().map(Vec::as_slice));
    let pairs = command.iter().zip(previous);
    pairs
        .map(|(word, previous)| call.without_folder(word, previous, maps))
        .collect()
}
