//! What work ahead leaves alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use recut_tests::{find_program, process};

use super::crowd::Crowd;
use super::project::{Project, UNITS, assert_says, value};
use super::spy::AT_GATE;

#[test]
fn a_job_has_idle_priority_and_ends_with_the_daemon() {
    let project = Project::built();
    let _gate = project.spy.hold_jobs();
    project.write("b.c", "int b = 7;\n");
    let compiler = project.spy.await_compile(1).id;
    let priorities = project.shell(&format!("chrt -p {compiler}; ionice -p {compiler}"));
    assert_says(&priorities, "SCHED_IDLE");
    assert_says(&priorities, "\nidle\n");

    let launcher = parent(compiler);
    let children = fs::read_to_string(format!("/proc/{compiler}/task/{compiler}/children"));
    let hook = children.unwrap().trim().parse().unwrap();
    project.ask(&["stop"]);
    for id in [launcher, compiler, hook] {
        process::wait_for_exit(id);
    }
    assert_eq!(
        fs::read_dir(project.runtime().scratch()).unwrap().count(),
        0
    );
}

fn parent(id: i32) -> i32 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"));
    parent.unwrap().trim().parse().unwrap()
}

#[test]
fn a_job_ends_when_the_daemon_is_killed() {
    let project = Project::built();
    let _gate = project.spy.hold_jobs();
    project.write("b.c", "int b = 7;\n");
    let compiler = project.spy.await_compile(1).id;
    project.kill_daemon();
    process::wait_for_exit(compiler);
}

#[test]
fn wait_is_not_left_to_starve() {
    let mut project = Project::draft(&["a"]);
    project.drop_privileges();
    let project = project.clone_and_build();
    let crowd = Crowd::gather();
    project.spy.before_each_compile(&crowd.spin_while_idle());
    project.write("a.c", "int a = 7;\n");
    project.wait();
    drop(crowd);
    project.expect_done_ahead(1);
}

#[test]
fn nor_is_a_wait_for_precompiled_includes() {
    let mut project = Project::draft(&["a"]);
    project.set("RECUT_AHEAD", "0");
    project.set("RECUT_PREPARE", "1");
    project.set("RECUT_PREPARE_ABOVE", "0");
    project.drop_privileges();
    let edit = |number| {
        let text = format!("#include <stdio.h>\nint a(void) {{ return {number}; }}\n");
        project.write("a.c", text);
        project.ask(&["gcc", "-c", "a.c"]);
    };
    edit(1);
    let gate = project.spy.close_gate();
    let if_idle = format!("if chrt -p $$ | grep -q IDLE; then {AT_GATE}; . ./spin; fi");
    project.spy.before_each_compile(&if_idle);
    edit(2);
    project.spy.await_compile(3);

    let crowd = Crowd::gather();
    project.write(project.spy.folder.join("spin"), crowd.spin_while_idle());
    drop(gate);
    project.wait();
    drop(crowd);
    edit(3);
    assert_eq!(project.stats().counter("precompiled"), 1);
}

#[test]
fn nothing_is_written_in_source_or_build_folders() {
    let project = Project::built();
    let listing = || project.shell("find . -printf '%p %i %T@ %C@\\n'");
    project.ask(&["stop"]);
    project.pull("value.h", &value(2));
    let before = listing();
    project.wait();
    assert_eq!(project.stats().counter("ahead"), 3);
    assert_eq!(listing(), before);
}

#[test]
fn no_job_starts_during_a_build() {
    let project = Project::built();
    project
        .spy
        .before_each_compile(&format!("[ $unit != other ] || {AT_GATE}"));
    let gate = project.spy.close_gate();
    project.write("../other.c", "int other;\n");
    let compile = ["gcc", "-c", "../other.c", "-o", "../other.o"];
    let build = process::start(project.recut().args(compile));
    project.spy.await_compile(1);
    project.write("value.h", value(2));
    let reason = || project.status()["ahead"]["reason"].take();
    process::wait_until("work pauses", || reason() == "a build is running");
    assert_eq!(project.spy.compiled(), ["other"]);
    drop(gate);
    assert!(process::finish(build).status.success());
    project.expect_done_ahead(3);
}

#[test]
fn jobs_keep_to_their_limits() {
    let mut project = Project::draft(&UNITS);
    project.set("RECUT_AHEAD_JOBS", "2");
    let mut project = project.clone_and_build();
    let gate = project.spy.hold_jobs();
    project.write("value.h", value(2));
    project.spy.await_compile(2);
    assert_eq!(project.status()["ahead"]["left"], 3);
    assert_eq!(project.spy.compiled().len(), 2);
    drop(gate);
    project.expect_done_ahead(3);

    project.set("RECUT_AHEAD_MEMORY", "1Mi");
    project.wait();
    project.write("value.h", value(3));
    project.wait();
    assert!(project.spy.compiled().is_empty());
    assert_eq!(project.tree()["left_to_build"], 3);
    project.build();
}

#[test]
fn no_secret_is_stored() {
    let mut project = Project::draft(&["a", "b", "c"]);
    project.set("DEPLOY_TOKEN", "hunter2-of-the-environment");
    let compile_all = |project: &Project| {
        project.shell(
            "recut gcc -c a.c -DPLAIN=an-ordinary-value
            recut gcc -c b.c -DHEADER=$DEPLOY_TOKEN
            recut gcc -c c.c -DAPI_KEY=hunter2-of-the-flags",
        )
    };
    compile_all(&project);
    project.write("value.h", value(2));
    project.wait();
    assert_eq!(project.stats().counter("ahead"), 3);
    compile_all(&project);

    let (cache, runtime) = (project.cache(), project.runtime());
    let folders = format!("{} {}", cache.display(), runtime.path().display());
    let holders = |text| project.shell(&format!("grep -rlD skip {text} {folders} || true"));
    assert_eq!(holders("hunter2"), "");
    // Records may be compressed, so see what the next daemon has been left.
    project.ask(&["stop"]);
    project.spy.forget();
    project.write("value.h", value(3));
    project.wait();
    let mut compiled = project.spy.compiled();
    compiled.dedup();
    assert_eq!(compiled, ["a"]);
    let records = fs::metadata(recut_protocol::ahead_folder(&cache)).unwrap();
    assert_eq!(records.permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_pull_cannot_have_another_program_run() {
    let mut project = Project::draft(&["a", "b"]);
    let gcc = find_program("gcc");
    let wrapper = format!("exec {} \"$@\"", gcc.display());
    project.script("compiler", &wrapper);
    project.write("flags", "-O1\n");
    project.clone_draft();
    let compile_all = || {
        project.ask(&["./compiler", "-c", "a.c"]);
        project.ask(&["gcc", "@flags", "-c", "b.c"]);
    };
    compile_all();
    project.pull("value.h", &value(2));
    project.wait();
    assert_eq!(project.stats().counter("ahead"), 2);

    project.spy.forget();
    project.commit_upstream("compiler", &format!("#!/bin/sh\n: pulled\n{wrapper}\n"));
    project.commit_upstream("flags", "-O1 -B.\n");
    project.pull("value.h", &value(3));
    project.wait();
    assert!(project.spy.starts().is_empty());

    compile_all();
    project.pull("value.h", &value(4));
    project.wait();
    assert_eq!(project.stats().counter("ahead"), 4);
}
