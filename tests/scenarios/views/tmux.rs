//! A real terminal, on a tmux server of the sandbox's own.

use std::process::{Child, Command};

use recut_tests::{Sandbox, binaries, process};

pub struct Tmux<'a>(&'a Sandbox);

impl<'a> Tmux<'a> {
    /// Runs a line of shell with `recut` on its path, prints `ended STATUS` and stays open.
    pub fn run(sandbox: &'a Sandbox, line: &str) -> Self {
        let script = format!("PATH=\"$0:$PATH\"; {line}; echo ended $?; exec cat");
        let tmux = Self(sandbox);
        let mut start = tmux.command();
        start.args(["new-session", "-d", "-x", "220", "-y", "30", "sh", "-c"]);
        process::succeed(start.arg(script).arg(binaries()));
        tmux
    }

    fn command(&self) -> Command {
        let mut command = self.0.command("tmux");
        command.args(["-f", "/dev/null", "-S"]);
        command.arg(self.0.root().join("tmux"));
        command
    }

    pub fn ask(&self, arguments: &[&str]) -> String {
        process::succeed(self.command().args(arguments))
    }

    /// One of tmux's formats, such as `#{pane_title}`.
    pub fn state(&self, format: &str) -> String {
        self.ask(&["display", "-p", format]).trim().to_owned()
    }

    /// The first screen that shows all of these.
    #[track_caller]
    pub fn wait_for(&self, parts: &[&str]) -> String {
        let mut screen = String::new();
        process::wait_until(&format!("the screen shows {parts:?}"), || {
            let now = self.ask(&["capture-pane", "-p"]);
            if now != screen {
                // Shown if the test fails.
                println!("{}", now.trim_end());
            }
            screen = now;
            parts.iter().all(|part| screen.contains(part))
        });
        screen
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = process::try_start(self.command().arg("kill-server")).map(Child::wait_with_output);
    }
}
