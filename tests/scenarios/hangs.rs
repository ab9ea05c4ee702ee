//! Nothing makes a build wait for ever. The harness fails a command that does not end.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;

use recut_tests::{Rung, TOOLCHAINS, process};

use crate::gate::Gate;
use crate::project::{self, COMPILE};

#[test]
fn the_daemon_inherits_no_pipe() {
    let sandbox = project::new();
    let (mut reader, writer) = io::pipe().unwrap();
    let descriptor = writer.as_raw_fd();
    let mut launcher = sandbox.recut();
    // SAFETY: fcntl is a system call, and the descriptor is open until after the spawn.
    unsafe {
        launcher.pre_exec(move || {
            libc::fcntl(descriptor, libc::F_SETFD, 0);
            Ok(())
        })
    };
    process::succeed(launcher.args(COMPILE));
    drop(writer);
    let end = process::within(process::PATIENCE, move || reader.read(&mut [0]).unwrap());
    assert_eq!(end, Some(0), "the pipe is still open");
    assert!(sandbox.daemon().is_some());
}

#[test]
fn a_parallel_make_ends_and_the_daemon_keeps_nothing_of_it() {
    let sandbox = project::new();
    let rules = "all: a.o b.o c.o\n%.o: unit.c\n\t+recut gcc -c $< -o $@\n";
    sandbox.write("Makefile", rules);
    sandbox.shell("make -r -j2 2>&1 | cat; test -s a.o -a -s b.o -a -s c.o");
    assert_eq!(sandbox.stats().requests(), 3);
    // It would keep the build's file system from being unmounted.
    let folder = fs::read_link(format!("/proc/{}/cwd", sandbox.daemon_id())).unwrap();
    assert!(!folder.starts_with(sandbox.work()));
}

#[test]
fn a_frozen_daemon_blocks_no_compile() {
    let sandbox = project::cached();
    let frozen = sandbox.freeze_daemon();
    sandbox.compile_uncounted(&COMPILE);
    project::set_value(&sandbox, 2);
    sandbox.compile_uncounted(&COMPILE);
    drop(frozen);
    sandbox.ask(&["wait"]);
    sandbox.compile_uncounted(&COMPILE);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn a_daemon_frozen_in_mid_compile_does_not_hold_the_result() {
    let mut sandbox = project::new();
    let gate = Gate::install(&mut sandbox);
    let held = gate.hold(&sandbox);
    let _frozen = sandbox.freeze_daemon();
    gate.finish(&sandbox, held);
}

#[test]
fn a_stuck_compile_blocks_no_other() {
    let mut sandbox = project::new();
    let gate = Gate::install(&mut sandbox);
    let held = gate.hold(&sandbox);
    sandbox.write("other.c", "int other = 1;\n");
    sandbox.compile_uncounted(&["gcc", "-c", "other.c"]);
    gate.finish(&sandbox, held);
}

#[test]
fn a_held_lock_blocks_no_compile() {
    let sandbox = project::new();
    let runtime = sandbox.runtime();
    for path in [runtime.start_lock(), runtime.daemon_lock(), runtime.spill()] {
        let lock = File::create(path).unwrap();
        lock.lock().unwrap();
        sandbox.compile_uncounted(&["gcc", "-E", "unit.c"]);
        sandbox.compile_uncounted(&COMPILE);
        lock.unlock().unwrap();
        sandbox.ask(&["stop"]);
    }
}

/// Only the compiler may read the pipe: a second reader would take its text or wait for more.
#[test]
fn an_include_may_be_a_fifo() {
    for toolchain in TOOLCHAINS {
        let sandbox = project::new();
        let call = [toolchain.cc, "-c", "unit.c"];
        assert_eq!(sandbox.compile(&call), Rung::Compiled);
        sandbox.shell("rm include/value.h; mkfifo include/value.h");
        for value in [2, 3] {
            let (_, outcome) = sandbox.compile_with(&call, |command| {
                let feed = format!("echo '#define VALUE {value}' >include/value.h");
                let writer = process::start(sandbox.command("sh").args(["-c", &feed]));
                let output = process::run(command);
                process::finish(writer);
                output
            });
            assert!(outcome.output.status.success());
        }
    }
}
