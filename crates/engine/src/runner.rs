//! What a rung may ask of the engine: side runs, scratch files, memory and remotes.
//!
//! Every process of a request is started by its launcher, so that it has the caller's environment,
//! folder and limits. All steps that ask for one are sent from this crate.

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use bstr::BString;
use recut_files::{Files, Snapshot, View};
use recut_protocol::{
    Bypass, Compiled, Ending, Ran, Report, Scripts, SideRuns, Stage, Step, Tried,
};
use recut_records::remote::{Chain, Remote};
use recut_records::{Contents, Cost, Records};
use recut_system as os;
use tempfile::TempDir;

use crate::active_request::ActiveRequest;
use crate::admission::{self, Admission, MemoryLimits};
use crate::connection::Connection;
use crate::engine::Engine;
use crate::progress::ProgressCheck;
use crate::request::{Caller, Request};
use crate::tool::Stop;

/// One request's access to the engine and to its launcher.
pub struct Runner<'a> {
    pub engine: &'a Engine,
    pub request: Request<'a>,
    pub began: Instant,
    pub(crate) connection: &'a Connection,
    /// The time and memory that the user's command took when it last ran.
    cost: Cell<Option<Cost>>,
    spent: Cell<Spent>,
    /// Its entry among the active requests, from the first miss on.
    active: OnceCell<Arc<ActiveRequest>>,
    has_asked_remotes: Cell<bool>,
    /// Removed with the request, however the launcher ends.
    scratch: RefCell<Option<TempDir>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    /// For memory, and for other requests.
    pub waited: Duration,
    /// Zero unless the user's command has run.
    pub peak_memory: u64,
    /// What that run took.
    pub command: Option<Duration>,
}

fn out_of_turn() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a report out of turn")
}

impl<'a> Runner<'a> {
    pub fn new(engine: &'a Engine, connection: &'a Connection, request: Request<'a>) -> Self {
        let runner = Self {
            engine,
            request,
            began: Instant::now(),
            connection,
            cost: Cell::default(),
            spent: Cell::default(),
            active: OnceCell::new(),
            has_asked_remotes: Cell::new(false),
            scratch: RefCell::default(),
        };
        runner.load_cost();
        runner
    }

