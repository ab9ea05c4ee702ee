//! Life under a service manager, beside the daemons that launchers start.

use std::fs::File;
use std::process::{Command, Stdio};
use std::{env, io, thread};

use recut_protocol::RuntimeDir;
use recut_system::is_deleted;

/// The daemon's lock, as soon as its holder exits. Displacing that one would disturb a build, whose
/// launchers would start the next at once.
pub fn wait_for_lock(runtime: &RuntimeDir) -> io::Result<File> {
    loop {
        let path = runtime.daemon_lock();
        let lock = File::options().append(true).create(true).open(path)?;
        if lock.try_lock().is_err() {
            eprintln!("another daemon is running; `recut stop` hands over to this one");
            lock.lock()?;
        }
        if !is_deleted(&lock) {
            return Ok(lock);
        }
    }
}

/// Runs `recut start`, because a daemon opens its cache and resumes work ahead only with the
/// settings of its first caller.
pub fn send_first_request() {
    thread::spawn(|| {
        let started = env::current_exe().and_then(|own| {
            let mut command = Command::new(own.with_file_name("recut"));
            command.arg("start").stdout(Stdio::null()).status()
        });
        if let Err(error) = started {
            eprintln!("cannot run `recut start`: {error}");
        }
    });
}
