//! A sandbox's daemon, for tests that do something to it.

use std::fs;

use recut_protocol::{Answer, Command, Request, RuntimeDir, Status, frame, os};

use crate::{Sandbox, process};

impl Sandbox {
    pub fn runtime(&self) -> RuntimeDir {
        RuntimeDir::for_cache(&self.cache()).unwrap()
    }

    /// What the daemon says about itself, or `None` if none runs. Starts none.
    pub fn daemon(&self) -> Option<Status> {
        let stream = os::connect(&self.runtime().socket(), process::PATIENCE).ok()?;
        frame::write(&stream, &Request::Command(Command::Status)).ok()?;
        loop {
            match frame::read(&stream).ok()? {
                Some(Answer::Status(status)) => return Some(status),
                Some(other) => panic!("not a status: {other:?}"),
                None => {}
            }
        }
    }

    #[track_caller]
    pub fn daemon_id(&self) -> i32 {
        self.daemon().expect("no daemon runs").pid as i32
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
