//! The process of a job ahead of the build. It runs at idle priority, until a build needs its result
//! and promotes it, or a change cancels it.

use std::net::Shutdown;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use recut_files::Snapshot;
use recut_system::{self as os, Stream};

use crate::cpu_meter::StarvationCheck;

const LONGEST_SLEEP: Duration = Duration::from_millis(50);
/// The time between SIGTERM and SIGKILL, in which a generator can remove half-written files.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct BackgroundProcess {
    /// Cleared when it is reaped, so that no signal goes to a reused process id.
    process: Mutex<Option<Process>>,
    is_cancelled: AtomicBool,
    is_promoted: AtomicBool,
    /// It runs at normal priority, or raising it has been tried.
    is_raised: AtomicBool,
    /// A change to these makes the job pointless.
    pub inputs: Mutex<Option<Arc<Snapshot>>>,
}

struct Process {
    child: Child,
    /// Set for a launcher. A starved process is slow even to die, and shutting this down frees the
    /// thread that serves it at once.
    connection: Option<Stream>,
    terminated: Option<Instant>,
    starvation: Option<StarvationCheck>,
}

impl BackgroundProcess {
    pub fn new(is_raised: bool) -> Arc<Self> {
        Arc::new(Self {
            is_raised: is_raised.into(),
            ..Self::default()
        })
    }

    /// Starts the job's one process, and returns its id. It must start no other before it has
    /// read from its connection or standard input, for its priority is lowered only now: a busy
    /// machine would hardly let an idle process get through `exec`. It ends with the calling
    /// thread, which has to [`Self::reap`] it.
    pub fn spawn(&self, mut command: Command, connection: Option<Stream>) -> io::Result<u32> {
        os::run_in_new_session(&mut command);
        let mut child = command.spawn()?;
        let (id, _stdin) = (child.id(), child.stdin.take());
        let mut process = self.process.lock();
        let process = process.insert(Process {
            child,
            connection,
            terminated: None,
            starvation: None,
        });
        if self.is_cancelled() {
            process.end();
        } else if !self.is_raised.load(SeqCst) {
            os::lower_priority(&process.child);
        }
        Ok(id)
    }

    /// Waits for the process, and leaves none of its descendants. Returns whether it succeeded.
    pub fn reap(&self) -> bool {
        let mut sleep = Duration::from_millis(1);
        loop {
            let mut slot = self.process.lock();
            let Some(process) = &*slot else {
                return false;
            };
            let ending = os::try_reap(&process.child);
            // A launcher that exits normally has already reaped its children.
            let may_leave_children = process.connection.is_none() || self.is_cancelled();
            let is_overdue = process.terminated.is_some_and(|it| it.elapsed() > GRACE);
            if is_overdue || ending.is_some() && may_leave_children {
                os::kill_session(&process.child);
            }
            if let Some((succeeded, _)) = ending {
                *slot = None;
                return succeeded;
            }
            drop(slot);
            thread::sleep(sleep);
            sleep = LONGEST_SLEEP.min(sleep * 2);
        }
    }

    /// Kills a launcher that is no longer needed.
    pub fn end(&self) {
        self.process.lock().iter_mut().for_each(Process::end);
    }

    pub fn cancel(&self) {
        if !self.is_cancelled.swap(true, SeqCst)
            && let Some(process) = &mut *self.process.lock()
        {
            process.end();
            os::raise_priority(&process.child);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    /// Gives it normal priority for the rest of its life, because a build is waiting.
    pub fn promote(&self) {
        self.is_promoted.store(true, SeqCst);
        self.is_raised.store(true, SeqCst);
        if let Some(process) = &*self.process.lock() {
            os::raise_priority(&process.child);
        }
    }

    pub fn is_promoted(&self) -> bool {
        self.is_promoted.load(SeqCst)
    }

    /// Keeps the process at idle priority. Call this or [`Self::prevent_starvation`] several times
    /// a second.
    pub fn keep_idle(&self) {
        if let Some(process) = &mut *self.process.lock()
            && !self.is_promoted()
            && !self.is_cancelled()
        {
            process.starvation = None;
            match self.is_raised.swap(false, SeqCst) {
                true => os::lower_priority(&process.child),
                false => os::keep_session_idle(&process.child),
            }
        }
    }

    /// Raises a process that starves, and returns whether it did. Where that does not help, it is
    /// cancelled once it has lost more time than starting again would.
    pub fn prevent_starvation(&self) -> bool {
        let mut slot = self.process.lock();
        let Some(Process {
            child, starvation, ..
        }) = &mut *slot
        else {
            return false;
        };
        let starvation = starvation.get_or_insert_with(|| StarvationCheck::new(child));
        if !starvation.raise_if_starved(child) {
            return false;
        }
        if self.is_raised.swap(true, SeqCst) && starvation.is_worth_restarting() {
            drop(slot);
            self.cancel();
        }
        true
    }
}

impl Process {
    fn end(&mut self) {
        match &self.connection {
            Some(connection) => {
                os::kill_group(&self.child);
                let _ = connection.shutdown(Shutdown::Both);
            }
            None => {
                os::terminate_group(&self.child);
                self.terminated.get_or_insert_with(Instant::now);
            }
        }
    }
}
