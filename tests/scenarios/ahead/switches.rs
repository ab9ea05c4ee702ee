//! Where work ahead is off, and what `status` says about it.

use super::project::{Project, assert_says, value};

const COMPILE: [&str; 3] = ["gcc", "-c", "a.c"];

/// With default settings, on a machine whose power supplies are made up.
fn by_default() -> Project {
    let mut project = Project::draft(&["a"]);
    project.unset("RECUT_AHEAD");
    project.write("../class/power_supply/BAT0/type", "Battery\n");
    set_battery(&project, "Full");
    project.isolate("mount --bind ../class /sys/class");
    project
}

fn set_battery(project: &Project, status: &str) {
    project.write("../class/power_supply/BAT0/status", format!("{status}\n"));
}

/// Whether an edit after a compile is compiled ahead.
fn works_ahead(project: &Project, new_value: u32) -> bool {
    project.ask(&COMPILE);
    let before = project.stats().counter("ahead");
    project.write("value.h", value(new_value));
    project.wait();
    project.stats().counter("ahead") > before
}

#[track_caller]
fn expect_off(project: &Project, new_value: u32, why: &str) {
    assert!(!works_ahead(project, new_value));
    assert_eq!(project.status()["ahead"]["state"], "off");
    assert_says(project.ask(&["status"]), why);
}

#[test]
fn it_is_on_by_default_but_not_on_battery() {
    let mut project = by_default();
    assert!(works_ahead(&project, 2));
    assert_eq!(project.status()["ahead"]["state"], "on");
    set_battery(&project, "Discharging");
    expect_off(&project, 3, "on battery");
    project.set("RECUT_AHEAD", "1");
    assert!(works_ahead(&project, 4));
}

#[test]
fn it_is_off_by_default_in_ci_and_beside_a_batch_scheduler() {
    let mut project = by_default();
    project.script("../bin/sbatch", "");
    let path = project
        .variable("PATH")
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned();
    let with_sbatch = format!("{path}:{}", project.work().join("bin").display());
    let cases = [
        ("CI", "true", "this is CI (CI is set)"),
        ("SLURM_CONF", "/slurm.conf", "batch scheduler (SLURM_CONF"),
        ("PATH", &with_sbatch, "bin/sbatch"),
        ("RECUT_AHEAD", "0", "switched off"),
        ("RECUT_READ_ONLY", "1", "`read_only` setting"),
        ("RECUT_WATCH", "0", "`watch` setting"),
    ];
    for (new_value, (name, text, why)) in (2..).zip(cases) {
        project.set(name, text);
        expect_off(&project, new_value, why);
        project.ask(&["stop"]);
        project.unset(name);
        project.set("PATH", &path);
    }
    assert!(!recut_protocol::ahead_folder(&project.cache()).exists());
    project.set("CI", "true");
    project.set("RECUT_AHEAD", "1");
    assert!(works_ahead(&project, 10));
}

#[test]
fn the_settings_file_switches_a_running_daemon_off() {
    let project = by_default();
    assert!(works_ahead(&project, 2));
    project.write(project.config(), "ahead = false\n");
    project.ask(&["start"]);
    project.write("value.h", value(3));
    project.wait();
    assert_eq!(project.stats().counter("ahead"), 1);
}

#[test]
fn a_caller_that_wants_none_speaks_only_for_its_own_units() {
    let project = Project::built();
    project.shell(
        "export RECUT_AHEAD=0
        rm build/CMakeFiles/sample.dir/b.c.o; ninja -C build; recut status",
    );
    project.write("value.h", value(2));
    project.spy.await_compile(1);
    project.wait();
    project.spy.forget();
    project.expect_left_to_build(&["b"]);
}

#[test]
fn a_caller_that_only_looks_changes_nothing() {
    let project = Project::built();
    project.shell("RECUT_AHEAD_MEMORY=1Mi recut status");
    project.write("value.h", value(2));
    project.spy.await_compile(1);
}

#[test]
fn jobs_use_stored_results_whatever_the_caller_does() {
    let project = Project::built();
    for setting in ["RECUT_RECACHE=1", "RECUT_DIRECT=0"] {
        project.ask(&["stop"]);
        project.shell(&format!("{setting} recut wait"));
        let starts = project.spy.starts();
        let is_probe = starts.iter().map(|start| start.kind == "probe");
        assert_eq!(is_probe.min(), Some(true), "{setting}: {starts:?}");
        project.spy.forget();
    }
}
