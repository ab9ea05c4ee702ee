//! A sandbox's daemon, for tests that do something to it.

use std::fs;
use std::path::PathBuf;

use recut_protocol::RuntimeDir;

use crate::{Sandbox, process};

/// What `recut status` says about a running daemon.
pub struct Status {
    pub id: i32,
    pub index: PathBuf,
    pub watched_paths: usize,
}

impl Sandbox {
    pub fn runtime(&self) -> RuntimeDir {
        RuntimeDir::for_cache(&self.cache()).unwrap()
    }

    /// Starts no daemon.
    pub fn daemon(&self) -> Option<Status> {
        let output = process::run(self.recut().arg("status"));
        let report = process::text(&output.stdout);
        let field = |name| {
            let rest = report.lines().find_map(|line| line.strip_prefix(name));
            let value = rest.and_then(|rest| rest.split_whitespace().next());
            value.unwrap_or_else(|| panic!("no `{name}` in:\n{report}"))
        };
        output.status.success().then(|| Status {
            id: field("pid").parse().unwrap(),
            index: field("index").into(),
            watched_paths: field("watching").parse().unwrap(),
        })
    }

    #[track_caller]
    pub fn daemon_id(&self) -> i32 {
        self.daemon().expect("no daemon runs").id
    }

    pub fn freeze_daemon(&self) -> Frozen {
        let id = self.daemon_id();
        process::signal(id, libc::SIGSTOP);
        process::wait_until("the daemon freezes", || process::state(id) == Some('T'));
        Frozen(id)
    }

    pub fn kill_daemon(&self) {
        let id = self.daemon_id();
        process::signal(id, libc::SIGKILL);
        process::wait_for_exit(id);
    }

    pub(crate) fn remove_runtime_folder(&self) {
        let _ = fs::remove_dir_all(self.runtime().path());
    }
}

/// The daemon goes on when this is dropped.
#[must_use]
pub struct Frozen(i32);

impl Drop for Frozen {
    fn drop(&mut self) {
        process::signal(self.0, libc::SIGCONT);
    }
}
