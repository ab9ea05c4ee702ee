//! Each finding of `recut doctor`, provoked for real.

use recut_tests::{Sandbox, binaries};

use super::assert_mentions;
use super::diagnosis::{Diagnosis, assert_healthy};
use crate::gate;
use crate::project::{self, COMPILE};

#[test]
fn a_sound_set_up_passes_and_no_daemon_is_started() {
    let sandbox = project::new();
    Diagnosis::of(&sandbox).remedy("skipped", "no daemon");
    assert!(sandbox.daemon().is_none() && !sandbox.cache().exists());
    project::warm(&sandbox);
    assert_healthy(&sandbox);
}

#[test]
fn the_remedy_makes_a_build_folder_use_recut() {
    for configure in [
        "cmake -B build -G Ninja",
        "cmake -B build",
        "meson setup build",
    ] {
        let sandbox = project::new();
        let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(p unit.c)\n";
        sandbox.write("CMakeLists.txt", cmake);
        sandbox.write("meson.build", "project('p', 'c')\nlibrary('p', 'unit.c')\n");
        sandbox.shell(configure);
        sandbox.shell(Diagnosis::of(&sandbox).problem("compiles without recut"));
        // It is found on the path, as in the user's shell.
        assert_mentions(&sandbox.shell("recut doctor build"), &["build uses recut"]);
        sandbox.shell("recut stats --zero; cd build; ninja || make");
        assert_eq!(sandbox.stats().counter("compiled"), 1, "{configure}");
    }
}

#[test]
fn a_link_to_recut_counts_as_the_launcher() {
    let sandbox = project::new();
    let manifest = |cc| format!("rule cc\n  command = {cc} -c $in\nbuild unit.o: cc unit.c\n");
    sandbox.write("build.ninja", manifest("gcc"));
    assert_mentions(
        Diagnosis::of(&sandbox).problem("without recut"),
        &["build.ninja"],
    );
    sandbox.shell("ln -s \"$(command -v recut)\" gcc");
    sandbox.write("build.ninja", manifest("./gcc"));
    assert_healthy(&sandbox);
}

#[test]
fn too_few_watches_or_instances_are_found() {
    for (limit, value, fault) in [
        ("max_inotify_watches", 5, "of the 5 inotify watches"),
        (
            "max_inotify_instances",
            0,
            "none of the 0 inotify instances",
        ),
    ] {
        let mut sandbox = project::new();
        sandbox.isolate(&format!("echo {value} >/proc/sys/user/{limit}"));
        assert_mentions(&Diagnosis::of(&sandbox).text, &[fault, limit]);
        project::warm(&sandbox);
        assert_mentions(Diagnosis::of(&sandbox).problem(fault), &[limit]);
    }
}

/// A namespace has no queue limit of its own, so this one only shows another.
#[test]
fn a_short_event_queue_is_found() {
    let mut sandbox = Sandbox::new();
    sandbox.write("queue", "64\n");
    sandbox.isolate("mount --bind queue /proc/sys/fs/inotify/max_queued_events");
    let diagnosis = Diagnosis::of(&sandbox);
    assert_mentions(diagnosis.warning("64 events"), &["max_queued_events=16384"]);
    sandbox.write("queue", "");
    Diagnosis::of(&sandbox).remedy("skipped", "cannot be read");
}

#[test]
fn file_systems_that_hide_changes_are_found() {
    let mut sandbox = project::new();
    sandbox.shell("mkdir ../empty ../mounted \"$RECUT_DIR\"");
    sandbox.isolate(
        "mount -t overlay overlay -o lowerdir=.:../empty ../mounted
         mount -t devpts unknown \"$RECUT_DIR\"",
    );
    sandbox.enter("../mounted");
    let diagnosis = Diagnosis::of(&sandbox);
    assert_mentions(diagnosis.warning("mounted is on overlay"), &["recut wait"]);
    assert_mentions(diagnosis.warning("cache is on devpts"), &["RECUT_DIR"]);
}

#[test]
fn a_read_only_cache_is_found_with_its_effects() {
    let mut sandbox = project::cached();
    sandbox.isolate("mount --bind -o ro \"$RECUT_DIR\" \"$RECUT_DIR\"");
    project::set_value(&sandbox, 2);
    sandbox.ask(&COMPILE);
    let diagnosis = Diagnosis::of(&sandbox);
    assert_mentions(diagnosis.problem("Read-only"), &["RECUT_DIR"]);
    diagnosis.problem("1 request could not store");
    diagnosis.warning("may not outlast a reboot");
}

#[test]
fn a_cache_without_permission_to_write_is_found() {
    let mut sandbox = Sandbox::new();
    sandbox.shell("mkdir -m 500 \"$RECUT_DIR\"");
    sandbox.isolate("true");
    // Root could write there all the same.
    let mut recut = sandbox.command("setpriv");
    recut.args(["--bounding-set=-all", "--inh-caps=-all"]);
    recut.arg(binaries().join("recut"));
    let diagnosis = Diagnosis::by(recut);
    assert_mentions(diagnosis.problem("Permission denied"), &["chmod"]);
}

