//! A request for a unit that is being compiled.

use recut_tests::process;

use super::crowd::Crowd;
use super::project::{Project, assert_says};
use super::spy::AT_GATE;

#[test]
fn a_build_joins_the_job_for_its_unit() {
    let project = Project::built();
    let gate = project.spy.hold_jobs();
    project.write("b.c", "int b = 7;\n");
    project.spy.await_compile(1);
    let ninja = project.start_build();
    project.await_stage("Joined", 1);
    drop(gate);
    project.finish_build(ninja);
    // On a busy machine, an ordinary user's job may really starve.
    let has_starved = project.log().contains("a compile that is starved");
    assert_eq!(project.spy.compiled().len(), 1 + usize::from(has_starved));
    assert_eq!(project.stats().counter("direct"), u64::from(!has_starved));
}

#[test]
fn a_build_does_not_wait_for_a_starved_job() {
    let mut project = Project::draft(&["a"]);
    project.drop_privileges();
    let project = project.clone_and_build();
    let gate = project.spy.close_gate();
    let spin = format!("if [ $who = ahead ]; then {AT_GATE}; . ./spin; fi");
    project.spy.before_each_compile(&spin);
    project.write("a.c", "int a = 7;\n");
    let job = project.spy.await_compile(1);

    let crowd = Crowd::gather();
    project.write(project.spy.folder.join("spin"), crowd.spin_while_idle());
    drop(gate);
    let ninja = project.start_build();
    process::wait_for_exit(job.id);
    drop(crowd);
    project.finish_build(ninja);
    assert_says(project.log(), "a compile that is starved");
}

#[test]
fn a_build_does_not_wait_for_a_stopped_job() {
    let project = Project::built();
    let _gate = project.spy.hold_jobs();
    project.write("b.c", "int b = 7;\n");
    process::signal(project.spy.await_compile(1).id, libc::SIGSTOP);
    project.build();
    assert_says(project.log(), "not waiting for a compile");
}

/// Starts three requests for one unit, the first of which is held while it compiles.
fn three_at_once(project: &Project) -> [std::process::Child; 3] {
    project.spy.before_each_compile(AT_GATE);
    let start = |object| process::start(project.recut().args(["gcc", "-c", "a.c", "-o", object]));
    let first = start("1.o");
    project.spy.await_compile(1);
    let requests = [first, start("2.o"), start("3.o")];
    project.await_stage("Joined", 2);
    requests
}

#[test]
fn identical_requests_share_one_compile() {
    let mut project = Project::draft(&["a"]);
    project.set("RECUT_AHEAD", "0");
    let gate = project.spy.close_gate();
    let requests = three_at_once(&project);
    drop(gate);
    for request in requests {
        assert!(process::finish(request).status.success());
    }
    assert_eq!(project.spy.compiled(), ["a"]);
    project.shell("gcc -c a.c; cmp a.o 1.o; cmp a.o 2.o; cmp a.o 3.o");
}

#[test]
fn one_takes_over_from_a_request_that_is_interrupted() {
    let project = Project::draft(&["a"]);
    let gate = project.spy.close_gate();
    let [first, others @ ..] = three_at_once(&project);
    process::signal(-(first.id() as i32), libc::SIGKILL);
    assert!(!process::finish(first).status.success());
    project.spy.await_compile(2);
    drop(gate);
    for request in others {
        assert!(process::finish(request).status.success());
    }
    assert_eq!(project.spy.compiled(), ["a", "a"]);
    project.shell("gcc -c a.c; cmp a.o 2.o; cmp a.o 3.o");
}
