//! A file is saved.

use recut_tests::process;

use super::project::{Project, UNITS, assert_says, value};

#[test]
fn a_save_is_compiled_in_place_or_by_rename() {
    let project = Project::built();
    project.write("b.c", "int b = 7;\n");
    assert_eq!(project.spy.await_compile(1).unit, "b");
    project.expect_done_ahead(1);
    project.shell("echo '#define VALUE 2' >.value.h.swp; mv .value.h.swp value.h");
    project.expect_done_ahead(2);
}

#[test]
fn new_code_is_compiled_without_waiting_for_the_slice_rung() {
    let project = Project::built();
    let save = |text| {
        let before = project.log().len();
        project.write("b.c", text);
        project.expect_done_ahead(1);
        (
            project.ask(&["why", "b.c"]),
            project.log().split_off(before),
        )
    };
    assert_says(save("int b = 7;\n").0, "its source was edited");
    assert_says(save("// A comment.\nint b = 7;\n").1, "Some(Slice)");
}

#[test]
fn status_counts_a_unit_as_pending_from_the_save_on() {
    let project = Project::built();
    let _gate = project.spy.hold_jobs();
    project.write("b.c", "int b = 7;\n");
    let tree = project.tree();
    assert_eq!([&tree["ready"], &tree["pending"]], [2, 1]);
}

#[test]
fn the_saved_unit_goes_first_and_then_the_slowest() {
    let mut project = Project::draft(&UNITS);
    project.set("RECUT_AHEAD_JOBS", "1");
    project.clone_draft();
    project.configure();
    // Each compile lasts until the one before it has ended, and starts before that one does.
    let gate = project.spy.close_gate();
    project.spy.before_each_compile(
        "flock -s gate true
        case $unit in b) flock a-runs true;; c) flock b-runs true;; esac",
    );
    let builds = ["c", "b", "a"].into_iter().enumerate().map(|(at, unit)| {
        let command = format!(
            "flock {}/{unit}-runs ninja -C build CMakeFiles/sample.dir/{unit}.c.o",
            project.spy.folder.display()
        );
        let build = process::start(project.command("sh").args(["-c", &command]));
        project.spy.await_compile(at + 1);
        build
    });
    let builds: Vec<_> = builds.collect();
    drop(gate);
    for build in builds {
        assert!(process::finish(build).status.success());
    }

    project.spy.forget();
    let gate = project.spy.hold_jobs();
    project.pull("value.h", &value(2));
    let slowest = project.spy.await_compile(1);
    assert_eq!(slowest.unit, "c");
    project.write("a.c", "int a = 7;\n");
    assert_eq!(project.spy.await_compile(2).unit, "a");
    process::wait_for_exit(slowest.id);
    drop(gate);
    project.wait();
    let mut order = project.spy.compiled();
    // A job that starves is started again.
    order.dedup();
    assert_eq!(order, ["c", "a", "c", "b"]);
    project.expect_done_ahead(3);
}

#[test]
fn a_job_is_cancelled_when_its_source_changes_again() {
    let project = Project::built();
    let gate = project.spy.hold_jobs();
    project.write("b.c", "int b = 7;\n");
    let stale = project.spy.await_compile(1);
    project.write("b.c", "int b = 8;\n");
    process::wait_for_exit(stale.id);
    drop(gate);
    project.expect_done_ahead(1);
    assert_eq!(project.stats().counter("ahead"), 1);
}

#[test]
fn a_unit_that_fails_is_tried_again_when_its_missing_header_appears() {
    let project = Project::built();
    project.write("b.c", "#include \"new/header.h\"\nint b = NEW;\n");
    project.wait();
    assert_eq!(project.tree()["left_to_build"], 1);
    let failed = process::finish(project.start_build());
    assert!(!failed.status.success());
    project.write("new/header.h", "#define NEW 7\n");
    project.expect_done_ahead(1);
}

#[test]
fn wait_sees_a_change_that_raises_no_event() {
    let mut project = Project::draft(&UNITS);
    project.write("value.h", "#include \"../mounted/value.h\"\n");
    project.write("../lower/value.h", value(1));
    project.shell("mkdir ../mounted ../empty");
    project.isolate("mount -t overlay overlay -o lowerdir=../lower:../empty ../mounted");
    let project = project.clone_and_build();
    project.write("../lower/value.h", value(22));
    project.expect_done_ahead(3);
}

#[test]
fn units_are_forgotten_with_their_build_folder() {
    let project = Project::built();
    project.shell("rm -r build");
    project.write("value.h", value(2));
    project.wait();
    assert_eq!(project.status()["trees"], serde_json::json!([]));
    assert!(!project.path("build").exists());
}
