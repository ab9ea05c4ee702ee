//! Hosts that share a folder. Each reaches it through a FUSE mount of its own, which sends no
//! events and may keep attributes, as NFS does.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Child;

use recut_tests::{Rung, Sandbox, binaries, process};

use crate::cache_folder::write_bulky_unit;
use crate::gate::Gate;
use crate::project::{self, COMPILE};

struct Host {
    sandbox: Sandbox,
    mount_server: i32,
}

impl Host {
    fn new(home: &Sandbox, name: &str) -> Self {
        Self::mounting(home, name, &home.cache(), 0)
    }

    fn mounting(home: &Sandbox, name: &str, folder: &Path, attribute_seconds: u32) -> Self {
        let id = home.root().join(name);
        let setup = format!(
            "cd /; folder='{}'; mkdir -p \"$folder\"
             bindfs -f --no-allow-other -o attr_timeout={attribute_seconds},entry_timeout={attribute_seconds} \
                 \"$folder\" \"$folder\" >/dev/null 2>&1 &
             until mountpoint -q \"$folder\"; do kill -0 $!; done
             echo $! >'{}'",
            folder.display(),
            id.display()
        );
        Self {
            sandbox: home.host(name, &setup),
            mount_server: fs::read_to_string(id).unwrap().trim().parse().unwrap(),
        }
    }
}

impl Deref for Host {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = process::try_start(self.recut().arg("stop")).map(Child::wait_with_output);
        process::signal(self.mount_server, libc::SIGKILL);
    }
}

/// Leaves no outputs for another host's comparison to find.
#[track_caller]
fn build(host: &Sandbox) -> Rung {
    let rung = host.compile(&COMPILE);
    host.shell("rm unit.o unit.d");
    rung
}

fn add_comment(sandbox: &Sandbox) {
    sandbox.shell("echo '/* More. */' >>include/value.h");
}

#[test]
fn hosts_reuse_each_others_results() {
    let home = project::new();
    let [login, mut node] = ["login", "node"].map(|name| Host::new(&home, name));
    assert_eq!(build(&login), Rung::Compiled);
    assert_eq!(build(&node), Rung::Direct);
    let [first, second] = [&login, &node].map(|host| host.daemon().unwrap());
    assert_ne!(first.id, second.id);
    assert_ne!(first.index, second.index);
    assert!(!first.index.starts_with(home.cache()));

    add_comment(&home);
    assert_eq!(build(&node), Rung::Slice);
    assert_eq!(build(&login), Rung::Direct);
    add_comment(&home);
    assert_eq!(build(&login), Rung::Slice);
    node.set("RECUT_MODE", "exact");
    assert_eq!(build(&node), Rung::Compiled);
}

#[test]
fn a_daemon_killed_during_a_compile_costs_only_that_result() {
    let mut home = project::new();
    let gate = Gate::install(&mut home);
    let [login, node] = ["login", "node"].map(|name| Host::new(&home, name));
    assert_eq!(build(&node), Rung::Compiled);
    project::set_value(&home, 2);
    let held = gate.hold(&node);
    node.kill_daemon();
    // No host waits for another's work.
    login.ask(&["gcc", "-MD", "-c", "unit.c", "-o", "other.o"]);
    gate.finish(&node, held);
    assert_eq!(build(&node), Rung::Direct);
    project::set_value(&home, 1);
    assert_eq!(build(&login), Rung::Direct);
}

#[test]
fn hosts_build_at_once_while_daemons_are_killed() {
    const UNITS: u64 = 12;
    let home = Sandbox::new();
    let units: Vec<_> = (0..UNITS).map(|it| write_bulky_unit(&home, it)).collect();
    let names = ["login", "node1", "node2"];
    let hosts = names.map(|name| Host::new(&home, name));
    // The last two go through the units in one order, and race for each entry.
    let builds = [(0, "-r"), (1, ""), (2, "")].map(|(at, order)| {
        hosts[at].ask(&["start"]);
        let line = format!(
            "mkdir {0}; ls {order} *.c | xargs -P2 -I% \"$0\" gcc -c % -o {0}/%.o",
            names[at]
        );
        let mut shell = hosts[at].command("sh");
        process::start(shell.args(["-ec", &line]).arg(binaries().join("recut")))
    });
    for objects in [1, 4, 7] {
        let made = || fs::read_dir(home.path("node1")).map_or(0, Iterator::count);
        process::wait_until("the build goes on", || made() >= objects);
        hosts[1].ask(&["start"]);
        hosts[1].kill_daemon();
    }
    for build in builds {
        let output = process::finish(build);
        assert_eq!(process::text(&output.stderr), "");
        assert!(output.status.success());
    }
    let late = Host::new(&home, "node3");
    for unit in &units {
        assert_eq!(
            late.compile(&["gcc", "-c", unit, "-o", "plain.o"]),
            Rung::Direct
        );
        for name in names {
            assert_eq!(home.read(format!("{name}/{unit}.o")), home.read("plain.o"));
        }
    }
}

#[test]
fn eviction_spares_what_another_host_uses() {
    let mut home = Sandbox::new();
    home.set("RECUT_MAX_SIZE", "300000");
    let units: Vec<_> = (0..16).map(|it| write_bulky_unit(&home, it)).collect();
    let [login, node] = ["login", "node"].map(|name| Host::new(&home, name));
    for unit in &units {
        node.ask(&["gcc", "-c", unit]);
        node.ask(&["wait"]);
        login.ask(&["gcc", "-c", &units[0]]);
    }
    assert_eq!(login.stats().count(Rung::Direct), 16);
    assert_eq!(login.compile(&["gcc", "-c", &units[1]]), Rung::Compiled);
}

#[test]
fn another_hosts_edit_shows_through_kept_attributes() {
    let home = project::new();
    let node = Host::mounting(&home, "node", &home.path("include"), 3600);
    process::wait_until("the header has settled", || build(&node) == Rung::Direct);
    // The plain compiler's read has made the kernel drop them.
    node.shell("stat include/value.h");
    project::set_value(&home, 2);
    // On this mount it is bypassed within two seconds of the edit, and compiled after that.
    assert_ne!(build(&node), Rung::Direct);
}

#[test]
fn a_copy_on_another_machine_keeps_its_hits() {
    let mut home = project::cached();
    home.shell(
        "rm unit.o unit.d
         cp -r \"$RECUT_DIR\" ../copy; recut stop; rm -r \"$RECUT_DIR\"
         cp -r . ../sources; rm -r *; cp -r ../sources/. .; cp -r ../sources elsewhere
         find . ../copy -exec touch -d 2001-01-01 {} +",
    );
    let mut machine = home.host("machine", "");
    machine.set("RECUT_DIR", home.root().join("copy"));
    assert_eq!(build(&machine), Rung::Direct);
    add_comment(&home);
    assert_eq!(build(&machine), Rung::Slice);
    for sandbox in [&mut home, &mut machine] {
        sandbox.enter("elsewhere");
    }
    assert_eq!(build(&machine), Rung::Direct);
}
