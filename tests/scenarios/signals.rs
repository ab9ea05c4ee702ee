//! Signals reach the compiler, and its death reaches the caller.

use std::os::unix::process::ExitStatusExt;

use recut_tests::{Rung, process};

use crate::gate::{self, Gate};
use crate::project::{self, COMPILE};

#[test]
fn a_fatal_signal_stays_a_signal() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let mut sandbox = project::new();
        gate::wrap_assembler(&mut sandbox, &format!("kill -{signal} $PPID; exit"));
        let (rung, outcome) = sandbox.compile_with(&COMPILE, process::run);
        assert_eq!(outcome.output.status.signal(), Some(signal));
        assert_eq!(rung, Rung::Compiled);
    }
}

#[test]
fn ctrl_c_ends_the_compiler_but_not_the_daemon() {
    let mut sandbox = project::new();
    let gate = Gate::install(&mut sandbox);
    let held = gate.hold(&sandbox);
    let daemon = sandbox.daemon_id();
    process::signal(-(held.launcher.id() as i32), libc::SIGINT);
    let status = process::finish(held.launcher).status;
    assert_eq!(status.signal(), Some(libc::SIGINT));
    process::wait_for_exit(held.driver);
    process::wait_for_exit(held.assembler);

    assert_eq!(sandbox.daemon_id(), daemon);
    project::warm(&sandbox);
}

#[test]
fn a_signal_for_the_launcher_alone_ends_the_compiler() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let mut sandbox = project::new();
        let gate = Gate::install(&mut sandbox);
        let held = gate.hold(&sandbox);
        process::signal(held.launcher.id() as i32, signal);
        process::wait_for_exit(held.driver);
        process::wait_for_exit(held.launcher.id() as i32);
        // The plain driver leaves its assembler behind too.
        process::signal(-(held.launcher.id() as i32), libc::SIGKILL);
        assert_eq!(process::finish(held.launcher).status.signal(), Some(signal));
    }
}
