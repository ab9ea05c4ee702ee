//! Holds a GCC compile at the point where its sources are read and its object is not yet written.

use std::fs;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;

use recut_tests::{Sandbox, find_program, process, stand_in};

use crate::project::COMPILE;

/// Puts an assembler first on `PATH` that runs a line of shell before it assembles anything.
pub fn wrap_assembler(sandbox: &mut Sandbox, line: &str) {
    let folder = sandbox.root().join("tools");
    let real = find_program("as");
    let script = format!(
        "case \"$*\" in *unit.o*) {line};; esac\nexec {} \"$@\"",
        real.display()
    );
    stand_in(&folder.join("as"), "as", &script);
    let path = sandbox.variable("PATH").unwrap().display();
    sandbox.set("PATH", format!("{}:{path}", folder.display()));
}

pub struct Gate {
    folder: PathBuf,
}

pub struct Held {
    pub launcher: Child,
    pub driver: i32,
    pub assembler: i32,
}

impl Gate {
    pub fn install(sandbox: &mut Sandbox) -> Gate {
        let folder = sandbox.root().join("gate");
        let gate = folder.display();
        sandbox.shell(&format!("mkdir {gate}; mkfifo {gate}/reached {gate}/open"));
        let wait = format!("echo $PPID $$ >{gate}/reached; read -r _ <{gate}/open");
        let line = format!("if rm {gate}/closed 2>/dev/null; then {wait}; fi");
        wrap_assembler(sandbox, &line);
        Gate { folder }
    }

    /// Starts the project's compile and returns when it has reached the gate.
    pub fn hold(&self, sandbox: &Sandbox) -> Held {
        fs::write(self.folder.join("closed"), "").unwrap();
        let mut launcher = sandbox.recut();
        // A suite that a shell started in the background would hand down an ignored SIGINT.
        // SAFETY: signal may be called between fork and exec.
        unsafe {
            launcher.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let launcher = process::start(launcher.args(COMPILE));
        let reached = self.folder.join("reached");
        let ids = process::within(process::PATIENCE, || fs::read_to_string(reached).unwrap());
        let ids = ids.expect("the assembler never ran");
        let (driver, assembler) = ids.trim().split_once(' ').unwrap();
        Held {
            launcher,
            driver: driver.parse().unwrap(),
            assembler: assembler.parse().unwrap(),
        }
    }

    pub fn open(&self) {
        let open = self.folder.join("open");
        let opened = process::within(process::PATIENCE, || fs::write(open, "\n").unwrap());
        opened.expect("no assembler waits at the gate");
    }

    /// Lets the compile end, and requires it to succeed silently.
    pub fn finish(&self, sandbox: &Sandbox, held: Held) {
        self.open();
        let output = process::finish(held.launcher);
        assert_eq!(process::text(&output.stderr), "");
        assert!(output.status.success());
        sandbox.shell("nm unit.o | grep -q value; rm unit.o unit.d");
    }
}

/// A test that fails must not leave a compile waiting at the gate for ever.
impl Drop for Gate {
    fn drop(&mut self) {
        let mut options = fs::File::options();
        options.write(true).custom_flags(libc::O_NONBLOCK);
        let _ = options.open(self.folder.join("open"));
    }
}
