//! Changes that are easy to miss.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::ptr;

use recut_tests::{Rung, Sandbox, process};

use crate::gate::Gate;
use crate::project::{self, COMPILE};

#[test]
fn the_setting_decides_whether_inputs_are_watched() {
    let watching: Vec<_> = project::cached_both_ways()
        .map(|sandbox| sandbox.daemon().unwrap().watched_paths > 0)
        .collect();
    assert_eq!(watching, [true, false]);
}

#[test]
fn an_edit_just_before_a_request_is_seen() {
    for sandbox in project::cached_both_ways() {
        let objects = [1, 2].map(|value| {
            project::set_value(&sandbox, value);
            sandbox.compile(&COMPILE);
            sandbox.read("unit.o")
        });
        // Hits are quick enough for two writes of one size to fall into one tick of the clock.
        for round in 0..100 {
            project::set_value(&sandbox, round % 2 + 1);
            sandbox.ask(&COMPILE);
            let expected = &objects[round as usize % 2];
            assert!(
                sandbox.read("unit.o") == *expected,
                "stale in round {round}"
            );
        }
    }
}

/// Queues events for the header's folder, then edits the header.
fn edit_behind_events(sandbox: &Sandbox, events: usize) {
    let names = ["include/ping", "include/pong"].map(|name| sandbox.path(name));
    sandbox.write(&names[0], "");
    let _frozen = sandbox.freeze_daemon();
    for turn in 0..events / 2 {
        fs::rename(&names[turn % 2], &names[1 - turn % 2]).unwrap();
    }
    project::set_value(sandbox, 2);
}

fn queue_length() -> usize {
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    limit.trim().parse().unwrap()
}

#[test]
fn the_queue_is_drained_before_an_answer() {
    let sandbox = project::cached();
    edit_behind_events(&sandbox, queue_length() * 3 / 4);
    sandbox.compile_uncounted(&COMPILE);
    assert_eq!(sandbox.stats().count(Rung::Compiled), 2);
}

#[test]
fn an_edit_lost_to_queue_overflow_is_seen() {
    let sandbox = project::cached();
    edit_behind_events(&sandbox, queue_length() + 1000);
    project::warm(&sandbox);
    project::set_value(&sandbox, 3);
    project::warm(&sandbox);
}

#[test]
fn edits_are_seen_when_watches_run_out() {
    // These limits belong to the private user namespace.
    for limit in [
        "0 >max_inotify_instances",
        "0 >max_inotify_watches",
        "5 >max_inotify_watches",
    ] {
        let mut sandbox = project::new();
        sandbox.isolate(&format!("cd /proc/sys/user; echo {limit}"));
        project::warm(&sandbox);
        project::set_value(&sandbox, 2);
        project::warm(&sandbox);
    }
}

#[test]
fn half_of_the_watches_are_left_to_other_programs() {
    let mut sandbox = project::new();
    sandbox.shell(
        "for n in $(seq 200); do echo >include/$n.h; echo \"#include \\\"include/$n.h\\\"\" >>unit.c; done",
    );
    sandbox.isolate("echo 100 >/proc/sys/user/max_inotify_watches");
    project::warm(&sandbox);
    let folder = format!("/proc/{}/fdinfo", sandbox.daemon().unwrap().id);
    let used = sandbox.shell(&format!(
        "cat {folder}/* 2>&- | grep ^inotify | sort -u | wc -l"
    ));
    assert!((25..=51).contains(&used.trim().parse().unwrap()), "{used}");
}

/// As on a network mount, the write happens where no watch on the visible path hears of it.
#[test]
fn an_edit_beneath_an_overlay_mount_is_seen() {
    let mut sandbox = project::new();
    sandbox.shell("mv include ../lower; mkdir include ../empty");
    sandbox.isolate("mount -t overlay overlay -o lowerdir=../lower:../empty include");
    project::warm(&sandbox);
    sandbox.write("../lower/value.h", "#define VALUE 22\n");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Compiled);
}

/// The project's header, mapped by a writer that has closed its descriptor.
struct Mapping {
    start: *mut u8,
    length: usize,
}

