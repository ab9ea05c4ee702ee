//! Links and archives, each compared with the plain command.

mod ahead;
mod archives;
mod inputs;
mod outputs;

use recut_tests::{Sandbox, Tolerance, process};
use serde_json::Value;

/// The drivers and flags that choose each linker.
const LINKERS: [&str; 4] = [
    "gcc -fuse-ld=bfd",
    "gcc -fuse-ld=gold",
    "clang-19 -fuse-ld=lld",
    "gcc -fuse-ld=mold",
];

#[derive(Debug, PartialEq, Eq)]
enum Answer {
    Hit,
    Miss,
    Bypass(String),
}

fn bypass(reason: &str) -> Answer {
    Answer::Bypass(reason.into())
}

/// `main.o` returns what `value` does, which is N in `N.o`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "int value(void);\nint main(void) { return value(); }\n",
    );
    sandbox.shell(
        "for n in 1 2 3; do echo \"int value(void) { return $n; }\" >$n.c; done
         gcc -fPIC -c main.c 1.c 2.c 3.c",
    );
    sandbox
}

/// How the one link that `run` makes is counted.
#[track_caller]
fn counted(sandbox: &Sandbox, run: impl FnOnce()) -> Answer {
    sandbox.ask(&["stats", "--zero"]);
    run();
    let stats = sandbox.stats();
    let counts = ["link_hits", "link_misses", "bypassed"].map(|name| stats.counter(name));
    assert_eq!(stats.requests(), counts[2], "{}", stats.0);
    match (counts, &stats.0["bypass_reasons"]) {
        ([1, 0, 0], _) => Answer::Hit,
        ([0, 1, 0], _) => Answer::Miss,
        ([0, 0, 1], Value::Object(reasons)) => bypass(reasons.keys().next().unwrap()),
        _ => panic!("a link must count exactly once: {}", stats.0),
    }
}

/// Requires the plain command's files, modes, status and messages.
#[track_caller]
fn link(sandbox: &Sandbox, line: &str) -> Answer {
    let words: Vec<_> = line.split(' ').collect();
    let compare = || sandbox.compare(&words, &Tolerance::default(), process::run);
    counted(sandbox, || {
        _ = compare().unwrap_or_else(|error| panic!("{line}: {error}"))
    })
}

/// The command misses, and then hits.
#[track_caller]
fn warm(sandbox: &Sandbox, line: &str) {
    let answers = [link(sandbox, line), link(sandbox, line)];
    assert_eq!(answers, [Answer::Miss, Answer::Hit], "{line}");
}
