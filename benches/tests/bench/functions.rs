//! `recut-bench functions`, on the C++ fixture of `mutate`.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{bench, bench_with, faulty_recut};

const ARGUMENTS: [&str; 8] = [
    "functions",
    ".",
    "--database",
    "commands.json",
    "--functions-above",
    "0",
    "--edits",
    "4",
];

fn project(compiler: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/mutate/cxx/.");
    recut_tests::process::succeed(Command::new("cp").arg("-R").arg(fixture).arg(folder.path()));
    let entry = |source: &str| {
        let command = format!("{compiler} -O0 -g -Wall -Iinclude -c {source}");
        serde_json::json!({"directory": folder.path(), "file": source, "command": command})
    };
    let entries = serde_json::json!([entry("billing.cpp"), entry("warehouse.cpp")]);
    fs::write(folder.path().join("commands.json"), entries.to_string()).unwrap();
    folder
}

#[test]
fn seeded_edits_are_compiled_by_function_and_undone() {
    for compiler in ["g++", "clang++-19"] {
        let folder = project(compiler);
        let source = || fs::read(folder.path().join("billing.cpp")).unwrap();
        let before = source();
        bench(folder.path(), &ARGUMENTS)
            .passes()
            .says("8 edits, 0 wrong");
        assert_eq!(source(), before);
    }
}

#[test]
fn a_stale_object_is_noticed() {
    let (folder, tools) = (project("g++"), tempfile::tempdir().unwrap());
    let fault = "for object; do :; done; cp -n \"$object\" first.o; cp first.o \"$object\"";
    let recut = faulty_recut(tools.path(), fault);
    let arguments = [&ARGUMENTS[..], &["--units", "1"]].concat();
    bench_with(&recut, folder.path(), &arguments)
        .fails()
        .says("DIFFERENT");
}
