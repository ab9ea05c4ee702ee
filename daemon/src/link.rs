use std::io::{self, IoSlice, Read, Write};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use recut_cmdline::PreprocessPlan;
use recut_protocol::{Outcome, Outputs, Ran, Report, Scripts, Step, TrialPlan, Tried, frame};
use recut_system::{Stream, check_peer};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::memory_limit::{self, Work};
use crate::os;

/// Work that takes longer is stuck, perhaps on a dead mount. Heartbeats then stop, and the
/// launcher goes on alone.
const LONGEST_WORK: Duration = Duration::from_secs(60);

/// A connection that shows the launcher signs of life whenever it is the daemon's turn.
pub struct Link {
    stream: Stream,
    /// The process id of the other end.
    pub peer: u32,
    /// Until when heartbeats are sent. Also keeps them out of the middle of a message.
    working_until: Mutex<Option<Instant>>,
}

impl Link {
    pub fn new(stream: Stream) -> io::Result<Self> {
        let peer = check_peer(&stream)?;
        stream.set_nonblocking(false)?;
        let link = Self {
            stream,
            peer,
            working_until: Mutex::new(None),
        };
        link.keep_alive();
        Ok(link)
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut working_until = self.working_until.lock();
        *working_until = None;
        frame::write(&self.stream, message)
    }

    /// Sends [`Step::Deliver`] and the contents in one call, so that the launcher is woken once.
    pub fn deliver(&self, outputs: &Outputs, outcome: Outcome) -> io::Result<()> {
        let mut step = Vec::new();
        frame::write(&mut step, &Step::Deliver(outputs.lengths(), outcome))?;
        let files = outputs.files().map(|file| IoSlice::new(file));
        let mut pieces: Vec<_> = [IoSlice::new(&step)].into_iter().chain(files).collect();
        let mut left = pieces.as_mut_slice();
        let mut working_until = self.working_until.lock();
        *working_until = None;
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
        let Ok(_room) = memory_limit::reserve(Work::Loading, length) else {
            io::copy(&mut (&self.stream).take(length), &mut io::sink())?;
            self.keep_alive();
            return Err(io::ErrorKind::OutOfMemory.into());
        };
        let whole = header.as_slice().chain(&self.stream);
        let message = frame::read(whole)?.ok_or(io::ErrorKind::InvalidData)?;
        self.keep_alive();
        Ok(message)
    }

    /// Has the launcher run these side by side.
    pub fn try_runs(
        &self,
        preprocess: Option<PreprocessPlan>,
        trials: Vec<TrialPlan>,
    ) -> io::Result<Tried> {
        self.send(&Step::Try { preprocess, trials })?;
        match self.receive()? {
            Report::Tried(tried) => Ok(tried),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    pub fn run_scripts(&self, scripts: Scripts) -> io::Result<Ran> {
        self.send(&Step::Run(scripts))?;
        match self.receive()? {
            Report::Ran(ran) => Ok(ran),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Declares progress, which renews the time for which the launcher is asked to wait.
    pub fn keep_alive(&self) {
        *self.working_until.lock() = Some(Instant::now() + LONGEST_WORK);
    }

    /// For waits on other requests. Fails once nobody is left to wait for.
    pub fn go_on_waiting(&self) -> io::Result<()> {
        self.keep_alive();
        match os::is_hung_up(&self.stream) {
            true => Err(io::ErrorKind::BrokenPipe.into()),
            false => Ok(()),
        }
    }

    /// Never blocks.
    pub fn beat(&self) {
        if let Some(working_until) = self.working_until.try_lock()
            && working_until.is_some_and(|until| Instant::now() < until)
        {
            os::send_without_blocking(&self.stream, &frame::HEARTBEAT);
        }
    }
}
