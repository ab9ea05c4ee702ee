//! Every entry that a release has stored still decodes, and means the same.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_protocol::{Decision, Details, RemoteCounts, Savings, Span, Stats};
use recut_store::{Kind, Store, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ahead::database::Named;
use crate::ahead::records::Record;
use crate::ahead::tree::Generated;
use crate::ahead::units::Known;
use crate::cuda::stored::{DEVICE_CODE, DEVICE_LINES, STEPS, StoredStep};
use crate::direct::results::{BUNDLES, Core, RESULTS, StoredResult};
use crate::index::Keyspace;
use crate::inputs::facts::{FACTS, Facts};
use crate::inputs::precompiled::{ORIGINS, Origin};
use crate::manifest::{MANIFESTS, Manifest};
use crate::migration::{OLD_MANIFESTS, OLD_PORTABLE_MANIFESTS, OldManifest};
use crate::os::Stamp;
use crate::portable::PORTABLE_MANIFESTS;
use crate::slices::baseline::{BASELINES, History, SOURCE_PACKS, TEXT_PACKS};
use crate::{cache, costs, decisions, files, remote, slices, tally};

/// From an encoded value to a text that names its fields and variants.
type Reader = fn(&[u8]) -> String;

fn decode<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> T {
    let name = std::any::type_name::<T>();
    let value = codec::decode(bytes).unwrap_or_else(|error| panic!("{name} has changed: {error}"));
    assert!(codec::encode(&value) == bytes, "{name} encodes differently");
    value
}

fn read<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> String {
    serde_json::to_string(&decode::<T>(bytes)).unwrap()
}

/// These may lack a file, so the daemon makes them anew and reads none.
const OLD_ORIGINS: Kind = Kind {
    version: 1,
    ..ORIGINS
};

/// A write through `mmap` may have outdated these, so the daemon reads none.
const OLD_DIGESTS: Keyspace = Keyspace {
    version: 1,
    ..files::file::DIGESTS
};

const KINDS: &[(Kind, Reader)] = &[
    (RESULTS, read::<Core>),
    (BUNDLES, read::<StoredResult>),
    (ORIGINS, read::<Origin>),
    (OLD_ORIGINS, read::<Origin>),
    (OLD_MANIFESTS, read::<OldManifest>),
    (OLD_PORTABLE_MANIFESTS, read::<OldManifest>),
    (MANIFESTS, read::<Manifest>),
    (PORTABLE_MANIFESTS, read::<Manifest>),
    (BASELINES, read::<History>),
    (TEXT_PACKS, read::<BString>),
    (SOURCE_PACKS, read::<Vec<BString>>),
    (STEPS, read::<StoredStep>),
    (DEVICE_CODE, |bytes| match bytes {
        [] => read::<()>(bytes),
        _ => read::<BString>(bytes),
    }),
    (DEVICE_LINES, read::<Vec<Vec<u64>>>),
    (Known::KIND, read::<Known>),
    (Named::KIND, read::<Named>),
    (Generated::KIND, read::<Generated>),
];

const KEYSPACES: &[(Keyspace, Reader)] = &[
    (files::file::DIGESTS, read::<(Stamp, Hash)>),
    (OLD_DIGESTS, read::<(Stamp, Hash)>),
    (FACTS, read::<Facts>),
    (slices::proofs::PROOFS, read::<bool>),
    (slices::provenance::PROVENANCES, read::<slices::Provenance>),
    (decisions::LAST_DECISIONS, read::<Decision>),
    (decisions::LAST_BUILD, |bytes| match bytes {
        [_count] => read::<usize>(bytes),
        _ => read::<Decision>(bytes),
    }),
    (decisions::SPANS, read::<Span>),
    (decisions::COMMANDS, read::<decisions::Command>),
    (costs::COSTS, read::<costs::Cost>),
    (cache::USAGE, read::<(u64, u64)>),
    (tally::STATS, read::<Stats>),
    (tally::SAVINGS, read::<Savings>),
    // JSON cannot spell its keys.
    (tally::DETAILS, |it| format!("{:?}", decode::<Details>(it))),
    (remote::COUNTS, read::<RemoteCounts>),
    (remote::DISTRUSTED, read::<bool>),
];

/// What each entry says, by family and key.
type Entries = BTreeMap<String, BTreeMap<Vec<u8>, String>>;

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())
}

fn read_store(folder: &Path, entries: &mut Entries) {
    let store = Store::new(folder);
    for family in names_in(&folder.join("store")) {
        let is_it = |kind: Kind| family == format!("{}-v{}", kind.name, kind.version);
        let found = KINDS.iter().find(|(kind, _)| is_it(*kind));
        let &(kind, read) = found.unwrap_or_else(|| panic!("nothing reads {family} any more"));
        let listed = store.list(kind).into_iter();
        let entry = |(key, _): (Hash, _)| {
            let value = store.get(kind, &key).expect("its envelope does not open");
            (key.as_bytes().to_vec(), read(&value))
        };
        entries.insert(family, listed.map(entry).collect());
    }
}

fn read_index(folder: &Path, entries: &mut Entries) {
    let rocks = rocksdb::DB::open(&rocksdb::Options::default(), folder).unwrap();
    for record in rocks.iterator(rocksdb::IteratorMode::Start) {
        let (key, value) = record.unwrap();
        let is_it = |keyspace: Keyspace| key.starts_with(&keyspace.key(b""));
        let found = KEYSPACES.iter().find(|(keyspace, _)| is_it(*keyspace));
        let (Keyspace { name, version }, read) =
            found.unwrap_or_else(|| panic!("nothing reads {:?} any more", key.as_bstr()));
        let family = entries.entry(format!("index/{name}-v{version}"));
        family.or_default().insert(key.to_vec(), read(&value));
    }
}

#[test]
fn every_released_entry_decodes_to_what_it_meant() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stored");
    let mut families = Vec::new();
    for fixture in names_in(&fixtures).map(|name| fixtures.join(name)) {
        if !fixture.is_dir() {
            continue;
        }
        let unpacked = tempfile::tempdir().unwrap();
        let mut tar = Command::new("tar");
        tar.arg("-xf").arg(fixture.join("cache.tar.gz"));
        assert!(tar.current_dir(&unpacked).status().unwrap().success());

        let (cache, mut entries) = (unpacked.path().join("cache"), Entries::new());
        read_store(&cache, &mut entries);
        for name in names_in(&cache.join("ahead")) {
            read_store(&cache.join("ahead").join(name), &mut entries);
        }
        read_index(&cache.join("index-v1/0"), &mut entries);

        // Two fields of one type could swap places and still decode.
        let line = |(family, all): (&String, &BTreeMap<_, _>)| {
            format!(
                "{family} {} {}\n",
                all.len(),
                &codec::digest(all).to_hex()[..16]
            )
        };
        let found: String = entries.iter().map(line).collect();
        let recorded = fs::read_to_string(fixture.join("entries.txt")).unwrap_or_default();
        assert!(
            found == recorded,
            "entries.txt of {fixture:?} would be:\n{found}"
        );
        families.extend(entries.into_keys());
    }
    families.sort();
    families.dedup();
    assert_eq!(
        families.len(),
        KINDS.len() + KEYSPACES.len(),
        "a format is in no fixture"
    );
}
