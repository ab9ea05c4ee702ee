use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::{bench, bench_with, faulty_recut};

const HEADER: &str = "static inline int used(void) { return 1; }

static inline int unused(void) { return 2; }

int undefined(int);
";

/// A project of one unit in C, which `--compile-commands=db.json` names.
fn write_project(folder: &Path, sources: &[(&str, &str)]) {
    fs::create_dir(folder.join("include")).unwrap();
    fs::write(folder.join("include/a.h"), HEADER).unwrap();
    let entry = |(name, text): &(&str, &str)| {
        fs::write(folder.join(name), text).unwrap();
        let command = format!("gcc -Iinclude -MMD -MF a.d -o a.o -c {name}");
        serde_json::json!({"directory": folder, "file": name, "command": command})
    };
    let database: Vec<_> = sources.iter().map(entry).collect();
    fs::write(
        folder.join("db.json"),
        serde_json::json!(database).to_string(),
    )
    .unwrap();
}

const SOURCE: (&str, &str) = ("a.c", "#include <a.h>\nint run(void) { return used(); }\n");
const PROJECT: [&str; 3] = ["slices", "--compile-commands=db.json", "--risky-share=0"];

#[test]
fn slices_of_public_libraries_agree_with_four_compilers() {
    let folder = tempdir().unwrap();
    let libraries = ["--library=libstdc++", "--library=glibc"];
    let arguments = ["slices", "--seed=1", "--units=8", "--min-slice-share=25"];
    let run = bench(folder.path(), &[&arguments[..], &libraries].concat());
    run.passes().says("8 units, ").says(" edits, 0 wrong");
    for configuration in ["gcc -O0 -g", "gcc-16 -O2", "clang-22 -O0 -g"] {
        assert_eq!(run.row(configuration)[1], "1");
    }
}

#[test]
fn a_compilation_database_is_followed_in_a_copy_and_an_invalid_unit_is_replaced() {
    let folder = tempdir().unwrap();
    write_project(folder.path(), &[SOURCE, ("b.c", "int broken = ;\n")]);
    let arguments = [&PROJECT[..], &["--units=2", "--min-slice-share=100"]].concat();
    bench(folder.path(), &arguments)
        .passes()
        .says("2 units, 4 edits, 0 wrong")
        .says("project/b.c, as given: rejected by the plain compiler");
    let header = fs::read_to_string(folder.path().join("include/a.h"));
    assert_eq!(header.unwrap(), HEADER);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);
}

#[test]
fn each_kind_of_wrong_result_is_caught_and_leaves_a_reproducer() {
    for (fault, finding) in [
        ("echo extra >&2", "stderr differs"),
        ("\"$@\" -MT other", "the depfile differs"),
        ("\"$@\" -O2", "symbol run differs"),
    ] {
        let folder = tempdir().unwrap();
        write_project(folder.path(), &[SOURCE]);
        let recut = faulty_recut(folder.path(), fault);
        let arguments = [&PROJECT[..], &["--units=1", "--reproducers=found"]].concat();
        bench_with(&recut, folder.path(), &arguments)
            .fails()
            .says(finding);
        assert!(folder.path().join("found/0-edits-1/reproduce.sh").is_file());
    }
}
