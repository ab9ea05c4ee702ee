//! More launchers at once than any machine has processors.

use std::fs::{self, File};
use std::process::Child;

use recut_tests::{Rung, Sandbox, binaries, process};

use crate::gate::wrap_assembler;

const LAUNCHERS: usize = 256;
const UNITS: usize = 16;

/// Starts a launcher for each number, under the usual limit on descriptors, but as a hard one.
fn start_all(sandbox: &Sandbox, launcher: &str) -> Child {
    let script = format!(
        "ulimit -n 1024
         for n in $(seq {LAUNCHERS}); do
             {{ {launcher} \"$0\" gcc -c $((n % {UNITS})).c -o $n-unit.o || echo $n failed; }} &
         done
         wait"
    );
    let mut shell = sandbox.command("sh");
    process::start(shell.args(["-c", &script]).arg(binaries().join("recut")))
}

fn finish_all(sandbox: &Sandbox, shell: Child) {
    let output = process::finish(shell);
    assert_eq!(process::text(&[output.stdout, output.stderr].concat()), "");
    for n in 1..=LAUNCHERS {
        let (object, plain) = (format!("{n}-unit.o"), format!("{}.o", n % UNITS));
        assert!(sandbox.read(&object) == sandbox.read(plain), "{object}");
        fs::remove_file(sandbox.path(object)).unwrap();
    }
}

/// Those that the daemon has accepted.
fn connections(sandbox: &Sandbox) -> usize {
    const CONNECTED: &str = "03";
    let socket = sandbox.runtime().socket().display().to_string();
    let table = process::text(&fs::read("/proc/net/unix").unwrap());
    let is_accepted = |line: &&str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        fields[5] == CONNECTED && fields[6] != "0" && fields.get(7) == Some(&socket.as_str())
    };
    table.lines().filter(is_accepted).count()
}

#[test]
fn the_daemon_holds_256_launchers_at_once() {
    let mut sandbox = Sandbox::new();
    let lock = sandbox.root().join("gate");
    let gate = File::create(&lock).unwrap();
    let pass_gate = format!("flock -s {}", lock.display());
    wrap_assembler(&mut sandbox, &format!("{pass_gate} true"));
    for unit in 0..=UNITS {
        sandbox.write(format!("{unit}.c"), format!("int value = {unit};\n"));
    }
    sandbox.shell("gcc -c *.c");
    let other = format!("ulimit -n 1024; recut gcc -c {UNITS}.c -o other.o; cmp other.o {UNITS}.o");
    sandbox.shell(&other);

    // No compile ends before all have asked: some run, and the others wait for those.
    gate.lock().unwrap();
    let shell = start_all(&sandbox, "");
    process::wait_until("all are connected", || connections(&sandbox) >= LAUNCHERS);
    sandbox.shell(&other);
    gate.unlock().unwrap();
    finish_all(&sandbox, shell);
    let stats = sandbox.stats();
    let counts = (stats.requests(), stats.count(Rung::Bypassed));
    assert_eq!(counts, (LAUNCHERS as u64 + 2, 0), "{}", stats.0);

    let let_loose_together = || {
        gate.lock().unwrap();
        let shell = start_all(&sandbox, &format!("true >$n.ready; {pass_gate}"));
        for n in 1..=LAUNCHERS {
            let ready = sandbox.path(format!("{n}.ready"));
            process::wait_until("all are ready", || fs::remove_file(&ready).is_ok());
        }
        gate.unlock().unwrap();
        finish_all(&sandbox, shell);
    };
    sandbox.ask(&["stats", "--zero"]);
    let_loose_together();
    let stats = sandbox.stats();
    assert_eq!(stats.count(Rung::Direct), LAUNCHERS as u64, "{}", stats.0);

    // On a busy machine, some may lose patience with a daemon that has yet to start.
    sandbox.ask(&["stop"]);
    let_loose_together();
    assert_eq!(sandbox.stats().requests(), 2 * LAUNCHERS as u64);
}
