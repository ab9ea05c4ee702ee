use crate::{bench, bench_with, faulty_recut};

const PULL: [&str; 4] = ["ahead", "pull", "--rounds=1", "--units=1"];

#[test]
fn a_pull_is_timed_both_ways() {
    let run = bench(tempfile::tempdir().unwrap().path(), &PULL);
    assert_eq!(run.passes().row("RECUT_AHEAD=1")[1], "1");
}

#[test]
fn a_stale_object_is_noticed() {
    let tools = tempfile::tempdir().unwrap();
    let object = "CMakeFiles/sample.dir/unit0.cc.o";
    let fault = format!("cp -n {object} first.o; cp first.o {object}");
    bench_with(&faulty_recut(tools.path(), &fault), tools.path(), &PULL)
        .fails()
        .says("wrong object");
}
