//! Admitting compiles by their recorded peaks.

use super::project::{Project, value};
use super::spy::AT_GATE;

const UNITS: [&str; 7] = [
    "heavy1", "heavy2", "heavy3", "heavy4", "light1", "light2", "light3",
];
/// The light units take about 25 MB each.
const SWELL: &str =
    "case $unit in heavy*) dd if=/dev/zero of=/dev/null bs=250M count=1 status=none;; esac";
/// For two heavy units beside all light ones, and not for three.
const BUDGET: u64 = 690 << 20;

/// After a build that has recorded the peaks, in made-up control groups.
fn project() -> Project {
    let mut project = Project::draft(&UNITS);
    project.set("RECUT_AHEAD", "0");
    project.spy.before_each_compile(SWELL);
    project.shell("mkdir ../groups");
    project.isolate("mount --bind ../groups /sys/fs/cgroup");
    project.clone_and_build()
}

/// In both versions, as the kernel decides which one a process is in.
fn leave_room_in_group(project: &Project, room: u64) {
    let used = 1 << 30;
    for (name, bytes) in [
        ("memory.max", used + room),
        ("memory.current", used),
        ("memory/memory.limit_in_bytes", used + room),
        ("memory/memory.usage_in_bytes", used),
    ] {
        project.write(format!("../groups/{name}"), format!("{bytes}\n"));
    }
}

/// Rebuilds with `ninja -j16`, holding each compile before its `work` until every unit has started
/// or waits for memory. Returns how many heavy and light ones ran then, and the most heavy ones
/// that ever did.
fn rebuild(project: &Project, work: &str, expected_at_once: usize) -> [usize; 3] {
    let action = format!("echo +$unit >>events; {AT_GATE}; {work}; echo -$unit >>events");
    project.spy.before_each_compile(&action);
    project.write("value.h", value(2));
    let waited_before = project.log().matches("stage=WaitingForMemory").count();
    let gate = project.spy.close_gate();
    let ninja = project.start_build();
    project.spy.await_compile(expected_at_once);
    let waiting = UNITS.len() - expected_at_once;
    project.await_stage("WaitingForMemory", waited_before + waiting);
    let held = project.spy.compiled();
    drop(gate);
    project.finish_build(ninja);
    assert_eq!(project.spy.compiled().len(), UNITS.len());

    let (mut running, mut most) = (0, 0);
    for event in project.spy.read("events").lines() {
        running += usize::from(event.starts_with("+heavy"));
        running -= usize::from(event.starts_with("-heavy"));
        most = running.max(most);
    }
    let count = |kind| held.iter().filter(|unit| unit.starts_with(kind)).count();
    [count("heavy"), count("light"), most]
}

#[test]
fn two_heavy_units_fit_and_light_ones_run_beside_them() {
    let mut project = project();
    project.ask(&["stop"]);
    project.ask(&["start"]);
    project.set("RECUT_MEMORY_LIMIT", BUDGET.to_string());
    assert_eq!(rebuild(&project, SWELL, 5), [2, 3, 2]);
}

#[test]
fn a_control_groups_limit_counts() {
    let project = project();
    leave_room_in_group(&project, BUDGET);
    // A made-up group would not show the memory that a compile takes.
    assert_eq!(rebuild(&project, ":", 5), [2, 3, 2]);
}

#[test]
fn one_always_runs() {
    let project = project();
    leave_room_in_group(&project, 0);
    let [heavy, light, most_heavy] = rebuild(&project, ":", 1);
    assert_eq!([heavy + light, most_heavy], [1, 1]);
}

#[test]
fn it_can_be_switched_off() {
    let mut project = project();
    leave_room_in_group(&project, 0);
    project.set("RECUT_MEMORY_LIMIT", "off");
    assert_eq!(rebuild(&project, ":", 7)[..2], [4, 3]);
}
