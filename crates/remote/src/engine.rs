//! Running a server's asynchronous work for blocking callers.
//!
//! Each server has a thread of its own, and the caller keeps the time. So a wait ends even if that
//! thread is stuck, as it may be on a dead mount.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::Failure;

/// A request may outlast its timeout while bytes keep arriving from the server, for it or for
/// another request. This is the limit on that, as a multiple of the timeout.
const MOST_TIMEOUTS: u32 = 10;
const WAKE_PERIOD: Duration = Duration::from_millis(100);

/// When the server last showed progress.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<Option<Instant>>>);

impl Progress {
    pub fn note(&self) {
        *self.0.lock() = Some(Instant::now());
    }
}

pub(crate) struct Engine {
    /// Dropping the sender ends the thread.
    runtime: OnceLock<Option<(Handle, oneshot::Sender<()>)>>,
    progress: Progress,
}

impl Engine {
    pub fn new(progress: Progress) -> Self {
        let runtime = OnceLock::new();
        Self { runtime, progress }
    }

    fn handle(&self) -> Option<&Handle> {
        let start = || {
            let runtime = Builder::new_current_thread().enable_all().build().ok()?;
            let (handle, (life, end)) = (runtime.handle().clone(), oneshot::channel());
            let drive = move || {
                let _ = runtime.block_on(end);
                runtime.shutdown_background();
            };
            thread::Builder::new().spawn(drive).ok()?;
            Some((handle, life))
        };
        self.runtime.get_or_init(start).as_ref().map(|it| &it.0)
    }

    pub fn start(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.handle().map(|handle| handle.spawn(work));
    }

    /// Gives up when the server has sent nothing for `timeout`.
    pub fn run<T: Send + 'static>(
        &self,
        timeout: Duration,
        is_cancelled: impl Fn() -> bool,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let handle = self.handle();
        let handle = handle.ok_or(Failure::Unusable("no thread could be started for it"))?;
        let (sender, receiver) = mpsc::channel();
        let task = handle.spawn(async move { drop(sender.send(work.await)) });
        let began = Instant::now();
        let silence = || began.max(self.progress.0.lock().unwrap_or(began)).elapsed();
        let failure = loop {
            match receiver.recv_timeout(timeout.saturating_sub(silence()).min(WAKE_PERIOD)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => break Failure::Other,
                Err(_) if silence() >= timeout => break Failure::Silent(timeout),
                Err(_) if began.elapsed() >= timeout * MOST_TIMEOUTS => break Failure::Slow,
                Err(_) if is_cancelled() => break Failure::Suspended,
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        task.abort();
        Err(failure)
    }
}
