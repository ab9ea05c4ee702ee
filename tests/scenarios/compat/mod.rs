//! Standing in for ccache and sccache.

mod builds;
mod callers;
mod ccache;
mod sccache;
mod settings_files;
mod shims;

use std::ops::{Deref, DerefMut};
use std::process::Output;

use recut_tests::{Sandbox, process};
use serde_json::Value;

use crate::project;

/// The one-unit project, with the links of `recut shims` at the front of its path.
///
/// Scripts run without `RECUT_DIR`. The sandbox's own commands have it, so its statistics also
/// show that a script used the folder that it should.
struct Shimmed(Sandbox);

impl Shimmed {
    fn new() -> Self {
        let mut sandbox = project::new();
        let root = sandbox.root().to_owned();
        sandbox.ask(&["shims", "../shims"]);
        let path = sandbox.variable("PATH").unwrap().display();
        sandbox.set("PATH", format!("{}/shims:{path}", root.display()));
        sandbox.set("ROOT", &root);
        sandbox.set("CCACHE_CONFIGPATH2", root.join("system.conf"));
        sandbox.set("CCACHE_CEILING_DIRS", &root);
        sandbox.set("RECUT_DIR", root.join("home/.cache/recut"));
        Self(sandbox)
    }

    /// For scripts that name `$ROOT/theirs` as the cache folder.
    fn as_guest() -> Self {
        let mut shimmed = Self::new();
        let folder = shimmed.root().join("theirs/recut");
        shimmed.set("RECUT_DIR", folder);
        shimmed
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.shell(&format!("unset RECUT_DIR; {script}"))
    }

    /// As [`Self::sh`], for a script that may fail.
    fn attempt(&self, script: &str) -> Output {
        let mut command = self.command("sh");
        let script = format!("PATH=\"$0:$PATH\"; {script}");
        command.args(["-c", &script]).arg(recut_tests::binaries());
        process::run(command.env_remove("RECUT_DIR"))
    }

    /// The standard error of a script that has to end with this status.
    #[track_caller]
    fn complaint(&self, script: &str, status: i32) -> String {
        let output = self.attempt(script);
        let stderr = process::text(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{script}: {stderr}");
        stderr
    }

    #[track_caller]
    fn json(&self, script: &str) -> Value {
        serde_json::from_str(&self.sh(script)).unwrap()
    }

    /// Direct hits and compiles since this was last asked.
    #[track_caller]
    fn take_counts(&self) -> (u64, u64) {
        let stats = self.stats();
        self.ask(&["stats", "--zero"]);
        (stats.counter("direct"), stats.counter("compiled"))
    }

    #[track_caller]
    fn assert_plain_object(&self) {
        self.shell("gcc -c unit.c -o plain.o; cmp plain.o unit.o; rm unit.o");
    }
}

impl Deref for Shimmed {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl DerefMut for Shimmed {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.0
    }
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// The words after `label` on its line, with single spaces between.
#[track_caller]
fn field(table: &str, label: &str) -> String {
    let mut lines = table.lines().map(str::trim_start);
    let rest = lines.find_map(|line| line.strip_prefix(label));
    let rest = rest.unwrap_or_else(|| panic!("no `{label}` in:\n{table}"));
    rest.split_whitespace().collect::<Vec<_>>().join(" ")
}
