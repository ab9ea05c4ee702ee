//! Stored files and their values. The first byte of an input says which of them the rest is.

use bstr::BString;
use recut_ahead::{SavedUnit, WatchedDatabase};
use recut_cmdline::depfile::Target;
use recut_compile::StoredStep;
use recut_inputs::Facts;
use recut_protocol::{Decision, Span, Stats};
use recut_records::baselines::History;
use recut_records::migration::{OLD_BUNDLES, OLD_RESULTS};
use recut_records::remote::{Batch, UnitRecord};
use recut_records::{Cost, Manifest, Origin, RESULTS, StoredResult};
use recut_store::{Kind, codec, transfer};
use serde::Serialize;
use serde::de::DeserializeOwned;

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
        3 => use_result(RESULTS, bytes),
        4 => {
            use_result(OLD_RESULTS, bytes);
            use_result(OLD_BUNDLES, bytes);
        }
        5 => drop(decode::<History>(bytes)),
        6 => drop(decode::<Batch>(bytes)),
        7 => drop(decode::<Origin>(bytes)),
        8 => drop(decode::<StoredStep>(bytes)),
        9 => drop(decode::<Facts>(bytes)),
        10 => drop(decode::<SavedUnit>(bytes)),
        11 => drop(decode::<WatchedDatabase>(bytes)),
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

fn use_result(kind: Kind, bytes: &[u8]) {
    let Some(result) = StoredResult::decode(kind, bytes) else {
        return;
    };
    assert!(decode::<StoredResult>(&codec::encode(&result)).is_some());
    let (name, quoted) = (result.outputs.stdout, true);
    if let Some(mut depfile) = result.details.depfile {
        depfile.text = result.outputs.stderr;
        depfile.into_text_for(&[Target { name, quoted }]);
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
