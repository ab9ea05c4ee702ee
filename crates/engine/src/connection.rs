//! The socket to one launcher.

use std::io::{self, IoSlice, Read, Write};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use recut_memory::Work;
use recut_protocol::{Outcome, Outputs, Step, frame};
use recut_records::{Cache, Contents};
use recut_system::{self as os, Stream, check_peer};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Work that takes longer is stuck, perhaps on a dead mount. Heartbeats then stop, and the
/// launcher goes on alone.
const LONGEST_WORK: Duration = Duration::from_secs(60);

/// Sends heartbeats while the launcher waits, so that it can tell a slow daemon from a stuck one.
pub struct Connection {
    stream: Stream,
    /// The process id of the other end.
    pub peer: u32,
    /// Until when heartbeats are sent. Also keeps them out of the middle of a message.
    working_until: Mutex<Option<Instant>>,
}

impl Connection {
    pub fn new(stream: Stream) -> io::Result<Self> {
        let peer = check_peer(&stream)?;
        stream.set_nonblocking(false)?;
        let connection = Self {
            stream,
            peer,
            working_until: Mutex::new(None),
        };
        connection.keep_alive();
        Ok(connection)
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut working_until = self.working_until.lock();
        *working_until = None;
        frame::write(&self.stream, message)
    }

    /// Sends [`Step::Deliver`] and the contents. All that is in memory goes in one call, so that
    /// the launcher is woken once. After an error the connection has to be dropped: the launcher
    /// then finds the stream cut short, and runs the user's command.
    pub(crate) fn deliver(
        &self,
        outputs: &Outputs<Contents>,
        outcome: Outcome,
        cache: &Cache,
    ) -> io::Result<()> {
        let (files, mut step) = (outputs.as_ref().map(|it| it.delivery(cache)), Vec::new());
        frame::write(&mut step, &Step::Deliver(files, outcome))?;
        let mut working_until = self.working_until.lock();
        *working_until = None;
        let mut pieces = vec![IoSlice::new(&step)];
        for contents in outputs.contents() {
            if let Contents::InMemory(bytes) = contents {
                pieces.push(IoSlice::new(bytes));
            } else if !matches!(contents, Contents::Whole { .. }) {
                self.write_pieces(&mut std::mem::take(&mut pieces))?;
                contents.read(cache, |chunk| (&self.stream).write_all(chunk))?;
            }
        }
        self.write_pieces(&mut pieces)
    }

    fn write_pieces(&self, mut left: &mut [IoSlice]) -> io::Result<()> {
        // Skips empty files.
        IoSlice::advance_slices(&mut left, 0);
        while !left.is_empty() {
            match (&self.stream).write_vectored(left) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(sent) => IoSlice::advance_slices(&mut left, sent),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Waits for as long as the launcher lives: a compile may take any time. A message that does
    /// not fit in memory is skipped, with an error of the kind `OutOfMemory`.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        let mut header = [0; 4];
        (&self.stream).read_exact(&mut header)?;
        let length = u32::from_le_bytes(header).into();
        let Ok(_reservation) = recut_memory::reserve(Work::Loading, length) else {
            io::copy(&mut (&self.stream).take(length), &mut io::sink())?;
            self.keep_alive();
            return Err(io::ErrorKind::OutOfMemory.into());
        };
        let whole = header.as_slice().chain(&self.stream);
        let message = frame::read(whole)?.ok_or(io::ErrorKind::InvalidData)?;
        self.keep_alive();
        Ok(message)
    }

    /// Declares progress, which renews the time for which the launcher is asked to wait.
    pub fn keep_alive(&self) {
        *self.working_until.lock() = Some(Instant::now() + LONGEST_WORK);
    }

    /// Keeps the heartbeats going during a wait. Fails once the other end has hung up.
    pub fn check_still_connected(&self) -> io::Result<()> {
        self.keep_alive();
        match os::is_hung_up(&self.stream) {
            true => Err(io::ErrorKind::BrokenPipe.into()),
            false => Ok(()),
        }
    }

    /// Never blocks.
    pub fn send_heartbeat(&self) {
        if let Some(working_until) = self.working_until.try_lock()
            && working_until.is_some_and(|until| Instant::now() < until)
        {
            os::send_without_blocking(&self.stream, &frame::HEARTBEAT);
        }
    }
}
