use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use crate::{bench, bench_with, faulty_recut};

const HEADER: &str = "static inline int used(void) { return 1; }\n";
const ARGUMENTS: [&str; 4] = ["tree", ".", "--edits=edits.json", "--sample=3"];

/// Two units that include a generated header, one that does not, and one that does not compile.
fn tree() -> TempDir {
    let tree = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(tree.path().join(name), text).unwrap();
    fs::create_dir(tree.path().join("build")).unwrap();
    write("shared.in", HEADER);
    write("shared.h", HEADER);
    write(
        "user.c",
        "#include \"shared.h\"\nint user(void) { return used(); }\n",
    );
    write("bystander.c", "#include \"shared.h\"\nint bystander;\n");
    write("apart.c", "int apart;\n");
    write("broken.c", "#error\n");
    let commands = ["user.c", "bystander.c", "apart.c", "broken.c"].map(|file| {
        json!({"directory": tree.path(), "file": file, "command": format!("gcc -o x.o -c {file}")})
    });
    write("build/compile_commands.json", &json!(commands).to_string());
    let edits = [("body", "2"), ("error", "missing")].map(|(name, value)| {
        let (patch, new) = (format!("{name}.patch"), HEADER.replace('1', value));
        write(&patch, &format!("--- a/shared.in\n+++ b/shared.in\n@@ -1 +1 @@\n-{HEADER}+{new}"));
        json!({"name": name, "patch": patch, "regenerate": "cp shared.in shared.h", "units": ["user.c"]})
    });
    write("edits.json", &json!(edits).to_string());
    tree
}

#[track_caller]
fn assert_undone(tree: &Path) {
    for name in ["shared.in", "shared.h"] {
        assert_eq!(fs::read_to_string(tree.join(name)).unwrap(), HEADER);
    }
}

#[test]
fn each_stage_is_reported() {
    let tree = tree();
    bench(
        tree.path(),
        &[&ARGUMENTS[..], &["--stages=warm,body"]].concat(),
    )
    .passes()
    .says("### cold: 3 units")
    .says("| 3 direct ")
    .says("### body: 2 of 3 units are out of date")
    .says("| 2 identical, 0 equivalent, 0 different ");
    assert_undone(tree.path());
}

#[test]
fn an_edit_that_fails_is_undone() {
    let tree = tree();
    let choice = ["--stages=error", "--edit-sample=0"];
    bench(tree.path(), &[&ARGUMENTS[..], &choice].concat())
        .fails()
        .says("### cold: 1 units")
        .says("after `error`, user.c does not compile");
    assert_undone(tree.path());
}

#[test]
fn a_stale_object_is_noticed() {
    let tree = tree();
    let fault = "for object; do :; done; cp -n \"$object\" first.o; cp first.o \"$object\"";
    let choice = ["--stages=body", "--edit-sample=0"];
    let recut = faulty_recut(tree.path(), fault);
    bench_with(&recut, tree.path(), &[&ARGUMENTS[..], &choice].concat())
        .fails()
        .says("body: wrong object from recut for user.c");
}