    pub fn records(&self) -> &'a Records {
        &self.engine.records
    }

    pub fn files(&self) -> &'a Arc<Files> {
        self.engine.files(&self.request.options)
    }

    /// The file system, with every change made before this call.
    pub fn view(&self) -> View<'a> {
        self.files().view()
    }

    /// A path in a folder of this request's own.
    pub fn scratch_file(&self, name: &str) -> Result<BString, Bypass> {
        let mut scratch = self.scratch.borrow_mut();
        let folder = match scratch.take() {
            Some(folder) => folder,
            None => self.engine.scratch_folder().or(Err(Bypass::StoreFailed))?,
        };
        Ok(os::bytes(&scratch.insert(folder).path().join(name)).into())
    }

    /// Runs the tool with these arguments. Returns its standard error, if it succeeded.
    pub fn probe(&self, args: Vec<BString>) -> io::Result<Option<BString>> {
        match self.exchange(&Step::Probe { args })? {
            Report::Probed(output) => Ok(output),
            _ => Err(out_of_turn()),
        }
    }

    /// Runs them at the same time, unseen by the user.
    pub fn run_aside(&self, runs: SideRuns) -> io::Result<Tried> {
        match self.exchange(&Step::Try(runs))? {
            Report::Tried(tried) => Ok(tried),
            _ => Err(out_of_turn()),
        }
    }

    pub fn run_scripts(&self, scripts: Scripts) -> io::Result<Ran> {
        match self.exchange(&Step::Run(scripts))? {
            Report::Ran(ran) => Ok(ran),
            _ => Err(out_of_turn()),
        }
    }

    fn exchange(&self, step: &Step) -> io::Result<Report> {
        self.connection.send(step)?;
        self.connection.receive()
    }

    /// Waits for the user's command to end, and notes what it cost.
    pub(crate) fn receive_ending(&self, is_prefixed: bool) -> Result<Compiled<Contents>, Stop> {
        let ended = match self.connection.receive() {
            Ok(Report::Compiled(ended)) => *ended,
            Ok(_) => return Err(out_of_turn().into()),
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                return Err(Stop::ReportTooLarge);
            }
            Err(error) => return Err(error.into()),
        };
        let (time, peak_memory) = (ended.duration, ended.peak_memory);
        self.spent.update(|spent| Spent {
            peak_memory,
            command: Some(time),
            ..spent
        });
        if matches!(ended.ending, Ending::Succeeded(_)) {
            // The client of a cluster takes little memory, which says nothing of a later run here.
            let floor = if is_prefixed { self.expected_peak() } else { 0 };
            let peak_memory = peak_memory.max(floor);
            self.record_cost(Cost { time, peak_memory });
        } else if peak_memory > self.expected_peak() {
            // It may have been killed for its size, and then needs at least that much.
            let time = self.cost().map_or(time, |old| old.time);
            self.record_cost(Cost { time, peak_memory });
        }
        Ok(Compiled {
            ending: (ended.ending)
                .and_then(|outputs| Ending::Succeeded(outputs.map(Contents::from))),
            is_same_day: ended.is_same_day,
            started: ended.started,
            duration: ended.duration,
            peak_memory,
            tried: ended.tried,
        })
    }

    /// Declares progress, which renews the time for which the launcher waits for the daemon.
    pub fn keep_alive(&self) {
        self.connection.keep_alive();
    }

    /// The process id of the launcher.
    pub fn launcher(&self) -> u32 {
        self.connection.peer
    }

    /// All of the request's remotes, for uploads.
    pub fn remotes(&self) -> Chain {
        match &self.request.caller {
            Caller::Build { remotes, .. } => remotes.clone(),
            Caller::Ahead { .. } => self.records().remotes.of_folder(self.request.folder),
        }
    }

    /// The remotes that may answer for the unit with this key. The request then counts as a remote
    /// hit or miss.
    pub fn remotes_to_ask(&self, key: &Hash) -> Vec<Arc<Remote>> {
        let remotes = self.remotes();
        if remotes.is_empty() || !self.records().remotes.trusts(key) {
            return Vec::new();
        }
        self.has_asked_remotes.set(true);
        remotes.available().cloned().collect()
    }

    pub(crate) fn take_remote_use(&self) -> bool {
        self.has_asked_remotes.take()
    }

    pub fn cost(&self) -> Option<Cost> {
        self.cost.get()
    }

    fn load_cost(&self) {
        let Request {
            folder,
            source,
            output,
            ..
        } = self.request;
        self.cost
            .set(self.records().costs.of(folder, source, output));
    }

    fn expected_peak(&self) -> u64 {
        let own = self.cost().map(|cost| cost.peak_memory);
        own.unwrap_or_else(|| self.records().costs.likely_peak())
    }

    /// Records what the user's command cost, or a rung that did its work, such as nvcc's steps.
    pub fn record_cost(&self, mut cost: Cost) {
        // At idle priority, the time says more about the machine's load than about the unit.
        if let Some(old) = self.cost().filter(|_| self.request.background().is_some()) {
            cost.time = cost.time.min(old.time);
        }
        let Request {
            folder,
            source,
            output,
            ..
        } = self.request;
        self.records().costs.record(folder, source, output, cost);
        self.cost.set(Some(cost));
    }

    /// Notes the peak memory of that same work, for the build's report.
    pub fn note_peak_memory(&self, peak_memory: u64) {
        self.spent.update(|spent| Spent {
            peak_memory,
            ..spent
        });
    }

    pub(crate) fn spent(&self) -> Spent {
        self.spent.get()
    }

    fn waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let returned = wait();
        self.spent.update(|spent| Spent {
            waited: spent.waited + began.elapsed(),
            ..spent
        });
        returned
    }

    /// Waits until a run of the size of the user's command fits in memory beside the others.
    pub fn admit(&self) -> io::Result<Option<Admission<'a>>> {
        let limits = MemoryLimits {
            all: self.request.options.memory_limit,
            background: match self.request.caller {
                Caller::Build { .. } => 0,
                Caller::Ahead { memory_limit, .. } => memory_limit,
            },
        };
        let (all, need) = (&self.engine.active, || self.expected_peak());
        let admit =
            |own| self.waiting(|| admission::admit(all, own, need, limits, self.connection));
        self.active.get().map(admit).transpose()
    }

    /// A run on another host needs no memory here.
    pub(crate) fn admit_elsewhere(&self) -> Option<Admission<'a>> {
        self.active.get()?.set_stage(Stage::Compiling);
        None
    }

    /// Joins the active requests, and waits for an older one with the same key. Returns whether it
    /// has waited, which it does only once.
    pub(crate) fn wait_for_duplicate(
        &self,
        view: &View,
        source: BString,
        key: Hash,
    ) -> io::Result<bool> {
        if self.active.get().is_some() {
            return Ok(false);
        }
        let own = ActiveRequest::new(&self.request, source, key, self.launcher(), self.cost());
        let own = self.active.get_or_init(|| self.engine.active.add(own));
        let has_waited = self.waiting(|| {
            self.engine
                .active
                .wait_for_duplicate(own, view, self.connection)
        })?;
        if has_waited {
            self.load_cost();
        }
        Ok(has_waited)
    }

    /// Runs `wait`, which waits for other launchers. It is given a test of whether the launcher
    /// with some process id is still making progress.
    pub fn wait_for_others<T>(&self, wait: impl FnOnce(&mut dyn FnMut(u32) -> bool) -> T) -> T {
        let (own, mut progress) = (self.active.get(), ProgressCheck::default());
        let returned = self.waiting(|| {
            wait(&mut |launcher| {
                self.keep_alive();
                let all = &self.engine.active;
                own.is_none_or(|own| all.is_worth_waiting_for(own, launcher, &mut progress))
            })
        });
        own.inspect(|own| own.set_stage(Stage::Comparing));
        returned
    }

    pub(crate) fn set_likely_inputs(&self, inputs: Snapshot) {
        let inputs = Arc::new(inputs);
        if let Some(process) = self.request.background() {
            *process.inputs.lock() = Some(Arc::clone(&inputs));
        }
        if let Some(own) = self.active.get() {
            let _ = own.inputs.set(inputs);
        }
    }

    pub(crate) fn likely_inputs(&self) -> Option<Arc<Snapshot>> {
        self.active.get()?.inputs.get().cloned()
    }

    pub(crate) fn note_answer(&self) {
        self.active.get().inspect(|own| own.note_answer());
    }

    /// Ends the waits of other requests for this one.
    pub(crate) fn unregister(&self) {
        self.active
            .get()
            .inspect(|own| self.engine.active.remove(own));
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.unregister();
    }
}