#[test]
fn a_daemon_without_an_index_is_found_and_the_remedy_shows_why() {
    let sandbox = Sandbox::new();
    for folder in [&sandbox.cache(), sandbox.runtime().path()] {
        sandbox.write(folder.join("index-v1"), "");
    }
    sandbox.ask(&["start"]);
    let diagnosis = Diagnosis::of(&sandbox);
    let search = diagnosis.problem("no index").split('`').nth(1).unwrap();
    assert_mentions(&sandbox.shell(search), &["File exists"]);
}

#[test]
fn the_lack_of_a_runtime_folder_is_found() {
    let mut sandbox = Sandbox::new();
    sandbox.isolate(
        "for folder in /tmp/recut-$(id -u) /var/tmp /dev/shm; do mount -t tmpfs -o ro none $folder; done",
    );
    assert_mentions(Diagnosis::of(&sandbox).problem("runtime folder"), &["/tmp"]);
}

#[test]
fn a_file_in_the_way_of_the_cache_is_found() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.cache(), "");
    Diagnosis::of(&sandbox).problem("is a file");
}

#[test]
fn a_small_disk_is_a_warning_and_a_full_one_a_problem() {
    let mut sandbox = Sandbox::new();
    sandbox.isolate("mkdir -p \"$RECUT_DIR\"; mount -t tmpfs -o size=70m cache \"$RECUT_DIR\"");
    assert_mentions(Diagnosis::of(&sandbox).warning("may grow"), &["35Mi"]);
    sandbox.set("RECUT_MAX_SIZE", "35Mi");
    assert_mentions(&Diagnosis::of(&sandbox).text, &["enough for its limit"]);
    sandbox.set("RECUT_MAX_SIZE", "0");
    Diagnosis::of(&sandbox).warning("no limit");
    sandbox.shell("fallocate -l 69M \"$RECUT_DIR/filler\"");
    Diagnosis::of(&sandbox).problem("1.0 MiB free");
}

#[test]
fn a_wrong_hit_is_found_until_the_counters_are_zeroed() {
    let mut sandbox = project::new();
    gate::wrap_assembler(&mut sandbox, "set -- \"$@\" hidden.s");
    sandbox.set("RECUT_VERIFY", "1");
    for value in [1, 2] {
        sandbox.write(
            "hidden.s",
            format!(".globl hidden\nhidden: .long {value}\n"),
        );
        sandbox.ask(&COMPILE);
    }
    Diagnosis::of(&sandbox).problem("`verify` or an audit found wrong");
    sandbox.ask(&["stats", "--zero"]);
    assert_healthy(&sandbox);
}

#[test]
fn the_remedy_replaces_a_frozen_daemon() {
    let sandbox = project::cached();
    let frozen = (sandbox.daemon_id(), sandbox.freeze_daemon());
    sandbox.ask(&COMPILE);
    let diagnosis = Diagnosis::of(&sandbox);
    let remedy = diagnosis.problem("does not answer");
    assert_mentions(remedy, &[&format!("kill -KILL {} ", frozen.0)]);
    // Its process id may soon be another's.
    std::mem::forget(frozen);
    sandbox.shell(remedy);
    Diagnosis::of(&sandbox).problem("1 request found no daemon");
}

#[test]
fn a_missing_or_foreign_daemon_program_is_found() {
    let mut sandbox = Sandbox::new();
    sandbox.write("recut", "");
    let program = binaries().join("recut");
    sandbox.isolate(&format!("mount --bind '{}' recut", program.display()));
    let diagnose = || Diagnosis::by(sandbox.command(sandbox.path("recut")));
    diagnose().problem("cannot be run");
    sandbox.script("recutd", "echo recutd 0.0.1");
    diagnose().problem("another version");
    sandbox.script("recutd", "echo no librocksdb >&2; exit 127");
    diagnose().problem("no librocksdb");
}

#[test]
fn settings_that_are_wrong_or_in_the_way_are_traced_to_their_origin() {
    let mut sandbox = Sandbox::new();
    sandbox.write(sandbox.config(), "watch = false\n");
    sandbox.set("RECUT_DISABLE", "1");
    let diagnosis = Diagnosis::of(&sandbox);
    assert_eq!(diagnosis.warning("`disable`"), "unset RECUT_DISABLE");
    assert_mentions(diagnosis.warning("`watch`"), &["config.toml"]);
    for (file, fault) in [
        ("mode = 'quick'", "quick"),
        ("mdoe = 'code'", "mdoe"),
        ("mode = code", "line 1"),
    ] {
        sandbox.write(sandbox.config(), file);
        assert_mentions(Diagnosis::of(&sandbox).problem(fault), &["config.toml"]);
    }
}
