//! Sending commands to the daemon.

use std::fs::{self, File};
use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use recut_protocol::{Answer, Build, Command, Request, RuntimeDir};
use recut_settings::Settings;

use crate::client::{self, Client, IfAbsent};

pub struct Daemon {
    pub settings: Settings,
    pub runtime: RuntimeDir,
}

impl Daemon {
    /// Does not connect yet.
    pub fn find(settings: Settings) -> anyhow::Result<Self> {
        let runtime =
            RuntimeDir::for_cache(&settings.dir).context("cannot make a runtime folder")?;
        Ok(Self { settings, runtime })
    }

    /// Starts the daemon if none runs.
    pub fn ask(&self, command: Command) -> anyhow::Result<Answer> {
        let answer = self.ask_with_progress(command, IfAbsent::Start, drop)?;
        answer.context("the daemon did not start")
    }

    pub fn ask_if_running(&self, command: Command) -> anyhow::Result<Option<Answer>> {
        self.ask_with_progress(command, IfAbsent::Fail, drop)
    }

    /// At most so many of the recent builds, the latest first.
    pub fn builds(&self, most: usize) -> anyhow::Result<Vec<Build>> {
        match self.ask(Command::Builds { most })? {
            Answer::Builds(builds) => Ok(builds),
            _ => Err(out_of_turn()),
        }
    }

    /// The final answer, or `None` if no daemon runs and none was to be started.
    pub fn ask_with_progress(
        &self,
        command: Command,
        if_absent: IfAbsent,
        mut on_progress: impl FnMut(recut_protocol::Progress),
    ) -> anyhow::Result<Option<Answer>> {
        let request = Request::Command(command);
        let (mut client, mut answer) =
            match Client::ask(&self.runtime, &self.settings, &request, if_absent) {
                Err(error) if client::is_absent(&error) && if_absent == IfAbsent::Fail => {
                    return Ok(None);
                }
                asked => asked.map_err(|error| self.describe(error))?,
            };
        loop {
            match answer {
                Answer::Progress(progress) => on_progress(progress),
                Answer::Failed(problem) => bail!(problem),
                last => return Ok(Some(last)),
            }
            answer = client.receive().map_err(|error| self.describe(error))?;
        }
    }

    /// Returns when the daemon's lock is free, which it is once its process is gone.
    pub fn stop(&self) -> anyhow::Result<()> {
        if self.ask_if_running(Command::Stop)?.is_none() {
            return Ok(());
        }
        let lock = File::open(self.runtime.daemon_lock())?;
        let (stopped, began) = (self.last_process_id(), Instant::now());
        // A build that is running may already have started a successor.
        while lock.try_lock().is_err() && self.last_process_id() == stopped {
            if began.elapsed() > Duration::from_secs(10) {
                bail!("the daemon has not exited");
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// The id of a daemon that has not exited, whether or not it answers.
    pub fn live_process_id(&self) -> Option<u32> {
        let lock = File::open(self.runtime.daemon_lock()).ok()?;
        lock.try_lock().err().and_then(|_| self.last_process_id())
    }

    fn last_process_id(&self) -> Option<u32> {
        let text = fs::read_to_string(self.runtime.daemon_lock()).ok()?;
        text.trim().parse().ok()
    }

    fn describe(&self, error: io::Error) -> anyhow::Error {
        let problem = match error.kind() {
            io::ErrorKind::UnexpectedEof => "the daemon stopped before it had answered".to_owned(),
            _ => error.to_string(),
        };
        let pid = self.last_process_id();
        anyhow!(
            "{problem} (last process id: {}; log: {})",
            pid.map_or("none".to_owned(), |pid| pid.to_string()),
            self.runtime.log().display()
        )
    }
}

/// The error for an answer that does not belong to the command that was sent.
pub fn out_of_turn() -> anyhow::Error {
    anyhow!("the daemon answered another question; `recut stop` makes way for a new one")
}
