use std::fs;

use crate::{bench, bench_with, faulty_recut};

const PROGRAM: &str = "#include <stdio.h>
static int total;
static void add(int value) { total += value; }
int twice(int value) { add(value); return 2 * value; }
int thrice(int value) { add(value); return 3 * value; }
int main(void) { int sum = twice(1) + thrice(2); printf(\"%d %d\\n\", sum, total); }
";
const ARGUMENTS: [&str; 9] = [
    "splice",
    ".",
    "main.c",
    "--edits=12",
    "--prepare-above=0",
    "--build",
    "{launcher} gcc -O2 -g -c main.c && gcc main.o -o main",
    "--run",
    "./main",
];

fn project() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.c"), PROGRAM).unwrap();
    folder
}

#[test]
fn seeded_edits_are_spliced_and_behave() {
    let run = bench(
        project().path(),
        &[&ARGUMENTS[..], &["--test", "./main | grep '8 3'"]].concat(),
    );
    run.passes().says("12 edits").says("The tests pass");
    assert!(!run.text.contains(", 0 spliced"), "{}", run.text);
}

#[test]
fn a_stale_object_is_noticed() {
    let (folder, tools) = (project(), tempfile::tempdir().unwrap());
    let fault = "[ \"$RECUT_DISABLE\" = true ] || { cp -n main.o first.o; cp first.o main.o; }";
    let recut = faulty_recut(tools.path(), fault);
    bench_with(&recut, folder.path(), &ARGUMENTS)
        .fails()
        .says("behaves differently");
}
