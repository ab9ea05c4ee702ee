//! Entries that are not what an uploader wrote.

use std::fs;
use std::path::Path;

use blake3::Hash;
use recut_store::{Kind, Store, codec, transfer};
use recut_tests::Rung::{Compiled, Direct, Slice};
use recut_tests::{Sandbox, process};

use super::{compile, edit_header, files_in, flip_last_byte, machine, shared_folder};

const WITH_SIDE_FILE: [&str; 6] = ["gcc", "-g", "-Iinclude", "-fstack-usage", "-c", "a.c"];

#[test]
fn any_one_damaged_entry_costs_at_most_a_compile() {
    let (folder, url) = shared_folder();
    compile(&machine(&url), "a.c");
    let url = url + "|read-only";
    let (same, edited) = (machine(&url), machine(&url));
    edit_header(&edited, "#define VALUE", "#define OTHER\n#define VALUE");
    let mut seen = Vec::new();
    for file in files_in(folder.path()) {
        flip_last_byte(&file);
        seen.push([&same, &edited].map(|sandbox| {
            sandbox.ask(&["clear"]);
            compile(sandbox, "a.c")
        }));
        flip_last_byte(&file);
    }
    // The batch, the manifest, a pack or the baselines, and the result.
    for rungs in [
        [Direct, Slice],
        [Slice, Slice],
        [Direct, Compiled],
        [Compiled, Compiled],
    ] {
        assert!(seen.contains(&rungs), "{rungs:?} is not in {seen:?}");
    }
}

/// Writes to a shared folder as anyone with access can, with right checksums.
struct Forger<'a> {
    folder: &'a Path,
    unit: Hash,
    record: Vec<u8>,
    result: Vec<u8>,
}

/// A remote names a result as if it were of version 1.
const RESULTS: Kind = Kind {
    name: "results",
    version: 2,
};

const fn kind(name: &'static str) -> Kind {
    let version = match name.as_bytes() {
        b"manifests" | b"remote-units" => 2,
        _ => 1,
    };
    Kind { name, version }
}

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|it| it == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

impl<'a> Forger<'a> {
    fn new(sandbox: &Sandbox, folder: &'a Path) -> Self {
        assert_eq!(sandbox.compile(&WITH_SIDE_FILE), Compiled);
        let store = Store::new(&sandbox.cache());
        let is_uploaded = |key: &Hash| folder.join(Self::path("remote-units", key)).exists();
        let mut keys = store.list(kind("manifests")).into_iter().map(|it| it.0);
        let unit = keys.find(is_uploaded).unwrap();
        let file = fs::read(folder.join(Self::path("remote-units", &unit))).unwrap();
        Self {
            folder,
            unit,
            record: transfer::open(kind("remote-units"), &unit, &file[8..], 1 << 20).unwrap(),
            result: store.get(RESULTS, &store.list(RESULTS)[0].0).unwrap(),
        }
    }

    fn path(family: &'static str, key: &Hash) -> String {
        let name = codec::digest(&(family, kind(family).version, key)).to_hex();
        format!("recut-v1/{}/{}", &name[..2], &name[2..])
    }

    fn write(&self, family: &'static str, kind: Kind, key: &Hash, value: &[u8]) {
        let path = self.folder.join(Self::path(family, key));
        let file = transfer::seal(kind, key, value);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            path,
            [&(file.len() as u64).to_le_bytes(), &file[..]].concat(),
        )
        .unwrap();
    }

    /// Under the key of the true result, or else under its own.
    fn offer(&self, old: &str, new: &str, keeps_key: bool) {
        let forged = replaced(&self.result, old.as_bytes(), new.as_bytes());
        let true_key = blake3::hash(&self.result);
        let key = if keeps_key {
            true_key
        } else {
            blake3::hash(&forged)
        };
        self.write("results", RESULTS, &key, &forged);
        let record = replaced(&self.record, true_key.as_bytes(), key.as_bytes());
        self.write("remote-units", kind("remote-units"), &self.unit, &record);
    }
}

#[test]
fn a_forged_result_writes_only_the_outputs_of_the_request() {
    let (folder, url) = shared_folder();
    let mut sandbox = machine(&url);
    let forger = Forger::new(&sandbox, folder.path());
    sandbox.set("RECUT_REMOTE_STORAGE", url + "|read-only");
    for (old, new, keeps_key) in [("a.su", "evil", false), ("static", "forged", true)] {
        forger.offer(old, new, keeps_key);
        sandbox.ask(&["clear"]);
        assert_eq!(sandbox.compile(&WITH_SIDE_FILE), Compiled);
    }

    // No check can tell false contents, which also shows that the forgeries above were read.
    forger.offer("static", "forged", false);
    sandbox.ask(&["clear"]);
    process::succeed(sandbox.recut().args(WITH_SIDE_FILE));
    assert!(process::text(&sandbox.read("a.su")).contains("forged"));

    // Once `verify` has found it out, the server is not asked for that unit again.
    let mut verifying = sandbox.recut();
    let verified = process::run(verifying.env("RECUT_VERIFY", "1").args(WITH_SIDE_FILE));
    assert!(process::text(&verified.stderr).contains("VERIFY MISMATCH"));
    assert_eq!(sandbox.compile(&WITH_SIDE_FILE), Compiled);
}
