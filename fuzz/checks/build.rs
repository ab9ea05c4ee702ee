//! Copies the daemon's stored types out of its sources. The daemon is no library, and would bring
//! RocksDB and OpenDAL along.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// These come with the types that they hold.
const STORED: &str =
    "Manifest Core StoredResult History UnitRecord Batch Origin StoredStep Facts Known Named Cost";

/// By name, each item that is both encoded and decoded, and its `TryFrom`.
fn collect(folder: &Path, items: &mut BTreeMap<String, String>) {
    for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        if path.is_dir() {
            collect(&path, items);
            continue;
        }
        let source = fs::read_to_string(path).unwrap();
        let starts = source.match_indices("\n#[derive(");
        for (start, _) in starts.chain(source.match_indices("\nimpl TryFrom<")) {
            let Some(end) = source[start..].find("\n}\n") else {
                continue;
            };
            let item = &source[start..start + end + 3];
            let head = &item[..item.find(" {").unwrap_or(0)];
            let is_stored = head.contains("Serialize, Deserialize") && !head.contains(';');
            if is_stored || head.starts_with("\nimpl") {
                let name = head.rsplit(' ').next().unwrap();
                *items.entry(name.into()).or_default() += item;
            }
        }
    }
}

fn main() {
    let daemon = Path::new("../../daemon/src");
    println!("cargo::rerun-if-changed={}", daemon.display());
    let (mut items, mut copied) = (BTreeMap::new(), String::new());
    collect(daemon, &mut items);
    let mut pending: Vec<String> = STORED.split_whitespace().map(Into::into).collect();
    while let Some(name) = pending.pop() {
        let Some(item) = items.remove(&name) else {
            continue;
        };
        let code = item.lines().filter(|line| !line.contains("///"));
        let words = code.flat_map(|line| line.split(|it: char| !it.is_alphanumeric()));
        pending.extend(words.map(Into::into));
        copied += &item;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(out.join("daemon_types.rs"), copied).unwrap();
}
