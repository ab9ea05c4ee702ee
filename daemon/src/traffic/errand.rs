//! A background job, as others may hurry or cancel it.

use std::net::Shutdown;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;
use recut_protocol::os::Stream;

use crate::files::Vouch;
use crate::os;

const LONGEST_NAP: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Errand {
    /// Until it is reaped, so that its id is never another's.
    process: Mutex<Option<Process>>,
    is_cancelled: AtomicBool,
    is_hurried: AtomicBool,
    /// A change to these makes the job pointless.
    pub inputs: Mutex<Option<Arc<Vouch>>>,
}

struct Process {
    child: Child,
    /// A starved process takes long even to die. Shutting this frees its thread at once.
    connection: Option<Stream>,
}

impl Errand {
    /// Starts the job's one process at idle priority, and returns its id. It ends with the
    /// calling thread, which has to [`Self::reap`] it.
    pub fn spawn(&self, mut command: Command, connection: Option<Stream>) -> io::Result<u32> {
        let name = os::bytes(command.get_program()).to_vec();
        os::run_idly(&mut command, &name);
        // Not under the lock: this waits for the child, which is idle already.
        let child = command.spawn()?;
        let id = child.id();
        *self.process.lock() = Some(Process { child, connection });
        if self.is_cancelled() {
            self.cancel();
        }
        Ok(id)
    }

    /// Waits for the process. Returns whether it succeeded.
    pub fn reap(&self) -> bool {
        let mut nap = Duration::from_millis(1);
        loop {
            let mut process = self.process.lock();
            let Some(Process { child, .. }) = &*process else {
                return false;
            };
            if let Some((succeeded, _)) = os::try_reap(child) {
                *process = None;
                return succeeded;
            }
            drop(process);
            thread::sleep(nap);
            nap = LONGEST_NAP.min(nap * 2);
        }
    }

    /// Ends the process and all that it has started.
    pub fn kill(&self) {
        if let Some(Process { child, connection }) = &*self.process.lock() {
            os::kill_group(child);
            os::raise(child);
            let _ = connection.as_ref().map(|it| it.shutdown(Shutdown::Both));
        }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, SeqCst);
        self.kill();
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    pub(super) fn hurry(&self) {
        self.is_hurried.store(true, SeqCst);
        if let Some(process) = &*self.process.lock() {
            os::raise(&process.child);
        }
    }

    /// Whether a build has waited for it.
    pub fn is_hurried(&self) -> bool {
        self.is_hurried.load(SeqCst)
    }

    pub fn keep_idle(&self) {
        if let Some(process) = self.process.lock().as_ref()
            && !self.is_hurried()
            && !self.is_cancelled()
        {
            os::keep_idle(&process.child);
        }
    }
}
