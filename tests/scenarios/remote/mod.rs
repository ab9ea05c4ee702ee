//! Remote storage. Each sandbox is a machine, with a cache, a daemon and a checkout of its own.

mod services;
mod settings;
mod sharing;
mod untrusted;

use recut_tests::servers::{self, files_in, flip_last_byte};
use recut_tests::{Rung, Sandbox};
use serde_json::Value;
use tempfile::TempDir;

/// So that a busy machine is not taken for a dead server.
const PATIENT: &str = "|data-timeout=1m";
const HEADER: &str = "#define VALUE 1\nstatic inline int unused(void) { return 1; }\n";
const UNITS: [&str; 2] = ["a.c", "b.c"];

fn machine(remote: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("include/value.h", HEADER);
    for unit in UNITS {
        let name = &unit[..1];
        let source = format!("#include <value.h>\nint {name}(void) {{ return VALUE; }}\n");
        sandbox.write(unit, source);
    }
    sandbox.set("RECUT_REMOTE_STORAGE", remote);
    sandbox.set("AWS_EC2_METADATA_DISABLED", "true");
    sandbox.set("AWS_ACCESS_KEY_ID", servers::USER);
    sandbox.set("AWS_SECRET_ACCESS_KEY", servers::PASSWORD);
    sandbox
}

/// Compares with the plain compiler, and returns once the result is uploaded.
#[track_caller]
fn compile(sandbox: &Sandbox, unit: &str) -> Rung {
    let map = format!("-ffile-prefix-map={}=.", sandbox.work().display());
    sandbox.compile(&["gcc", "-g", &map, "-Iinclude", "-MD", "-c", unit])
}

#[track_caller]
fn build(sandbox: &Sandbox) -> [Rung; 2] {
    UNITS.map(|unit| compile(sandbox, unit))
}

fn edit_header(sandbox: &Sandbox, old: &str, new: &str) {
    assert!(HEADER.contains(old));
    sandbox.write("include/value.h", HEADER.replace(old, new));
}

#[track_caller]
fn count(sandbox: &Sandbox, name: &str) -> u64 {
    sandbox.stats().0["remote"][name].as_u64().unwrap()
}

/// Of the remote that was named last.
fn status(sandbox: &Sandbox) -> Value {
    let status: Value = serde_json::from_str(&sandbox.ask(&["status", "--json"])).unwrap();
    status["remotes"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .clone()
}

/// With its URL.
fn shared_folder() -> (TempDir, String) {
    let folder = TempDir::with_prefix("recut-remote-").unwrap();
    let url = format!("file:{}{PATIENT}", folder.path().display());
    (folder, url)
}
