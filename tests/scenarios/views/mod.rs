//! The commands that show what happens.

mod costs;
mod diagnosis;
mod doctor;
mod manual;
mod names;
mod report;
mod status;
mod tmux;
mod top;
mod why;

use std::fs::File;

use recut_tests::{Sandbox, process};
use serde_json::Value;

use crate::gate;

/// Markup, a new window title, a cleared screen, a C1 control and right-to-left text.
const HOSTILE: &str = "<img src=x onerror=alert(1)>&amp;'\x1b]2;taken\x07\x1b[2J\u{9b}\u{202e}";
const HOSTILE_SHOWN: &str =
    r"<img src=x onerror=alert(1)>&amp;'\u{1b}]2;taken\u{7}\u{1b}[2J\u{9b}\u{202e}";

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// Whatever the exit status.
fn status_json(sandbox: &Sandbox) -> Value {
    let output = process::run(sandbox.recut().args(["status", "--json"]));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// While the file that this returns is locked, no compile of `unit.o` ends.
fn install_brake(sandbox: &mut Sandbox) -> File {
    let path = sandbox.root().join("brake");
    gate::wrap_assembler(sandbox, &format!("flock {} true", path.display()));
    File::create(path).unwrap()
}
