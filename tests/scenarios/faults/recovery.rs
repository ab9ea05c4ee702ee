//! Hits come back by themselves.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use recut_tests::{Rung, Sandbox, process};

use crate::gate::Gate;
use crate::project::{self, COMPILE};

const SMALL_DISKS: &str = r#"for disk in "$RECUT_DIR" /tmp/recut-$(id -u); do
    mkdir -p -m 700 "$disk"; mount -t tmpfs -o size=12m,mode=700 disk "$disk"; done"#;
const FILL_CACHE_DISK: &str = r#"! cat /dev/zero >"$RECUT_DIR/filler""#;
const FILL_RUNTIME_DISK: &str = "! cat /dev/zero >/tmp/recut-$(id -u)/filler";
const FREE_DISKS: &str = r#"rm -f "$RECUT_DIR/filler" /tmp/recut-$(id -u)/filler"#;

/// `unit.c` and `other.c`, with a header whose function neither uses.
fn two_units() -> Sandbox {
    let sandbox = project::new();
    sandbox.shell("cp unit.c other.c");
    edit_unused(&sandbox, 0);
    sandbox
}

fn edit_unused(sandbox: &Sandbox, number: usize) {
    let unused = format!("static inline int unused(void) {{ return {number}; }}");
    sandbox.write("include/value.h", format!("#define VALUE 1\n{unused}\n"));
}

fn log(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.runtime().log()).unwrap()
}

#[test]
fn slice_hits_resume_in_a_daemon_that_started_without_an_index() {
    let mut sandbox = two_units();
    sandbox.isolate(SMALL_DISKS);
    sandbox.shell(&format!("{FILL_CACHE_DISK}; {FILL_RUNTIME_DISK}"));
    sandbox.compile_uncounted(&COMPILE);
    let status = || sandbox.ask(&["status", "--json"]);
    assert!(status().contains(r#""index": null"#), "{}", status());
    sandbox.shell(FREE_DISKS);
    let mut edits = 1..;
    process::wait_until("a slice hit", || {
        edit_unused(&sandbox, edits.next().unwrap());
        sandbox.compile(&["gcc", "-c", "unit.c"]);
        sandbox.compile(&["gcc", "-c", "other.c"]) == Rung::Slice
    });
}

#[test]
fn a_deleted_index_is_made_again_by_the_same_daemon() {
    let sandbox = project::cached();
    let before = sandbox.daemon().unwrap();
    fs::remove_dir_all(sandbox.cache()).unwrap();
    process::wait_until("the index is back", || {
        sandbox.compile(&COMPILE);
        before.index.join("CURRENT").exists()
    });
    assert_eq!(sandbox.daemon_id(), before.id);
    let requests = sandbox.stats().requests();
    sandbox.ask(&["stop"]);
    assert_eq!(sandbox.stats().requests(), requests);
}

#[test]
fn a_full_disk_is_not_taken_for_a_damaged_index() {
    let mut sandbox = project::new();
    sandbox.isolate(SMALL_DISKS);
    project::warm(&sandbox);
    sandbox.shell(&format!("recut stop; {FILL_CACHE_DISK}"));
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    sandbox.shell(&format!("recut stop; {FREE_DISKS}"));
    assert_eq!(sandbox.stats().count(Rung::Compiled), 1);
}

/// The disk is full while the compiler prints, and has room again when it writes the object.
#[test]
fn a_full_disk_swallows_no_warning() {
    let mut sandbox = project::new();
    sandbox.set("RECUT_PREPARE", "1");
    sandbox.set("RECUT_PREPARE_ABOVE", "0");
    sandbox.isolate(SMALL_DISKS);
    let (root, tools) = (
        sandbox.root().display().to_string(),
        sandbox.root().join("tools"),
    );
    recut_tests::stand_in(
        &tools.join("as"),
        "as",
        &format!("{FREE_DISKS}; exec /usr/bin/as \"$@\""),
    );
    recut_tests::stand_in(
        &tools.join("gcc"),
        "gcc",
        &format!(
            r#"[ -e {root}/armed ] && case " $* " in
               *" -E "*) /usr/bin/gcc "$@"; touch {root}/preprocessed; exit;;
               *Whole*) until [ -e {root}/preprocessed ]; do :; done
                        mv {root}/armed {root}/fired; {FILL_RUNTIME_DISK} 2>/dev/null;;
               esac
               exec /usr/bin/gcc "$@""#
        ),
    );
    let path = format!(
        "{}:{}",
        tools.display(),
        sandbox.variable("PATH").unwrap().display()
    );
    sandbox.set("PATH", path);
    let compile = |body: &str| {
        let text = format!("#include \"include/value.h\"\nint get(void) {{ {body} }}\n");
        sandbox.write("unit.c", text);
        sandbox.compile_uncounted(&["gcc", "-Wall", "-c", "unit.c"]);
        sandbox.ask(&["wait"]);
    };
    compile("return 1;");
    compile("return 2;");
    sandbox.write("../armed", "");
    compile("int unused; return 3;");
    assert!(sandbox.root().join("fired").exists());
}

