//! `recut top` in a real terminal.

use recut_tests::{Sandbox, process};

use super::tmux::Tmux;
use super::{HOSTILE, HOSTILE_SHOWN, assert_mentions, install_brake};
use crate::project::{self, COMPILE};

const TOP: &str = "echo earlier; stty -g >before; sh -c 'echo $$ >pid; exec recut top'";
const SCREEN_AND_CURSOR: &str = "#{alternate_on} #{cursor_flag}";

fn top_id(sandbox: &Sandbox) -> i32 {
    process::text(&sandbox.read("pid")).trim().parse().unwrap()
}

#[test]
fn it_follows_a_compile_and_the_daemons_life() {
    let mut sandbox = project::new();
    sandbox.set("RECUT_AHEAD", "1");
    let brake = install_brake(&mut sandbox);
    let terminal = Tmux::run(&sandbox, TOP);
    terminal.wait_for(&["The daemon is not running"]);

    brake.lock().unwrap();
    let compile = process::start(sandbox.recut().args(COMPILE));
    terminal.wait_for(&["Running (1)", "build compiling", "unit.c"]);
    brake.unlock().unwrap();
    assert!(process::finish(compile).status.success());
    terminal.wait_for(&["Running (0)", "Trees (1)", "build compiled", "1 compiled"]);

    project::set_value(&sandbox, 2);
    sandbox.ask(&["wait"]);
    terminal.wait_for(&["ahead compiled", "1 ahead"]);

    terminal.ask(&["resize-window", "-x", "40", "-y", "12"]);
    terminal.wait_for(&[&format!("{:<33}q quits", "recut top")]);
    sandbox.ask(&["stop"]);
    terminal.wait_for(&["The daemon is not running"]);
}

#[test]
fn a_name_stays_text() {
    let sandbox = Sandbox::new();
    let source = format!("{HOSTILE}.c");
    sandbox.write(&source, "int value;\n");
    sandbox.ask(&["gcc", "-c", &source, "-o", "unit.o"]);
    let terminal = Tmux::run(&sandbox, TOP);
    terminal.wait_for(&["recut top", &format!("{HOSTILE_SHOWN}.c")]);
    assert_ne!(terminal.state("#{pane_title}"), "taken");
}

#[test]
fn the_terminal_is_restored_however_it_ends() {
    let keys = ["q", "C-c", "Escape"].map(Ok);
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT].map(Err);
    for ending in keys.into_iter().chain(signals) {
        let sandbox = Sandbox::new();
        let line = format!("ulimit -c 0; {TOP}; status=$?; stty -g >after; (exit $status)");
        let terminal = Tmux::run(&sandbox, &line);
        terminal.wait_for(&["The daemon is not running"]);
        assert_eq!(terminal.state(SCREEN_AND_CURSOR), "1 0");
        match ending {
            Ok(key) => drop(terminal.ask(&["send-keys", key])),
            Err(signal) => process::signal(top_id(&sandbox), signal),
        }
        let status = ending.err().map_or(0, |signal| 128 + signal);
        terminal.wait_for(&["earlier", &format!("ended {status}")]);
        assert_eq!(terminal.state(SCREEN_AND_CURSOR), "0 1", "{ending:?}");
        assert_eq!(sandbox.read("before"), sandbox.read("after"), "{ending:?}");
    }
}

/// Where SIGHUP is ignored, only the terminal tells that it is gone.
#[test]
fn it_ends_without_a_crash_when_its_terminal_closes() {
    let sandbox = Sandbox::new();
    let line = format!("trap '' HUP; {TOP}; echo $? >new; mv new status; exit");
    let terminal = Tmux::run(&sandbox, &line);
    terminal.wait_for(&["The daemon is not running"]);
    drop(terminal);
    process::wait_until("top ends", || sandbox.path("status").exists());
    let status = process::text(&sandbox.read("status"));
    assert!(matches!(status.trim(), "0" | "1"), "{status}");
}

#[test]
fn a_frozen_daemon_is_reported_and_keys_still_work() {
    let sandbox = project::cached();
    let _frozen = sandbox.freeze_daemon();
    let terminal = Tmux::run(&sandbox, TOP);
    terminal.wait_for(&["does not answer"]);
    terminal.ask(&["send-keys", "q"]);
    terminal.wait_for(&["ended 0"]);
}

#[test]
fn without_a_terminal_it_points_to_status() {
    let output = process::run(Sandbox::new().recut().arg("top"));
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert_mentions(&process::text(&output.stderr), &["recut status"]);
}
