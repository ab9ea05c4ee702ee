//! What releases have stored, in `tests/stored`, serves this one.

use std::fs;
use std::path::{Path, PathBuf};

use recut_tests::{Rung, Sandbox, Stats, binaries};
use serde_json::Value;

fn fixtures() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("stored")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders
}

/// Runs a script as the user, on the host and in the folders that made the fixture. Its compiler
/// can no longer compile, so whatever succeeds is a hit.
fn run_in(fixture: &Path, script: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(
        "script",
        format!(
            r#"exec 3<"$1/cache.tar.gz"
               hostname fixture
               mount -t tmpfs fixture /mnt
               tar -C /mnt -xz <&3
               cd /mnt/work
               export PATH="$2:/usr/bin:/bin" RECUT_DIR=/mnt/cache RECUT_BASE_DIR=/mnt
               unset LANG
               trap 'recut stop >&2' EXIT
               {script}"#
        ),
    );
    let (fixture, binaries) = (fixture.display(), binaries().display());
    sandbox.shell(&format!(
        "unshare --map-root-user --mount --uts sh -e script '{fixture}' '{binaries}'"
    ))
}

fn assert_holds(found: &Value, recorded: &Value) {
    match recorded.as_object() {
        Some(fields) => fields
            .iter()
            .for_each(|(name, it)| assert_holds(&found[name], it)),
        None => assert_eq!(found, recorded),
    }
}

#[test]
fn a_released_cache_hits_and_keeps_its_statistics() {
    for fixture in fixtures() {
        let script = r#"recut stats --json --zero
            while read -r call; do recut $call; done <calls 2>messages
            for file in expected/*; do cmp "$file" "${file#*/}" >&2; done
            recut stats --json"#;
        let printed = run_in(&fixture, script);
        let stats = serde_json::Deserializer::from_str(&printed).into_iter();
        let stats: Vec<Value> = stats.map(Result::unwrap).collect();
        let recorded = fs::read(fixture.join("stats.json")).unwrap();
        assert_holds(&stats[0], &serde_json::from_slice(&recorded).unwrap());
        let after = Stats(stats[1].clone());
        assert_eq!(after.count(Rung::Direct), after.requests());
        assert_ne!(after.requests(), 0);
    }
}

#[test]
fn released_remote_storage_hits() {
    for fixture in fixtures() {
        let script = "rm -r /mnt/cache
            RECUT_REMOTE_STORAGE=file:/mnt/remote recut $(head -n 1 calls)
            cmp plain.o expected/plain.o";
        run_in(&fixture, script);
    }
}

#[test]
fn a_released_settings_file_means_the_same() {
    for fixture in fixtures() {
        let mut sandbox = Sandbox::new();
        fs::copy(fixture.join("config.toml"), sandbox.config()).unwrap();
        for name in ["RECUT_DIR", "RECUT_AHEAD", "RECUT_PREPARE"] {
            sandbox.unset(name);
        }
        let shown = sandbox.ask(&["config"]);
        sandbox.set("RECUT_DIR", sandbox.root().join("cache"));
        let recorded = fs::read_to_string(fixture.join("config.txt")).unwrap();
        for (assignment, _origin) in recorded.lines().filter_map(|line| line.split_once(" # ")) {
            let is_it = |line: &str| line.starts_with(assignment.trim_end());
            assert!(shown.lines().any(is_it), "no {assignment} in:\n{shown}");
        }
    }
}
