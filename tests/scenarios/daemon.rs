//! The daemon's life, and builds that go on without it.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Stdio;
use std::thread;

use recut_protocol::VERSION;
use recut_tests::{Rung, Sandbox, binaries, process};

use crate::gate::Gate;
use crate::project::{self, COMPILE};

#[test]
fn the_first_compile_starts_the_daemon() {
    let sandbox = project::new();
    assert!(sandbox.daemon().is_none());
    sandbox.compile_uncounted(&COMPILE);
    assert!(sandbox.daemon().is_some());
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn racing_launchers_share_one_daemon() {
    let sandbox = project::new();
    let mut racers: Vec<_> = (0..12)
        .map(|number| {
            let race = format!("read -r _; exec \"$0\" gcc -c unit.c -o {number}.o");
            let mut shell = sandbox.command("sh");
            shell.args(["-c", &race]).arg(binaries().join("recut"));
            process::start(shell.stdin(Stdio::piped()))
        })
        .collect();
    for racer in &mut racers {
        drop(racer.stdin.take());
    }
    sandbox.shell("gcc -c unit.c");
    for (number, racer) in racers.into_iter().enumerate() {
        let output = process::finish(racer);
        assert!(output.status.success() && output.stderr.is_empty());
        assert!(sandbox.read(format!("{number}.o")) == sandbox.read("unit.o"));
    }
    // A second daemon would have kept some of the counts.
    let stats = sandbox.stats();
    assert_eq!((stats.requests(), stats.count(Rung::Bypassed)), (12, 0));
}

#[test]
fn a_killed_daemon_is_replaced_and_loses_nothing() {
    let sandbox = project::cached();
    sandbox.kill_daemon();
    sandbox.compile_uncounted(&COMPILE);
    assert!(sandbox.daemon().is_some());
    sandbox.kill_daemon();
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn a_compile_outlives_its_daemon() {
    let mut sandbox = project::new();
    let gate = Gate::install(&mut sandbox);
    let held = gate.hold(&sandbox);
    sandbox.kill_daemon();
    gate.finish(&sandbox, held);
    project::warm(&sandbox);
}

#[test]
fn a_launcher_without_recutd_still_compiles() {
    let sandbox = project::new();
    sandbox.shell("cp \"$(command -v recut)\" ../recut");
    process::succeed(sandbox.command(sandbox.root().join("recut")).args(COMPILE));
    sandbox.shell("gcc -c unit.c -o plain.o; cmp plain.o unit.o");
}

#[test]
fn an_answer_in_another_version_is_not_believed() {
    let sandbox = project::new();
    let socket = sandbox.runtime().socket();
    let listener = UnixListener::bind(&socket).unwrap();
    let other_version = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        fs::remove_file(socket).unwrap();
        let frame = [8, VERSION + 1, 0].map(u32::to_le_bytes).concat();
        let _ = stream.write_all(&frame);
        stream
    });
    sandbox.compile_uncounted(&COMPILE);
    process::wait_until("the launcher connects", || other_version.is_finished());
}

#[test]
fn another_container_gets_its_own_daemon() {
    let host = project::cached();
    host.write("../other/value.h", "#define VALUE 2\n");
    let mut container = Sandbox::new();
    container.enter(host.work());
    container.isolate("mount --bind ../other include");
    container.set("RECUT_DIR", host.cache());
    container.ask(&COMPILE);
    container.shell("gcc -c unit.c -o plain.o; cmp plain.o unit.o; rm plain.o");
    assert_eq!(host.stats().requests(), 2);
    assert_eq!(host.compile(&COMPILE), Rung::Direct);
}

#[test]
fn another_user_gets_a_daemon_in_a_private_folder() {
    let sandbox = project::cached();
    let user = 3_000_000 + std::process::id();
    // Anyone could have made this folder, and could answer from it.
    let open_folder = Path::new("/tmp").join(format!("recut-{user}"));
    fs::create_dir(&open_folder).unwrap();
    fs::set_permissions(&open_folder, Permissions::from_mode(0o777)).unwrap();

    let calls = format!(
        "recut {}; recut stats --json; recut stop >&2",
        COMPILE.join(" ")
    );
    let stats = sandbox.shell(&format!("unshare --map-user={user} sh -ec '{calls}'"));
    let _ = fs::remove_dir_all(format!("/var/tmp/recut-{user}"));
    fs::remove_dir(open_folder).expect("a folder open to all was used");

    let stats = recut_tests::Stats(serde_json::from_str(&stats).unwrap());
    assert_eq!((stats.requests(), stats.count(Rung::Direct)), (1, 1));
    assert_eq!(sandbox.stats().requests(), 2);
}

#[test]
fn folders_may_be_too_long_for_a_socket() {
    let mut sandbox = project::new();
    let long = sandbox.root().join("long".repeat(50));
    fs::create_dir(&long).unwrap();
    for name in ["RECUT_DIR", "TMPDIR", "XDG_RUNTIME_DIR", "HOME"] {
        sandbox.set(name, &long);
    }
    project::warm(&sandbox);
}

#[test]
fn an_idle_daemon_exits() {
    let mut sandbox = project::cached();
    let daemon = sandbox.daemon_id();
    sandbox.set("RECUT_IDLE_TIMEOUT", "100ms");
    sandbox.ask(&COMPILE);
    process::wait_for_exit(daemon);
    sandbox.unset("RECUT_IDLE_TIMEOUT");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn a_daemon_is_not_idle_during_a_compile() {
    let mut sandbox = project::new();
    sandbox.set("RECUT_IDLE_TIMEOUT", "500ms");
    let gate = Gate::install(&mut sandbox);
    let held = gate.hold(&sandbox);
    let daemon = sandbox.daemon_id();

    // A daemon that is given longer serves as the clock.
    let mut clock = project::new();
    clock.ask(&["start"]);
    let clock_id = clock.daemon_id();
    clock.set("RECUT_IDLE_TIMEOUT", "1500ms");
    clock.ask(&COMPILE);
    process::wait_for_exit(clock_id);

    assert_eq!(sandbox.daemon_id(), daemon);
    gate.finish(&sandbox, held);
    sandbox.unset("RECUT_IDLE_TIMEOUT");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn the_log_is_bounded() {
    const HUGE: u64 = 1 << 30;
    let sandbox = project::new();
    let log = sandbox.runtime().log();
    fs::File::create(&log).unwrap().set_len(HUGE).unwrap();
    project::warm(&sandbox);
    sandbox.ask(&["stop"]);
    let length = log.metadata().unwrap().len();
    assert!((1..HUGE).contains(&length), "the log has {length} bytes");
}
