//! One unit's turn: see whether anything is to be done, and have the engine answer its command.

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

const NAP: Duration = Duration::from_millis(20);
/// Any longer, and a file server's clock is ahead of this one.
const LONGEST_SETTLING: Duration = Duration::from_secs(5);

pub struct Job {
    pub id: Hash,
    pub known: SavedUnit,
    /// Nothing is known to have changed.
    pub is_remembered: bool,
    /// Its source was saved by hand, and will be again.
    pub is_edited: bool,
    /// A build would not have to ask the driver about the toolchain.
    pub is_probed: bool,
    pub round: u64,
    pub options: Options,
    pub memory_limit: u64,
    pub process: Arc<BackgroundProcess>,
}

impl Job {
    /// The unit's state, unless its request has given it one. `None` if its build folder is gone.
    pub fn run(&self, ahead: &Ahead) -> Option<State> {
        let SavedUnit { recipe, keys, .. } = &self.known;
        if !os::path(&recipe.folder).is_dir() {
            return None;
        }
        let (manifests, view) = (
            &ahead.engine.records.manifests,
            ahead.engine.watched_files.view(),
        );
        let current = |it: Keys| manifests.current_inputs(&view, &it.manifest, recipe.mode);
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
        let SavedUnit { recipe, keys, .. } = &self.known;
        let source = recipe.source_path();
        let paths = || {
            let paths = inputs.iter().map(|input| &input.path).chain([&source]);
            paths.map(|path| path.as_slice())
        };
        let unsettled = view.time_until_settled(paths());
        if unsettled > LONGEST_SETTLING {
            // Each look at such a file counts as a change, so nothing is followed.
            return State::Left(view.follow([]).into());
        }
        let began = Instant::now();
        while began.elapsed() < unsettled && !self.process.is_cancelled() {
            thread::sleep(NAP);
        }
        let view = view.renewed();
        let snapshot = Arc::new(view.follow(paths()));
        // Making up for evictions at every start would only evict something else.
        if self.is_remembered && keys.is_some() && inputs.is_empty() {
            return State::Left(snapshot);
        }
        if let Some(build) = ahead.generated.build_folder(&recipe.folder)
            && let log = view.follow([build.log().as_slice()])
            && let Some(stale) = build.stale_input(recipe, inputs, self.round)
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
            false => State::Left(self.process.inputs.lock().take().unwrap_or(snapshot)),
        }
    }

    fn request(&self, ahead: &Ahead) -> Option<Outcome> {
        let source = &self.known.recipe.source;
        let outcome = (!self.process.is_cancelled()).then(|| self.launch(ahead))?;
        outcome
            .inspect_err(|error| tracing::debug!(%source, "not done ahead: {error}"))
            .ok()?
    }

    fn launch(&self, ahead: &Ahead) -> io::Result<Option<Outcome>> {
        let scratch = ahead.engine.scratch_folder()?;
        let (own_end, far_end) = Stream::pair()?;
        let recipe = &self.known.recipe;
        let (command, _terminals) = recipe.launcher(&ahead.recut, far_end, scratch.path())?;
        let duplicate = own_end.try_clone()?;
        let mut connection = Connection::new(own_end)?;
        connection.peer = self.process.spawn(command, Some(duplicate))?;
        let outcome = self.answer(ahead, &connection);
        self.process.end();
        self.process.reap();
        outcome
    }

    fn answer(&self, ahead: &Ahead, connection: &Connection) -> io::Result<Option<Outcome>> {
        let SavedUnit {
            recipe, approval, ..
        } = &self.known;
        let call = match connection.receive::<Result<Call, Bypass>>()? {
            Ok(call) => call,
            Err(reason) => return Ok(Some(Outcome::Bypassed(reason))),
        };
        if !approval.covers(&call.program, &call.invocation) {
            tracing::info!(source = %recipe.source, "left to the build: its compiler has changed");
            return Ok(None);
        }
        let options = Options {
            mode: recipe.mode,
            prepare: recipe.prepare && self.is_edited,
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
            ahead.learn_from_job(&self.id, recipe, &call, summary);
            None
        };
        let shared = (ahead.engine, ahead.compilers);
        recut_compile::answer(shared, connection, &call, options, caller, &learn)
    }
}
