//! Running a process to its end while reading its output and passing signals on.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant};

use bstr::BString;

use crate::os::{self, Signal, SignalTrap};

/// One output stream of a child.
pub struct Capture {
    source: Option<File>,
    echo: Option<Box<dyn Write>>,
    pub bytes: BString,
}

impl Capture {
    pub fn closed() -> Self {
        Self {
            source: None,
            echo: None,
            bytes: BString::default(),
        }
    }

    pub fn silent(source: File) -> Self {
        Self {
            source: Some(source),
            ..Self::closed()
        }
    }

    /// Also shows the bytes as they come.
    pub fn echo_to(&mut self, echo: impl Write + 'static) {
        self.echo = Some(Box::new(echo));
    }

    fn read_some(&mut self) {
        let mut buffer = [0; 16 << 10];
        // Once the other end is closed, reading a pseudo-terminal fails instead of returning zero
        // bytes.
        match self
            .source
            .as_ref()
            .map(|mut source| source.read(&mut buffer))
        {
            Some(Ok(length @ 1..)) => {
                self.bytes.extend_from_slice(&buffer[..length]);
                if let Some(echo) = &mut self.echo {
                    let _ = echo
                        .write_all(&buffer[..length])
                        .and_then(|()| echo.flush());
                }
            }
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => self.source = None,
        }
    }
}

/// A process that is killed, with all it has started, if it is dropped while running.
pub struct Child {
    process: process::Child,
    /// The last signal that was passed on to it.
    pub signalled: Option<Signal>,
}

impl Child {
    /// Takes the command, so that its ends of any pipes are closed.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        os::tie_to_this_process(&mut command);
        Ok(Self {
            process: command.spawn()?,
            signalled: None,
        })
    }

    /// Waits for the process, but not for descendants that keep its streams open.
    pub fn finish(
        &mut self,
        trap: &SignalTrap,
        captures: &mut [Capture; 2],
        deadline: Option<Instant>,
    ) -> io::Result<ExitStatus> {
        let exit_notice = os::exit_notice(self.process.id());
        let nap = Duration::from_millis(if exit_notice.is_some() { 100 } else { 2 });
        loop {
            let status = self.process.try_wait()?;
            let timeout = if status.is_some() {
                Duration::ZERO
            } else {
                nap
            };
            let [first, second, _] = os::readable(
                [
                    captures[0].source.as_ref(),
                    captures[1].source.as_ref(),
                    exit_notice.as_ref(),
                ],
                timeout,
            );
            for (capture, _) in captures
                .iter_mut()
                .zip([first, second])
                .filter(|(_, is_ready)| *is_ready)
            {
                capture.read_some();
            }
            match status {
                Some(status) if !first && !second => return Ok(status),
                Some(_) => {}
                None if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                None => {
                    if let Some(signal) = trap.take() {
                        os::signal_tree(self.process.id(), signal);
                        self.signalled = Some(signal);
                    }
                }
            }
        }
    }

    /// For a run that the user did not ask for: a signal ends the launcher too, once the trap is
    /// dropped.
    pub fn finish_or_die(
        mut self,
        trap: &SignalTrap,
        captures: &mut [Capture; 2],
        deadline: Option<Instant>,
    ) -> Option<ExitStatus> {
        let status = self.finish(trap, captures, deadline);
        if let Some(signal) = self.signalled {
            trap.redeliver(signal);
        }
        status.ok()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if matches!(self.process.try_wait(), Ok(None)) {
            os::signal_tree(self.process.id(), os::KILL);
            let _ = self.process.wait();
        }
    }
}
