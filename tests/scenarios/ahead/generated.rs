//! Headers that the build generates.

use recut_tests::process;

use super::project::{CMAKE_LISTS, Project, UNITS, assert_says, sorted, value};
use super::spy::AT_GATE;

const GENERATION: &str = "\
add_custom_command(OUTPUT made.h DEPENDS ${CMAKE_SOURCE_DIR}/made.in VERBATIM
    COMMAND sh ${CMAKE_SOURCE_DIR}/generate ${CMAKE_SOURCE_DIR}/made.in)
add_custom_target(headers DEPENDS made.h)
add_dependencies(sample headers)
target_include_directories(sample PRIVATE ${CMAKE_BINARY_DIR})
";
const GENERATE: &str = "ninja -C build headers";

/// `a.c` uses `made.h`, which is rewritten only if it would change.
fn project() -> Project {
    let project = Project::draft(&UNITS);
    project.write("CMakeLists.txt", [CMAKE_LISTS, GENERATION].concat());
    project.write("generate", "cmp -s \"$1\" made.h || cp \"$1\" made.h\n");
    project.write("made.in", "#define MADE 10\n");
    let unit = "#include \"made.h\"\n#include \"value.h\"\nint a = MADE + VALUE;\n";
    project.write("a.c", unit);
    project.clone_and_build()
}

fn opt_in(project: &Project, command: &str) {
    let tree = project.work().join("clone");
    let settings = format!("[generate]\n{tree:?} = {command:?}\n");
    project.write(project.config(), settings);
}

fn pull_both_headers(project: &Project, made: &str) {
    project.commit_upstream("made.in", made);
    project.pull("value.h", &value(2));
}

#[test]
fn with_the_opt_in_no_compiler_starts() {
    let project = project();
    opt_in(&project, GENERATE);
    pull_both_headers(&project, "#define MADE 20\n");
    project.expect_done_ahead(3);
    assert_eq!(project.stats().counter("ahead"), 3);

    project.ask(&["stop"]);
    project.pull("made.in", "#define MADE 30\n");
    project.expect_done_ahead(1);
}

#[test]
fn the_generator_has_the_users_umask_and_not_the_caches() {
    let project = project();
    opt_in(&project, &format!("umask >../umask; {GENERATE}"));
    pull_both_headers(&project, "#define MADE 20\n");
    project.expect_done_ahead(3);
    let mask = std::fs::read_to_string(project.work().join("umask")).unwrap();
    assert_eq!(mask, project.shell("umask"));
}

#[test]
fn a_generator_that_ninja_does_not_know_of_releases_the_units() {
    let project = project();
    opt_in(&project, "cd build && sh ../generate ../made.in");
    // The header stays as it is.
    project.shell("touch made.in");
    project.pull("value.h", &value(2));
    project.expect_done_ahead(3);
}

#[test]
fn without_it_units_are_held_until_the_header_is_rewritten() {
    let project = project();
    pull_both_headers(&project, "#define MADE 20\n");
    assert_says(project.wait(), "made.h wait for it to be generated again");
    let mut compiled = sorted(project.spy.compiled());
    compiled.dedup();
    assert_eq!(compiled, ["b", "c"]);
    assert_eq!(project.read("build/made.h"), b"#define MADE 10\n");
    assert_eq!(project.tree()["held"], 1);

    project.spy.forget();
    project.shell(GENERATE);
    assert_eq!(project.spy.await_compile(1).unit, "a");
    project.expect_done_ahead(3);
}

#[test]
fn units_are_released_by_a_run_that_rewrites_nothing() {
    let project = project();
    project.shell("touch made.in");
    project.pull("value.h", &value(2));
    assert_says(project.wait(), "made.h");
    project.shell(GENERATE);
    project.expect_done_ahead(3);
}

#[test]
fn a_generator_that_fails_is_reported_and_runs_once_for_each_pull() {
    let project = project();
    opt_in(&project, "echo ran >>../runs; echo no such tool >&2; false");
    pull_both_headers(&project, "#define MADE 20\n");
    project.wait();
    let remarks = project.wait();
    let (_, log) = remarks.split_once("failed; its output is in ").unwrap();
    assert_eq!(project.read(log.lines().next().unwrap()), b"no such tool\n");
    assert_eq!(project.read("../runs"), b"ran\n");
    project.build();
}

#[test]
fn a_generator_is_idle_and_ends_with_the_daemon() {
    let project = project();
    opt_in(&project, GENERATE);
    project.wait();
    let _gate = project.spy.close_gate();
    // Ninja puts it in a process group of its own.
    let script = format!(
        "cd {}; trap '' TERM; echo $$ $(chrt -p $$) >new; mv new generator; {AT_GATE}",
        project.spy.folder.display()
    );
    project.commit_upstream("generate", &script);
    project.pull("made.in", "#define MADE 20\n");
    let report = || project.spy.read("generator");
    process::wait_until("the generator runs", || !report().is_empty());
    assert_says(report(), "SCHED_IDLE");
    project.ask(&["stop"]);
    process::wait_for_exit(report().split(' ').next().unwrap().parse().unwrap());
}