impl Mapping {
    fn new(sandbox: &Sandbox) -> Self {
        let length = sandbox.read("include/value.h").len();
        let mut options = File::options();
        let file = options.read(true).write(true);
        let file = file.open(sandbox.path("include/value.h")).unwrap();
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the kernel chooses the address.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, fd, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        Self {
            start: start.cast(),
            length,
        }
    }

    fn set_value(&self, digit: u8) {
        // SAFETY: the write is inside the mapping, which nothing else in this process uses.
        unsafe { self.start.add(self.length - 2).write_volatile(b'0' + digit) };
    }

    fn close(self, sandbox: &Sandbox) {
        // SAFETY: this is the whole mapping, and it is not used again.
        unsafe { libc::munmap(self.start.cast(), self.length) };
        // A child that another test has forked may hold the file open until it has called exec.
        wait_for_last_writer(sandbox, "include/value.h");
    }
}

#[test]
fn a_write_through_mmap_is_seen() {
    for sandbox in project::cached_both_ways() {
        let mapping = Mapping::new(&sandbox);
        mapping.set_value(2);
        mapping.close(&sandbox);
        assert_eq!(sandbox.compile(&COMPILE), Rung::Compiled);
    }
}

#[test]
fn a_header_is_not_trusted_while_it_is_mapped() {
    let unseen = ["1", "0"].map(|watch| {
        let mut sandbox = project::new();
        sandbox.set("RECUT_WATCH", watch);
        sandbox
    });
    for sandbox in project::cached_both_ways().chain(unseen) {
        let mapping = Mapping::new(&sandbox);
        // Only the first write moves the timestamps.
        for value in [2, 3] {
            mapping.set_value(value);
            assert_eq!(sandbox.compile(&COMPILE), Rung::Bypassed);
        }
        mapping.set_value(4);
        mapping.close(&sandbox);
        project::warm(&sandbox);
    }
}

#[test]
fn a_mapping_is_seen_after_many_readers() {
    let sandbox = project::cached();
    sandbox.shell("for i in 1 2 3 4 5; do cat include/value.h >/dev/null; sleep 0.01; done");
    let mapping = Mapping::new(&sandbox);
    mapping.set_value(2);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Bypassed);
    mapping.close(&sandbox);
}

fn wait_for_last_writer(sandbox: &Sandbox, path: &str) {
    process::wait_until("the last writer closes the file", || {
        let file = File::open(sandbox.path(path)).unwrap();
        // SAFETY: takes no pointers. A read lease is refused while anyone has the file open to write.
        unsafe {
            libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
                && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_UNLCK) == 0
        }
    });
}

/// Makes a change after the compiler has read its inputs, with the watcher and without.
fn change_during_a_compile(change: impl Fn(&Sandbox)) {
    for watch in ["1", "0"] {
        let mut sandbox = project::new();
        sandbox.set("RECUT_WATCH", watch);
        sandbox.set("CPATH", "fallback");
        sandbox.shell("mkdir fallback; mv include fallback");
        let gate = Gate::install(&mut sandbox);
        let held = gate.hold(&sandbox);
        change(&sandbox);
        gate.finish(&sandbox, held);
        project::warm(&sandbox);
    }
}

#[test]
fn an_input_edited_during_the_compile_is_not_stored() {
    change_during_a_compile(|sandbox| {
        let header = "fallback/include/value.h";
        sandbox.shell(&format!(
            "touch -r {header} ../stamp; echo '#define VALUE 2' >{header}; touch -r ../stamp {header}"
        ));
    });
}

#[test]
fn a_header_shadowed_during_the_compile_is_not_stored() {
    change_during_a_compile(|sandbox| project::set_value(sandbox, 2));
}

#[test]
fn an_older_folder_swapped_in_during_the_compile_is_not_stored() {
    for watch in ["1", "0"] {
        let mut sandbox = project::new();
        sandbox.set("RECUT_WATCH", watch);
        // No timestamp of this header is later than the start of the compile.
        sandbox.write("other/value.h", "#define VALUE 2\n");
        let gate = Gate::install(&mut sandbox);
        let held = gate.hold(&sandbox);
        sandbox.shell("mv include old; mv other include");
        gate.finish(&sandbox, held);
        project::warm(&sandbox);
    }
}
