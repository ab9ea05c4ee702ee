use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::{bench, bench_with, faulty_recut};

const BUILD: &str = "--build=for unit in a b c; do {launcher} gcc -c $unit.c || exit; done";

fn git(repository: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    let output = command
        .args(arguments)
        .current_dir(repository)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Three units, of which only `a` uses the header. After the first commit come an unused
/// function, a header that does not compile, and a change to the function that is used.
fn history() -> TempDir {
    let folder = tempdir().unwrap();
    let repository = folder.path().join("project");
    fs::create_dir(&repository).unwrap();
    git(&repository, &["init", "--quiet"]);
    for (unit, value) in [("a", "used()"), ("b", "2"), ("c", "3")] {
        let text = format!("#include \"shared.h\"\nint {unit}(void) {{ return {value}; }}\n");
        fs::write(repository.join(unit).with_extension("c"), text).unwrap();
    }
    let function =
        |name: &str, value: &str| format!("static inline int {name}(void) {{ return {value}; }}\n");
    for header in [
        function("used", "1"),
        function("used", "1") + &function("unused", "0"),
        function("used", "typo"),
        function("used", "5") + &function("unused", "0"),
    ] {
        fs::write(repository.join("shared.h"), header).unwrap();
        git(&repository, &["add", "."]);
        git(
            &repository,
            &["commit", "--quiet", "--message=Edit the header"],
        );
    }
    folder
}

fn replay<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [
        &["replay", "project", "--count=3", "--skip=HEAD~1", BUILD],
        more,
    ]
    .concat()
}

#[test]
fn counts_recompiles_and_the_ceiling_and_leaves_the_checkout_alone() {
    let folder = history();
    let run = bench(folder.path(), &replay(&["--tools=plain,recut"]));
    run.passes()
        .says("3 units, 6 recompiles. Ceiling: 5 (83.3%)")
        .says("9 identical, 0 equivalent, 0 different");
    let avoided: u64 = run.row("recut")[2].parse().unwrap();
    assert!((2..=5).contains(&avoided), "{}", run.text);

    let status = git(
        &folder.path().join("project"),
        &["status", "--short", "--branch"],
    );
    assert!(
        status.lines().count() == 1 && !status.contains("no branch"),
        "{status}"
    );
}

#[test]
fn a_saved_pass_is_used_again_but_only_for_the_same_replay() {
    let folder = history();
    bench(
        folder.path(),
        &replay(&["--tools=plain", "--reference=saved"]),
    )
    .passes();

    let run = bench(
        folder.path(),
        &replay(&["--tools=recut", "--reference=saved"]),
    );
    run.passes().says("9 identical");
    assert!(run.row("plain").contains(&"a saved pass"));
    assert!(run.row("recut").contains(&"this run"));

    bench(
        folder.path(),
        &replay(&["--reference=saved", "--configure=true"]),
    )
    .fails()
    .says("recorded for other commits or commands");
}

#[test]
fn a_wrong_object_fails_the_run_and_is_kept() {
    let folder = history();
    let recut = faulty_recut(folder.path(), "\"$@\" -O2");
    let arguments = replay(&["--tools=plain,recut", "--mismatches=kept"]);
    bench_with(&recut, folder.path(), &arguments)
        .fails()
        .says("9 different");

    let last = git(&folder.path().join("project"), &["rev-parse", "HEAD"]);
    let pair = folder.path().join("kept").join(&last[..8]).join("a.o");
    assert_ne!(
        fs::read(pair.join("plain.o")).unwrap(),
        fs::read(pair.join("recut.o")).unwrap()
    );
}

#[test]
fn a_commit_that_does_not_build_is_named() {
    let folder = history();
    let broken = git(&folder.path().join("project"), &["rev-parse", "HEAD~1"]);
    bench(
        folder.path(),
        &[
            "replay",
            "project",
            "--range=HEAD~3..HEAD",
            "--tools=plain",
            BUILD,
        ],
    )
    .fails()
    .says(&format!("the plain build of {} failed", &broken[..8]));
}
