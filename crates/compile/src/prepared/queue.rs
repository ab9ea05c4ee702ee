//! Units that wait to be prepared.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use bstr::BString;
use parking_lot::{Condvar, Mutex};
use recut_cmdline::Call;
use recut_cmdline::depfile::Depfile;
use recut_files::Input;
use recut_inputs::Toolchain;
use recut_protocol::Options;

use super::audit::Audit;

/// Nobody edits more units at once. The limit matters after a pull, which may change many sources.
const MOST_WAITING: usize = 8;
const LONGEST_CANCELLATION: Duration = Duration::from_secs(1);

/// A unit to prepare, with the plain compile that the prepared results must match.
pub struct Job {
    pub call: Call,
    pub toolchain: Arc<Toolchain>,
    pub options: Options,
    pub unit: Hash,
    pub presentation: Hash,
    pub source: Vec<u8>,
    pub printed: Vec<u8>,
    pub preprocessor_stderr: BString,
    /// A header forbids some names, which only a run through the headers can check.
    pub restricts_names: bool,
    /// All inputs but the source.
    pub inputs: Arc<[Input]>,
    pub object: BString,
    /// The object is good enough to check parts against, but not precompiled includes.
    pub is_patched: bool,
    pub stderr: BString,
    pub depfile: Option<Depfile>,
    pub plain_time: Duration,
}

pub enum Task {
    Prepare(Box<Job>),
    Audit(Box<Audit>),
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<Job>,
    /// Only the newest is kept, as its files are the likeliest to be unchanged.
    audit: Option<Audit>,
    is_working: bool,
    is_cancelled: bool,
    is_closed: bool,
    /// How many callers are in `recut wait`.
    waiters: usize,
    /// A compiler got too little processor time during `recut wait`.
    has_starved: bool,
}

impl State {
    fn is_busy(&self) -> bool {
        self.is_working || !self.waiting.is_empty() || self.audit.is_some()
    }
}

impl Queue {
    pub fn push(&self, job: Job) {
        let mut state = self.state.lock();
        state.waiting.retain(|waiting| waiting.unit != job.unit);
        if state.waiting.len() == MOST_WAITING {
            state.waiting.remove(0);
        }
        state.waiting.push(job);
        self.changed.notify_all();
    }

    pub fn push_audit(&self, audit: Audit) {
        self.state.lock().audit = Some(audit);
        self.changed.notify_all();
    }

    /// Ends the task at hand, and waits for the newest job or, failing that, an audit.
    pub fn next(&self) -> Task {
        let mut state = self.state.lock();
        (state.is_working, state.is_cancelled) = (false, false);
        self.changed.notify_all();
        loop {
            let job = state.waiting.pop().map(|job| Task::Prepare(job.into()));
            let task = job.or_else(|| Some(Task::Audit(state.audit.take()?.into())));
            if let Some(task) = task.filter(|_| !state.is_closed) {
                state.is_working = true;
                return task;
            }
            self.changed.wait(&mut state);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.state.lock().is_busy()
    }

    pub fn is_cancelled(&self) -> bool {
        self.state.lock().is_cancelled
    }

    pub fn wait(&self, keep_waiting: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let mut state = self.state.lock();
        state.waiters += 1;
        let mut waited = Ok(());
        while waited.is_ok() && state.is_busy() {
            self.changed.wait_for(&mut state, Duration::from_secs(1));
            waited = keep_waiting();
        }
        state.waiters -= 1;
        state.has_starved &= state.waiters > 0;
        waited
    }

    pub fn is_awaited(&self) -> bool {
        self.state.lock().waiters > 0
    }

    /// Makes new compilers run at normal priority until nobody waits.
    pub fn note_starvation(&self) {
        let mut state = self.state.lock();
        state.has_starved = state.waiters > 0;
    }

    pub fn has_starved(&self) -> bool {
        self.state.lock().has_starved
    }

    /// Drops what waits, and gives the job at hand a moment to kill its compilers.
    pub fn cancel(&self) {
        let mut state = self.state.lock();
        state.waiting.clear();
        state.audit = None;
        state.is_cancelled = state.is_working;
        let deadline = Instant::now() + LONGEST_CANCELLATION;
        self.changed
            .wait_while_until(&mut state, |state| state.is_cancelled, deadline);
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.cancel();
    }
}
