//! Stored files and their values. The first byte of an input says which of them the rest is.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use blake3::Hash;
use bstr::BString;
use recut_cmdline::Bypass;
use recut_cmdline::depfile::{Depfile, Target};
use recut_protocol::{Decision, Span, Stats};
use recut_settings::Mode;
use recut_store::{Kind, codec, transfer};
use recut_system::Stamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Stands for the type of a field of `Facts` that is not stored.
type Argument = ();

include!(concat!(env!("OUT_DIR"), "/daemon_types.rs"));

const KIND: Kind = Kind {
    name: "things",
    version: 1,
};
const LIMIT: usize = 1 << 20;

pub fn check(input: &[u8]) {
    let Some((&kind, bytes)) = input.split_first() else {
        return;
    };
    match kind % 16 {
        0 => check_envelope(bytes),
        1 => decode::<Manifest>(bytes).iter().for_each(use_manifest),
        2 => decode::<UnitRecord>(bytes)
            .iter()
            .for_each(|it| use_manifest(&it.manifest)),
        3 => decode::<Core>(bytes).into_iter().for_each(use_result),
        4 => decode::<StoredResult>(bytes)
            .into_iter()
            .for_each(|it| use_result(it.core)),
        5 => drop(decode::<History>(bytes)),
        6 => drop(decode::<Batch>(bytes)),
        7 => drop(decode::<Origin>(bytes)),
        8 => drop(decode::<StoredStep>(bytes)),
        9 => drop(decode::<Facts>(bytes)),
        10 => drop(decode::<Known>(bytes)),
        11 => drop(decode::<Named>(bytes)),
        12 => drop(decode::<(Cost, Stats)>(bytes)),
        13 => drop(decode::<Decision>(bytes)),
        14 => drop(decode::<Span>(bytes)),
        _ => drop(decode::<Vec<BString>>(bytes)),
    }
}

/// What decodes can be stored again, as the same value.
fn decode<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let value: T = codec::decode(bytes).ok()?;
    let encoded = codec::encode(&value);
    assert_eq!(
        codec::encode(&codec::decode::<T>(&encoded).unwrap()),
        encoded
    );
    Some(value)
}

fn use_manifest(manifest: &Manifest) {
    let mut positions = manifest.states.iter().flat_map(|state| &state.inputs);
    assert!(positions.all(|&at| (at as usize) < manifest.inputs.len()));
}

fn use_result(core: Core) {
    let (name, quoted) = (core.stdout, true);
    if let Some(depfile) = core.depfile {
        Depfile::into_text_for(depfile, &[Target { name, quoted }]);
    }
}

/// `checked` is all of a file that follows its checksum, which is made to fit.
fn check_envelope(checked: &[u8]) {
    let key = blake3::hash(b"key");
    let checksum = blake3::hash(&[KIND.name.as_bytes(), key.as_bytes(), checked].concat());
    let file = [b"RCUT", &checksum.as_bytes()[..], checked].concat();
    if let Some(value) = transfer::open(KIND, &key, &file, LIMIT) {
        assert!(value.len() <= LIMIT);
        let sealed = transfer::seal(KIND, &key, &value);
        assert_eq!(transfer::open(KIND, &key, &sealed, LIMIT), Some(value));
    }
    assert_eq!(transfer::open(KIND, &key, checked, LIMIT), None);
}