#[test]
fn a_launcher_with_few_descriptors_leaves_no_crippled_daemon() {
    let sandbox = project::new();
    sandbox
        .shell("gcc -c unit.c -o plain.o; ulimit -n 12; recut gcc -c unit.c; cmp plain.o unit.o");
    assert!(log(&sandbox).contains("too few descriptors"));
    project::warm(&sandbox);
}

#[test]
fn a_daemon_that_stays_frozen_is_replaced() {
    let sandbox = project::cached();
    let (old, frozen) = (sandbox.daemon_id(), sandbox.freeze_daemon());
    sandbox.compile_uncounted(&COMPILE);
    let mark = File::open(sandbox.runtime().unresponsive_mark()).unwrap();
    let minute_ago = SystemTime::now() - Duration::from_secs(60);
    mark.set_modified(minute_ago).unwrap();
    sandbox.compile_uncounted(&COMPILE);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    drop(frozen);
    process::wait_for_exit(old);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn a_launcher_that_is_stopped_while_starting_the_daemon_is_passed_over() {
    let sandbox = project::new();
    let lock = File::create(sandbox.runtime().start_lock()).unwrap();
    lock.lock().unwrap();
    project::warm(&sandbox);
}

#[test]
fn nobody_waits_for_a_stopped_launcher_to_check_unused_code() {
    let mut sandbox = two_units();
    let gate = Gate::install(&mut sandbox);
    let other = ["gcc", "-MD", "-c", "other.c"];
    sandbox.ask(&COMPILE);
    sandbox.ask(&other);
    edit_unused(&sandbox, 1);
    let held = gate.hold(&sandbox);
    let launcher = held.launcher.id() as i32;
    process::signal(launcher, libc::SIGSTOP);
    sandbox.compile_uncounted(&other);
    process::signal(launcher, libc::SIGCONT);
    assert!(log(&sandbox).contains("a compile that is stopped"));
    gate.finish(&sandbox, held);
}

/// Deletes the runtime folder, and has its daemon take up a request after `meanwhile`.
fn orphan_a_busy_daemon<T>(sandbox: &mut Sandbox, meanwhile: impl FnOnce(&Sandbox) -> T) -> T {
    let gate = Gate::install(sandbox);
    let held = gate.hold(sandbox);
    let (old, frozen) = (sandbox.daemon_id(), sandbox.freeze_daemon());
    sandbox.ask(&["gcc", "-c", "other.c"]);
    fs::remove_dir_all(sandbox.runtime().path()).unwrap();
    let returned = meanwhile(sandbox);
    drop(frozen);
    gate.open();
    assert!(process::finish(held.launcher).status.success());
    process::wait_for_exit(old);
    returned
}

/// The old daemon's marker would tell the new one that it has seen all events.
#[test]
fn a_replaced_daemon_keeps_out_of_its_successors_markers() {
    let mut sandbox = two_units();
    let find = format!("echo {}/marker*", sandbox.runtime().path().display());
    let (list, before) = orphan_a_busy_daemon(&mut sandbox, |sandbox| {
        sandbox.ask(&["start"]);
        let list = format!("ls {}", sandbox.shell(&find));
        (list.clone(), sandbox.shell(&list))
    });
    assert_eq!(sandbox.shell(&list), before);
}

/// Made by anything but a launcher, it would not be private, and never be used again.
#[test]
fn a_daemon_does_not_make_its_deleted_runtime_folder_again() {
    let mut sandbox = two_units();
    // The index then lies in the runtime folder.
    sandbox.set("RECUT_DIR", sandbox.config().join("under-a-file"));
    let runtime = sandbox.runtime();
    orphan_a_busy_daemon(&mut sandbox, |_| ());
    assert!(!runtime.path().exists());
}

#[test]
fn a_daemon_without_a_watcher_makes_way_for_one_with() {
    const LIMIT: &str = "/proc/sys/user/max_inotify_instances";
    let mut sandbox = project::new();
    sandbox.isolate(&format!("echo 0 >{LIMIT}"));
    let status = sandbox.shell(&format!(
        "recut start >&2; recut status --json; echo 9 >{LIMIT}"
    ));
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert_eq!(status["watched_paths"], 0);
    process::wait_for_exit(status["pid"].as_i64().unwrap() as i32);
    project::warm(&sandbox);
    assert_ne!(sandbox.daemon().unwrap().watched_paths, 0);
}
