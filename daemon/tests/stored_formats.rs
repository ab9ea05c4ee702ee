//! Every entry that a release has stored still decodes, and means the same.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_ahead::{GeneratorRun, Record, SavedLink, SavedUnit, WatchedDatabase};
use recut_compile::{
    DEVICE_CODE, DEVICE_LINES, LAST_COMMANDS, LastCommand, PROOFS, PROVENANCES, Provenance, STEPS,
    StoredStep,
};
use recut_files::DIGESTS;
use recut_inputs::{FACTS, Facts};
use recut_link::{CONDITIONS, Conditions};
use recut_protocol::{
    Decision, Details, LinkCounts, Overheads, RemoteCounts, Savings, Span, Stats,
};
use recut_records::baselines::{
    BASELINES, History, Place, SOURCE_LISTS, SOURCE_PACKS, SOURCE_PLACES, SourceList, TEXT_PACKS,
};
use recut_records::migration::{
    OLD_BUILD, OLD_BUNDLES, OLD_DECISIONS, OLD_MANIFESTS, OLD_PORTABLE_MANIFESTS, OLD_RESULTS,
    OLD_SPANS, OldBundle, OldDecision, OldManifest, OldResult, OldSpan,
};
use recut_records::remote::{DISTRUSTED, REMOTE_COUNTS};
use recut_records::{
    BUILDS, BuildHeader, CHUNKS, COSTS, Cost, DETAILS, LAST_DECISIONS, LINK_COUNTS, LINK_OUTPUTS,
    MANIFESTS, Manifest, ORIGINS, OVERHEADS, Origin, PORTABLE_MANIFESTS, RESULTS, SAVINGS, STATS,
    StoredResult, USAGE,
};
use recut_store::index::Keyspace;
use recut_store::{Kind, Store, codec, whole};
use recut_system::Stamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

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
    ..DIGESTS
};

const KINDS: &[(Kind, Reader)] = &[
    (RESULTS, read::<StoredResult>),
    (CHUNKS, |bytes| blake3::hash(bytes).to_string()),
    (OLD_RESULTS, read::<OldResult>),
    (OLD_BUNDLES, read::<OldBundle>),
    (ORIGINS, read::<Origin>),
    (OLD_ORIGINS, read::<Origin>),
    (OLD_MANIFESTS, read::<OldManifest>),
    (OLD_PORTABLE_MANIFESTS, read::<OldManifest>),
    (MANIFESTS, read::<Manifest>),
    (PORTABLE_MANIFESTS, read::<Manifest>),
    (BASELINES, read::<History>),
    (TEXT_PACKS, read::<BString>),
    (SOURCE_PACKS, read::<Vec<BString>>),
    (SOURCE_LISTS, read::<SourceList>),
    (STEPS, read::<StoredStep>),
    (DEVICE_CODE, |bytes| match bytes {
        [] => read::<()>(bytes),
        _ => read::<BString>(bytes),
    }),
    (DEVICE_LINES, read::<Vec<Vec<u64>>>),
    (LINK_OUTPUTS, |bytes| blake3::hash(bytes).to_string()),
    (CONDITIONS, read::<Conditions>),
    (SavedLink::KIND, read::<SavedLink>),
    (SavedUnit::KIND, read::<SavedUnit>),
    (WatchedDatabase::KIND, read::<WatchedDatabase>),
    (GeneratorRun::KIND, read::<GeneratorRun>),
];

const KEYSPACES: &[(Keyspace, Reader)] = &[
    (DIGESTS, read::<(Stamp, Hash)>),
    (OLD_DIGESTS, read::<(Stamp, Hash)>),
    (FACTS, read::<Facts>),
    (SOURCE_PLACES, read::<Place>),
    (PROOFS, read::<bool>),
    (PROVENANCES, read::<Provenance>),
    (LAST_DECISIONS, read::<Decision>),
    (BUILDS, |bytes| {
        match codec::decode::<Vec<BuildHeader>>(bytes) {
            Ok(_) => read::<Vec<BuildHeader>>(bytes),
            Err(_) => read::<(Decision, Span)>(bytes),
        }
    }),
    (LINK_COUNTS, read::<LinkCounts>),
    (OVERHEADS, read::<Overheads>),
    (OLD_DECISIONS, read::<OldDecision>),
    (OLD_BUILD, |bytes| match bytes {
        [_count] => read::<usize>(bytes),
        _ => read::<OldDecision>(bytes),
    }),
    (OLD_SPANS, read::<OldSpan>),
    (LAST_COMMANDS, read::<LastCommand>),
    (COSTS, read::<Cost>),
    (USAGE, read::<(u64, u64)>),
    (STATS, read::<Stats>),
    (SAVINGS, read::<Savings>),
    // JSON cannot spell its keys.
    (DETAILS, |it| format!("{:?}", decode::<Details>(it))),
    (REMOTE_COUNTS, read::<RemoteCounts>),
    (DISTRUSTED, read::<bool>),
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
            let mut value = Vec::new();
            match kind {
                LINK_OUTPUTS => {
                    whole::copy(&store.path_of_whole(kind, &key), &key, &mut value).unwrap()
                }
                _ => value = store.get(kind, &key).expect("its envelope does not open"),
            }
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
