//! Child processes that cannot hang the suite.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// Only a hang reaches this; no test passes or fails by being quick.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A new process holds every thread's open files until it has started its program. To the daemon,
/// another test's source would then still be open for writing, and to the kernel a script.
static NO_FILE_IS_OPEN: RwLock<()> = RwLock::new(());

/// Writes a file, which is closed in every process when this returns.
#[track_caller]
pub fn write_file(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    let written = NO_FILE_IS_OPEN
        .write()
        .map(|_held| fs::write(path, contents));
    written.unwrap().unwrap();
}

pub fn try_start(command: &mut Command) -> io::Result<Child> {
    let _held = NO_FILE_IS_OPEN.read();
    command.spawn()
}

/// Runs a command until it has exited and nothing holds its stdout and stderr open any more.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    finish(start(command))
}

#[track_caller]
pub fn run_with_input(command: &mut Command, input: &[u8]) -> Output {
    let mut child = start(command.stdin(Stdio::piped()));
    // A compiler that fails early need not read its input.
    let _ = child.stdin.take().unwrap().write_all(input);
    finish(child)
}

/// The stdout of a command that has to succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = run(command);
    assert!(
        output.status.success(),
        "{:?} {:?}: {}\n{}{}",
        command.get_program(),
        command.get_args().collect::<Vec<_>>(),
        output.status,
        text(&output.stdout),
        text(&output.stderr),
    );
    text(&output.stdout)
}

#[track_caller]
pub fn start(command: &mut Command) -> Child {
    match try_start(command) {
        Ok(child) => child,
        Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
    }
}

#[track_caller]
pub fn finish(child: Child) -> Output {
    finish_within(child, PATIENCE)
}

/// The child has to lead a process group, as those from [`crate::Sandbox::command`] do.
#[track_caller]
pub fn finish_within(child: Child, patience: Duration) -> Output {
    let group = child.id() as i32;
    let Some(output) = within(patience, move || child.wait_with_output()) else {
        signal(-group, libc::SIGKILL);
        panic!("a command hangs, or something that it started holds its output open");
    };
    output.unwrap()
}

/// The result of a call that may block for ever, or `None` if it does.
pub fn within<T: Send + 'static>(
    patience: Duration,
    call: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(call()));
    receiver.recv_timeout(patience).ok()
}

/// Waits for a state of another process that nothing announces.
#[track_caller]
pub fn wait_until(what: &str, mut reached: impl FnMut() -> bool) {
    let began = Instant::now();
    while !reached() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        thread::park_timeout(Duration::from_millis(2));
    }
}

/// Waits for the end of a process that is not a child of this one.
#[track_caller]
pub fn wait_for_exit(id: i32) {
    // The first thread is a zombie while the others still hold the process's files.
    let threads = || fs::read_dir(format!("/proc/{id}/task")).map_or(0, Iterator::count);
    wait_until("a process exits", || {
        matches!(state(id), None | Some('Z' | 'X')) && threads() <= 1
    });
}

/// The letter that `ps` shows for a process.
pub fn state(id: i32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

/// Signals a process, or a process group if `target` is negative.
pub fn signal(target: i32, signal: i32) {
    assert!(target.abs() > 1, "{target} is not one process or group");
    // SAFETY: kill takes no pointers.
    unsafe { libc::kill(target, signal) };
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
