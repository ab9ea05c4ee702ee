use std::fs;

use tempfile::tempdir;

use crate::{bench, bench_with, faulty_recut};

const C_FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/mutate/c");

#[test]
fn recut_agrees_with_the_plain_compiler_and_often_answers_from_a_slice() {
    let folder = tempdir().unwrap();
    let arguments = ["mutate", "--seed=1", "--count=80", "--min-slice-share=15"];
    bench(folder.path(), &arguments)
        .passes()
        .says("80 mutations, 240 requests, 0 mismatches");
}

#[test]
fn each_kind_of_wrong_result_is_caught_and_leaves_a_reproducer() {
    for (fault, finding) in [
        ("echo extra >&2", "stderr differs"),
        ("echo extra", "stdout differs"),
        ("exit 1", "the exit status differs"),
        ("\"$@\" -MT other", "the depfile differs"),
        ("\"$@\" -O2", "Mismatch"),
    ] {
        let folder = tempdir().unwrap();
        let recut = faulty_recut(folder.path(), fault);
        let project = ["mutate", C_FIXTURE, "--compiler=gcc", "--flags=-Iinclude"];
        let arguments = [&project[..], &["--count=1", "--reproducers=found"]].concat();
        bench_with(&recut, folder.path(), &arguments)
            .fails()
            .says(finding);

        let mut found = fs::read_dir(folder.path().join("found")).unwrap();
        assert!(
            found
                .next()
                .unwrap()
                .unwrap()
                .path()
                .join("reproduce.sh")
                .is_file()
        );
    }
}

#[test]
fn a_compilation_database_is_followed_in_a_copy() {
    let folder = tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let header = "static inline int unused(void) { return 1; }\n";
    fs::write(root.join("a.h"), header).unwrap();
    fs::write(root.join("a.c"), "#include <a.h>\nint a;\n").unwrap();
    let command = format!("gcc -I{} -MMD -MF a.d -o a.o -c a.c", root.display());
    let database = serde_json::json!([{"directory": root, "file": "a.c", "command": command}]);
    fs::write(root.join("db.json"), database.to_string()).unwrap();

    bench(
        &root,
        &["mutate", ".", "--compile-commands=db.json", "--count=5"],
    )
    .passes()
    .says("5 mutations, 5 requests, 0 mismatches");
    assert_eq!(fs::read_to_string(root.join("a.h")).unwrap(), header);
    assert_eq!(fs::read_dir(&root).unwrap().count(), 3);
}
