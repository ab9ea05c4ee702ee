//! One unit's turn: see whether anything is to be done, and take it up the ladder.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use blake3::Hash;
use recut_cmdline::{Bypass, Call};
use recut_protocol::{Options, Outcome};
use recut_system::Stream;

use super::units::{Keys, Known, State};
use crate::daemon::Daemon;
use crate::direct;
use crate::files::{Input, Seen, View};
use crate::ladder::{self, Caller};
use crate::link::Link;
use crate::os;
use crate::traffic::Errand;

const NAP: Duration = Duration::from_millis(20);
/// Any longer, and a file server's clock is ahead of this one.
const LONGEST_SETTLING: Duration = Duration::from_secs(5);

pub struct Job {
    pub id: Hash,
    pub known: Known,
    /// Nothing is known to have changed.
    pub is_remembered: bool,
    /// Its source was saved by hand, and will be again.
    pub is_edited: bool,
    /// A build would not have to ask the driver about the toolchain.
    pub is_probed: bool,
    pub round: u64,
    pub options: Options,
    pub errand: Arc<Errand>,
}

impl Job {
    /// The unit's state, unless the ladder has given it one. `None` if its build folder is gone.
    pub fn run(&self, daemon: &Daemon) -> Option<State> {
        let Known { recipe, keys, .. } = &self.known;
        if !os::path(&recipe.folder).is_dir() {
            return None;
        }
        let (cache, view) = (&daemon.cache, daemon.watched_files.view());
        let current = |it: Keys| direct::current_inputs(cache, &view, &it.manifest, recipe.mode);
        Some(match keys.and_then(current).map(Arc::new) {
            Some(vouch) if self.is_probed => State::Ready(vouch),
            Some(vouch) => {
                self.climb(daemon);
                State::Ready(vouch)
            }
            None => {
                let inputs = keys.map(|it| direct::last_inputs(cache, &it.manifest));
                self.bring_up_to_date(daemon, &view, &inputs.unwrap_or_default())
            }
        })
    }

    /// `inputs` are those of the unit's last result.
    fn bring_up_to_date(&self, daemon: &Daemon, view: &View, inputs: &[Input]) -> State {
        let Known { recipe, keys, .. } = &self.known;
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
        while began.elapsed() < unsettled && !self.errand.is_cancelled() {
            thread::sleep(NAP);
        }
        let view = view.renewed();
        let vouch = Arc::new(view.follow(paths()));
        // Making up for evictions at every start would only evict something else.
        if self.is_remembered && keys.is_some() && inputs.is_empty() {
            return State::Left(vouch);
        }
        if let Some(build) = daemon.ahead.generated.build_folder(&recipe.folder)
            && let log = view.follow([build.log().as_slice()])
            && let Some(stale) = build.stale_input(recipe, inputs, self.round)
        {
            let held = view.follow(paths().chain([build.log().as_slice(), &stale]));
            let view = view.renewed();
            return match view.has_no_event(&vouch) && view.has_no_event(&log) {
                true => State::Held(held.into(), stale),
                false => State::Stale,
            };
        }
        *self.errand.inputs.lock() = Some(Arc::clone(&vouch));
        if matches!(view.look(&source).seen, Seen::File(_)) {
            // A file that the unit has not read before may have been changing.
            if self.climb(daemon) == Some(Outcome::Bypassed(Bypass::InputChanged)) {
                self.climb(daemon);
            }
        }
        match self.errand.is_cancelled() {
            true => State::Stale,
            false => State::Left(self.errand.inputs.lock().take().unwrap_or(vouch)),
        }
    }

    fn climb(&self, daemon: &Daemon) -> Option<Outcome> {
        let source = &self.known.recipe.source;
        let climbed = (!self.errand.is_cancelled()).then(|| self.launch(daemon))?;
        climbed
            .inspect_err(|error| tracing::debug!(%source, "not done ahead: {error}"))
            .ok()?
    }

    fn launch(&self, daemon: &Daemon) -> io::Result<Option<Outcome>> {
        let scratch = daemon.scratch_folder()?;
        let (own_end, far_end) = Stream::pair()?;
        let recipe = &self.known.recipe;
        let (command, _terminals) =
            recipe.launcher(&daemon.ahead.recut, far_end, scratch.path())?;
        let connection = own_end.try_clone()?;
        let mut link = Link::new(own_end)?;
        link.peer = self.errand.spawn(command, Some(connection))?;
        let climbed = self.lead(daemon, &link);
        self.errand.dismiss();
        self.errand.reap();
        climbed
    }

    fn lead(&self, daemon: &Daemon, link: &Link) -> io::Result<Option<Outcome>> {
        let Known {
            recipe, approval, ..
        } = &self.known;
        let call = match link.receive::<Result<Call, Bypass>>()? {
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
        ladder::climb(daemon, link, &call, options, Caller::Ahead(self))
    }
}
