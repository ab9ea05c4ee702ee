//! What installed programs meet: a service manager, and an old kernel.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Command;

use recut_tests::{Rung, binaries, process};

use crate::project::{self, COMPILE};

#[test]
fn a_service_waits_for_its_turn_and_outlasts_the_idle_timeout() {
    let mut sandbox = project::cached();
    let first = sandbox.daemon_id();
    let mut recutd = sandbox.command(binaries().join("recutd"));
    let mut service = process::start(recutd.arg("--service"));
    let mut messages = BufReader::new(service.stderr.take().unwrap()).lines();
    assert!(messages.next().unwrap().unwrap().contains("another daemon"));
    assert_eq!(sandbox.daemon_id(), first);

    sandbox.ask(&["stop"]);
    let id = service.id() as i32;
    let is_serving = || sandbox.daemon().is_some_and(|daemon| daemon.id == id);
    process::wait_until("the service takes over", is_serving);
    sandbox.set("RECUT_IDLE_TIMEOUT", "1ms");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);

    // Two other daemons idle out one after the other, so the service has had the time to.
    let mut other = project::new();
    other.set("RECUT_IDLE_TIMEOUT", "1ms");
    for _ in 0..2 {
        other.ask(&["start"]);
        (other.daemon().iter()).for_each(|daemon| process::wait_for_exit(daemon.id));
    }
    assert_eq!(sandbox.daemon_id(), id);
    sandbox.ask(&["stop"]);
    assert!(process::finish(service).status.success());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_system_calls_of_linux_3_10_are_enough() {
    let sandbox = project::new();
    let mut check = sandbox.command(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../scripts/check-install"
    ));
    deny_calls_after(libc::SYS_finit_module, &mut check);
    let report = process::succeed(check.arg(binaries()));
    assert!(report.contains("after a header edit"), "{report}");
}

/// Calls are numbered in the order in which they were added.
#[cfg(target_arch = "x86_64")]
fn deny_calls_after(last: libc::c_long, command: &mut Command) {
    use libc::{BPF_ABS, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jt| libc::sock_filter {
        code: code as u16,
        jt,
        jf: 0,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JGT, last as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ];
    let deny = move || {
        let program = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        // SAFETY: the program is as long as stated.
        let is_set = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) == 0
        };
        is_set.then_some(()).ok_or_else(io::Error::last_os_error)
    };
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(deny) };
}
