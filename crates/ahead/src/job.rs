//! One background job: checks whether a unit is stale, and has the engine answer its command.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use blake3::Hash;
use recut_cmdline::{Bypass, Call};
use recut_engine::{BackgroundProcess, Caller, Connection, Summary};
use recut_files::{Input, Seen, View};
use recut_protocol::{Options, Outcome};
use recut_system::{self as os, Stream};

use crate::state::Ahead;
use crate::units::{Keys, SavedUnit, State};

const POLLING_PERIOD: Duration = Duration::from_millis(20);
/// A file that needs longer to settle is dated in the future, by a file server's clock.
const LONGEST_SETTLING: Duration = Duration::from_secs(5);

pub struct Job {
    pub id: Hash,
    pub saved: SavedUnit,
    /// The unit was loaded from disk at startup, and no change to it has been seen.
    pub is_remembered: bool,
    /// The user is editing its source, so it is worth preparing.
    pub is_edited: bool,
    /// Its toolchain is already identified, so a build needs no `-###` run.
    pub is_probed: bool,
    pub round: u64,
    pub options: Options,
    pub memory_limit: u64,
    pub process: Arc<BackgroundProcess>,
}

impl Job {
    /// Returns the unit's new state, which applies unless its request has already set one. `None`
    /// if its build folder is gone.
    pub fn run(&self, ahead: &Ahead) -> Option<State> {
        let SavedUnit { command, keys, .. } = &self.saved;
        if !os::path(&command.folder).is_dir() {
            return None;
        }
        let (manifests, view) = (
            &ahead.engine.records.manifests,
            ahead.engine.watched_files.view(),
        );
        let current = |it: Keys| manifests.current_inputs(&view, &it.manifest, command.mode);
        Some(match keys.and_then(current).map(Arc::new) {
            Some(snapshot) if self.is_probed => State::Ready(snapshot),
            Some(snapshot) => {
                self.request(ahead);
                State::Ready(snapshot)
            }
            None => {
                let inputs = keys.map(|it| manifests.last_inputs(&it.manifest));
                self.bring_up_to_date(ahead, &view, &inputs.unwrap_or_default())
            }
        })
    }

    /// `inputs` are those of the unit's last result.
    fn bring_up_to_date(&self, ahead: &Ahead, view: &View, inputs: &[Input]) -> State {
        let SavedUnit { command, keys, .. } = &self.saved;
        let source = command.source_path();
        let paths = || {
            let paths = inputs.iter().map(|input| &input.path).chain([&source]);
            paths.map(|path| path.as_slice())
        };
        let unsettled = view.time_until_settled(paths());
        if unsettled > LONGEST_SETTLING {
            // Each check of such a file counts as a change, so following it would restart the job
            // for ever.
            return State::LeftToBuild(view.follow([]).into());
        }
        let began = Instant::now();
        while began.elapsed() < unsettled && !self.process.is_cancelled() {
            thread::sleep(POLLING_PERIOD);
        }
        let view = view.renewed();
        let snapshot = Arc::new(view.follow(paths()));
        // Its result was evicted. Compiling it again at every start would only evict something
        // else.
        if self.is_remembered && keys.is_some() && inputs.is_empty() {
            return State::LeftToBuild(snapshot);
        }
        if let Some(build) = ahead.generated.build_folder(&command.folder)
            && let log = view.follow([build.log().as_slice()])
            && let Some(stale) = build.stale_input(command, inputs, self.round)
        {
            let held = view.follow(paths().chain([build.log().as_slice(), &stale]));
            let view = view.renewed();
            return match view.has_no_event(&snapshot) && view.has_no_event(&log) {
                true => State::Held(held.into(), stale),
                false => State::Stale,
            };
        }
        *self.process.inputs.lock() = Some(Arc::clone(&snapshot));
        if matches!(view.look(&source).seen, Seen::File(_)) {
            // A file that the unit has not read before may have been changing.
            if self.request(ahead) == Some(Outcome::Bypassed(Bypass::InputChanged)) {
                self.request(ahead);
            }
        }
        match self.process.is_cancelled() {
            true => State::Stale,
            false => State::LeftToBuild(self.process.inputs.lock().take().unwrap_or(snapshot)),
        }
    }

    fn request(&self, ahead: &Ahead) -> Option<Outcome> {
        let source = &self.saved.command.source;
        let outcome = (!self.process.is_cancelled()).then(|| self.launch(ahead))?;
        outcome
            .inspect_err(|error| tracing::debug!(%source, "not done ahead: {error}"))
            .ok()?
    }

    fn launch(&self, ahead: &Ahead) -> io::Result<Option<Outcome>> {
        let scratch = ahead.engine.scratch_folder()?;
        let (own_end, far_end) = Stream::pair()?;
        let command = &self.saved.command;
        let (launcher, _terminals) = command.launcher(&ahead.recut, far_end, scratch.path())?;
        let duplicate = own_end.try_clone()?;
        let mut connection = Connection::new(own_end)?;
        connection.peer = self.process.spawn(launcher, Some(duplicate))?;
        let outcome = self.answer(ahead, &connection);
        self.process.end();
        self.process.reap();
        outcome
    }

    fn answer(&self, ahead: &Ahead, connection: &Connection) -> io::Result<Option<Outcome>> {
        let SavedUnit {
            command, approval, ..
        } = &self.saved;
        let call = match connection.receive::<Result<Call, Bypass>>()? {
            Ok(call) => call,
            Err(reason) => return Ok(Some(Outcome::Bypassed(reason))),
        };
        if !approval.covers(&call.program, &call.invocation) {
            tracing::info!(source = %command.source, "left to the build: its compiler has changed");
            return Ok(None);
        }
        let options = Options {
            mode: command.mode,
            prepare: command.prepare && self.is_edited,
            verify: false,
            recache: false,
            direct: true,
            ..self.options
        };
        let caller = Caller::Ahead {
            process: &self.process,
            follows_save: self.is_edited,
            memory_limit: self.memory_limit,
        };
        let learn = |summary: Summary| {
            ahead.learn_from_job(&self.id, command, &call, summary);
            None
        };
        let shared = (ahead.engine, ahead.compilers);
        recut_compile::answer(shared, connection, &call, options, caller, &learn)
    }
}
