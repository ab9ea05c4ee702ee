//! `recut watch` and `compile_commands.json`.

use recut_tests::{find_program, process};
use serde_json::json;

use super::project::{Project, UNITS, assert_says, value};

fn watched() -> Project {
    let mut project = Project::draft(&UNITS);
    project.clone_draft();
    project.configure();
    assert_says(project.ask(&["watch", "."]), "with 3 units");
    project
}

#[test]
fn a_database_is_compiled_before_the_first_build_and_followed() {
    let project = watched();
    project.expect_done_ahead(3);

    project.add_unit("d");
    project.shell("rm a.c; cmake build");
    project.expect_done_ahead(1);
    assert_eq!(project.tree()["ready"], 3);

    project.ask(&["stop"]);
    project.shell("cmake build -DCMAKE_C_FLAGS=-O1");
    project.expect_done_ahead(3);
}

#[test]
fn unwatch_forgets_for_good() {
    let project = watched();
    project.expect_done_ahead(3);
    assert_says(project.ask(&["unwatch", "."]), "Forgot 3 units");
    project.ask(&["stop"]);
    project.write("value.h", value(2));
    project.expect_left_to_build(&UNITS);
}

#[test]
fn a_changed_database_cannot_name_another_program() {
    let project = Project::draft(&["a"]);
    project.script("intruder", "touch ../intruded");
    let describe = |words: &[&str]| {
        let arguments = [words, &["-c", "a.c"]].concat();
        let commands = json!([{"directory": ".", "file": "a.c", "arguments": arguments}]);
        project.write("compile_commands.json", commands.to_string());
    };
    let gcc = find_program("gcc");
    let gcc = gcc.to_str().unwrap();
    describe(&[gcc]);
    assert_says(project.ask(&["watch", "."]), "with 1 unit.");
    assert_eq!(project.wait(), "");
    assert_eq!(project.stats().counter("ahead"), 1);
    project.spy.forget();
    for words in [
        &["./intruder"][..],
        &[gcc, "-B."],
        &[gcc, "-wrapper", "./intruder"],
    ] {
        describe(words);
        assert_says(project.wait(), "left out");
    }
    assert!(project.spy.starts().is_empty());
    assert!(!project.path("../intruded").exists());
}

#[test]
fn what_is_wrong_with_a_database_is_named() {
    let project = Project::draft(&["a"]);
    let complaint = || {
        let output = process::run(project.recut().args(["watch", "."]));
        assert!(!output.status.success());
        process::text(&output.stderr)
    };
    assert_says(complaint(), "there is no compile_commands.json");
    project.write("compile_commands.json", "[\n{");
    assert_says(complaint(), "not valid JSON (line 2");
    project.write("compile_commands.json", "{}");
    assert_says(complaint(), "not a list of commands");
}
