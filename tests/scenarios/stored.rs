//! What releases have stored, in `tests/stored`, serves this one.

use std::fs;
use std::path::{Path, PathBuf};

use recut_protocol::RULES_VERSION;
use recut_tests::{Rung, Sandbox, Stats, binaries};
use serde_json::Value;

fn fixtures() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("stored")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders
}

/// The version of the rules that a fixture's release had. The oldest fixtures name none. Their
/// compiler is a script, and no result from behind such a wrapper is trusted.
fn rules_of(fixture: &Path) -> Option<u16> {
    let text = fs::read_to_string(fixture.join("rules.txt")).ok()?;
    Some(text.trim().parse().unwrap())
}

/// Runs a script as the user, on the host and in the folders that made the fixture. Its compiler
/// can compile only with `REAL_CC`, and preprocess only with that or `REAL_CPP`.
fn run_in(fixture: &Path, script: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(
        "script",
        format!(
            r#"exec 3<"$1/cache.tar.gz"
               hostname fixture
               mount -t tmpfs fixture /mnt
               # The kernel reuses a namespace's number, so another run's counts could be found here.
               mkdir -p -m 700 /tmp/recut-0
               mount -t tmpfs -o mode=700 fixture /tmp/recut-0
               tar -C /mnt -xz <&3
               cd /mnt/work
               export PATH="$2:/usr/bin:/bin" RECUT_DIR=/mnt/cache RECUT_BASE_DIR=/mnt
               unset LANG
               trap 'recut stop >&2' EXIT
               build() {{
                   while read -r call; do recut $call; done <calls 2>messages
                   for file in expected/*; do cmp "$file" "${{file#*/}}" >&2; rm "${{file#*/}}"; done
               }}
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

/// The counters after a script.
fn stats_after(fixture: &Path, script: &str) -> Stats {
    let printed = run_in(fixture, &format!("{script}\nrecut stats --json"));
    Stats(serde_json::from_str(&printed).unwrap())
}

const ONLY_LOCAL: &str = "recut stats --zero >&2";
const ONLY_REMOTE: &str =
    "rm -r /mnt/cache; export RECUT_REMOTE_STORAGE='file:/mnt/remote|data-timeout=1m'";

#[test]
fn a_released_cache_keeps_its_statistics() {
    for fixture in fixtures() {
        let recorded = fs::read(fixture.join("stats.json")).unwrap();
        let recorded = serde_json::from_slice(&recorded).unwrap();
        assert_holds(&stats_after(&fixture, "").0, &recorded);
    }
}

#[test]
fn released_plain_results_hit_and_are_checked_at_most_once() {
    for fixture in fixtures().iter().filter(|it| rules_of(it).is_some()) {
        // What has been checked is stored anew where it was found, and then needs no preprocessor.
        for (place, restart) in [(ONLY_LOCAL, ""), (ONLY_REMOTE, "rm -r /mnt/cache")] {
            let script = format!(
                "{place}
                 (export REAL_CPP=gcc; build)
                 recut stop >&2; {restart}
                 build"
            );
            let stats = stats_after(fixture, &script);
            assert_eq!(stats.count(Rung::Direct), stats.requests());
            assert_ne!(stats.requests(), 0);
        }
    }
}

#[test]
fn what_earlier_rules_derived_or_overlooked_is_compiled() {
    let is_earlier = |it: &&PathBuf| rules_of(it).is_some_and(|rules| rules < RULES_VERSION);
    let fixtures = fixtures();
    assert!(fixtures.iter().any(|it| is_earlier(&it)));
    for fixture in fixtures.iter().filter(is_earlier) {
        for place in [ONLY_LOCAL, ONLY_REMOTE] {
            let script = format!(
                "{place}; export REAL_CC=gcc
                 while read -r call; do
                     object=${{call##* }}
                     $call; mv $object plain; recut $call; cmp plain $object >&2
                 done <withdrawn"
            );
            let stats = stats_after(fixture, &script);
            assert_eq!((stats.count(Rung::Compiled), stats.requests()), (3, 3));
        }
    }
}

#[test]
fn results_from_behind_a_wrapper_are_not_served() {
    for fixture in fixtures().iter().filter(|it| rules_of(it).is_none()) {
        run_in(fixture, "if recut $(head -n 1 calls); then exit 1; fi");
    }
}

#[test]
fn a_released_settings_file_means_the_same() {
    for fixture in fixtures() {
        let mut sandbox = Sandbox::new();
        fs::copy(fixture.join("config.toml"), sandbox.config()).unwrap();
        for name in ["DIR", "AHEAD", "PREPARE", "FUNCTIONS_ABOVE"] {
            sandbox.unset(&format!("RECUT_{name}"));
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
