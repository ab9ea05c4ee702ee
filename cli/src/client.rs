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

const PATIENCE: Duration = Duration::from_secs(2);
/// For a daemon on which another launcher has already given up. Two heartbeats.
const SHORT_PATIENCE: Duration = Duration::from_millis(200);
/// A daemon that has been silent for this long is replaced.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const POLL_PERIOD: Duration = Duration::from_millis(2);
/// All that the daemon inherits of the environment.
const DAEMON_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "RECUT_LOG"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfAbsent {
    Start,
    Fail,
}

pub struct Client<'a> {
    stream: Stream,
    runtime: &'a RuntimeDir,
    is_suspect: bool,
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
        let is_suspect = silence.is_some();
        // It gets its full time again before it is replaced.
        let patience = match silence {
            Some(silence) if silence < LONGEST_SILENCE => SHORT_PATIENCE,
            _ => PATIENCE,
        };
        let connected = match connect(&runtime.socket(), patience) {
            Err(error) if is_absent(&error) && if_absent == IfAbsent::Start => {
                start_daemon(runtime, &settings.dir, patience)
            }
            connected => connected,
        };
        let stream = connected.map_err(|error| note_silence(runtime, error))?;
        Ok(Self {
            stream,
            runtime,
            is_suspect,
        })
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        frame::write(&self.stream, message).map_err(|error| note_silence(self.runtime, error))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            let message =
                frame::read(&self.stream).map_err(|error| note_silence(self.runtime, error))?;
            if std::mem::take(&mut self.is_suspect) {
                let _ = fs::remove_file(self.runtime.unresponsive_mark());
                self.stream.set_read_timeout(Some(PATIENCE))?;
                self.stream.set_write_timeout(Some(PATIENCE))?;
            }
            if let Some(message) = message {
                return Ok(message);
            }
        }
    }
}

/// For the bare bytes after a frame.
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

/// Spares later launchers the full wait after a timeout.
fn note_silence(runtime: &RuntimeDir, error: io::Error) -> io::Error {
    if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) {
        return error;
    }
    if silence(runtime).is_some_and(|silence| silence > LONGEST_SILENCE + PATIENCE) {
        disown_daemon(runtime);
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

/// Makes way for another. If this one ever runs again, it exits for the loss of its socket.
fn disown_daemon(runtime: &RuntimeDir) {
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
    patience: Duration,
) -> io::Result<Stream> {
    let (began, mut nap) = (Instant::now(), POLL_PERIOD);
    loop {
        // The starter may have been stopped. Daemons settle among themselves which one stays.
        let lock = File::create(match began.elapsed() {
            waited if waited < patience => runtime.start_lock(),
            waited if waited < 2 * patience => runtime.start_lock().with_extension("deputy"),
            _ => return Err(ErrorKind::TimedOut.into()),
        })?;
        let is_starter = lock.try_lock().is_ok();
        match connect(&runtime.socket(), PATIENCE) {
            Err(error) if is_absent(&error) => {}
            connected => return connected,
        }
        if is_starter {
            spawn_daemon(cache_folder)?;
            return connect(&runtime.socket(), PATIENCE);
        }
        // Hundreds that polled at full speed would starve the daemon that they wait for.
        sleep(nap);
        nap = (nap * 3 / 2).min(SHORT_PATIENCE / 2);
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
    while began.elapsed() < PATIENCE {
        match child.try_wait() {
            Ok(None) => sleep(POLL_PERIOD),
            Ok(Some(status)) if !status.success() => {
                return Err(io::Error::other(format!(
                    "{} failed ({status})",
                    program.display()
                )));
            }
            // Where SIGCHLD is ignored there is no status, and the socket has to tell.
            _ => return Ok(()),
        }
    }
    Err(ErrorKind::TimedOut.into())
}
