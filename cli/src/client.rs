//! The connection to the daemon. No wait on it is unbounded unless it keeps sending heartbeats.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use recut_protocol::{Options, Request, RuntimeDir, frame};
use recut_settings::Settings;
use recut_system::{Stream, connect};
use serde::Serialize;
use serde::de::DeserializeOwned;

const TIMEOUT: Duration = Duration::from_secs(2);
/// Used once another launcher has timed out on this daemon, so that a hung daemon does not delay
/// every compile by the full timeout. It is two heartbeats long.
const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
/// A daemon that has been silent for this long is replaced.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const POLL_PERIOD: Duration = Duration::from_millis(2);
/// The only environment variables that the daemon inherits.
const DAEMON_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "RECUT_LOG"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfAbsent {
    Start,
    Fail,
}

pub struct Client<'a> {
    stream: Stream,
    runtime: &'a RuntimeDir,
    has_timed_out: bool,
}

impl<'a> Client<'a> {
    /// Sends a request and returns the daemon's first message.
    pub fn ask<T: DeserializeOwned>(
        runtime: &'a RuntimeDir,
        settings: &Settings,
        request: &Request,
        if_absent: IfAbsent,
    ) -> io::Result<(Self, T)> {
        Self::ask_on(None, runtime, settings, request, if_absent)
    }

    /// The same, on a connection that may have been opened already.
    pub fn ask_on<T: DeserializeOwned>(
        mut opened: Option<Self>,
        runtime: &'a RuntimeDir,
        settings: &Settings,
        request: &Request,
        if_absent: IfAbsent,
    ) -> io::Result<(Self, T)> {
        let mut attempt = || {
            let open = || Self::open(runtime, settings, if_absent);
            let mut client = opened.take().map_or_else(open, Ok)?;
            let options = Options::from(settings);
            client.send(&(request, options, &settings.ahead, &settings.remotes))?;
            let first = client.receive()?;
            Ok((client, first))
        };
        attempt().or_else(|error: io::Error| match error.kind() {
            // The daemon was just exiting.
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                attempt()
            }
            _ => Err(error),
        })
    }

    pub fn open(
        runtime: &'a RuntimeDir,
        settings: &Settings,
        if_absent: IfAbsent,
    ) -> io::Result<Self> {
        let silence = silence(runtime);
        let has_timed_out = silence.is_some();
        // Before a silent daemon is replaced, it gets one more try with the full timeout.
        let timeout = match silence {
            Some(silence) if silence < LONGEST_SILENCE => SHORT_TIMEOUT,
            _ => TIMEOUT,
        };
        let connected = match connect(&runtime.socket(), timeout) {
            Err(error) if is_absent(&error) && if_absent == IfAbsent::Start => {
                start_daemon(runtime, &settings.dir, timeout)
            }
            connected => connected,
        };
        let stream = connected.map_err(|error| note_silence(runtime, error))?;
        Ok(Self {
            stream,
            runtime,
            has_timed_out,
        })
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        frame::write(&self.stream, message).map_err(|error| note_silence(self.runtime, error))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            let message =
                frame::read(&self.stream).map_err(|error| note_silence(self.runtime, error))?;
            if std::mem::take(&mut self.has_timed_out) {
                let _ = fs::remove_file(self.runtime.unresponsive_mark());
                self.stream.set_read_timeout(Some(TIMEOUT))?;
                self.stream.set_write_timeout(Some(TIMEOUT))?;
            }
            if let Some(message) = message {
                return Ok(message);
            }
        }
    }
}

/// Reads the unframed bytes that follow a message, such as the contents of an object.
impl io::Read for Client<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.stream.read(buffer)).map_err(|error| note_silence(self.runtime, error))
    }
}

/// Whether an error from connecting means that no daemon is running.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::ConnectionRefused
    )
}

/// After a timeout, leaves a marker file that tells later launchers to use the short timeout.
fn note_silence(runtime: &RuntimeDir, error: io::Error) -> io::Error {
    if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) {
        return error;
    }
    if silence(runtime).is_some_and(|silence| silence > LONGEST_SILENCE + TIMEOUT) {
        abandon_daemon(runtime);
    } else {
        let _ = File::create_new(runtime.unresponsive_mark());
    }
    io::Error::new(ErrorKind::TimedOut, "the daemon does not answer")
}

/// The time since a launcher first gave up on the daemon, unless it has been heard from.
fn silence(runtime: &RuntimeDir) -> Option<Duration> {
    let marked = fs::metadata(runtime.unresponsive_mark()).and_then(|mark| mark.modified());
    Some(marked.ok()?.elapsed().unwrap_or_default())
}

/// Removes a hung daemon's socket and locks, so that a new one can start. If the old one ever runs
/// again, it sees that its socket is gone and exits.
fn abandon_daemon(runtime: &RuntimeDir) {
    // Only one of several launchers removes the mark.
    if fs::remove_file(runtime.unresponsive_mark()).is_ok() {
        for path in [
            runtime.start_lock(),
            runtime.daemon_lock(),
            runtime.socket(),
        ] {
            let _ = fs::remove_file(path);
        }
    }
}

/// Of many launchers that find no daemon, one starts it and the others wait for its socket.
fn start_daemon(
    runtime: &RuntimeDir,
    cache_folder: &Path,
    timeout: Duration,
) -> io::Result<Stream> {
    let (began, mut nap) = (Instant::now(), POLL_PERIOD);
    loop {
        // The launcher that holds the start lock may itself be suspended, so after one timeout the
        // others compete for a second lock. If two daemons then start, one of them exits.
        let lock = File::create(match began.elapsed() {
            waited if waited < timeout => runtime.start_lock(),
            waited if waited < 2 * timeout => runtime.start_lock().with_extension("deputy"),
            _ => return Err(ErrorKind::TimedOut.into()),
        })?;
        let is_starter = lock.try_lock().is_ok();
        match connect(&runtime.socket(), TIMEOUT) {
            Err(error) if is_absent(&error) => {}
            connected => return connected,
        }
        if is_starter {
            spawn_daemon(cache_folder)?;
            return connect(&runtime.socket(), TIMEOUT);
        }
        // Hundreds that polled at full speed would starve the daemon that they wait for.
        sleep(nap);
        nap = (nap * 3 / 2).min(SHORT_TIMEOUT / 2);
    }
}

/// Returns once the daemon listens and has left this process's session.
fn spawn_daemon(cache_folder: &Path) -> io::Result<()> {
    let program = std::env::current_exe()?.with_file_name("recutd");
    let inherited = DAEMON_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut child = Command::new(&program)
        .args(["--detach", "--dir"])
        .arg(cache_folder)
        .env_clear()
        .envs(inherited)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot run {}: {error}", program.display())))?;
    let began = Instant::now();
    while began.elapsed() < TIMEOUT {
        match child.try_wait() {
            Ok(None) => sleep(POLL_PERIOD),
            Ok(Some(status)) if !status.success() => {
                return Err(io::Error::other(format!(
                    "{} failed ({status})",
                    program.display()
                )));
            }
            // If SIGCHLD is ignored there is no exit status, and only connecting shows whether the
            // daemon started.
            _ => return Ok(()),
        }
    }
    Err(ErrorKind::TimedOut.into())
}
