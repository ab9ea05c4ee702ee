//! One unit's turn: see whether anything is to be done, and take it up the ladder.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use blake3::Hash;
use recut_cmdline::{Bypass, Call};
use recut_protocol::os::Stream;
use recut_protocol::{Options, Outcome};

use super::units::{Known, State};
use crate::daemon::Daemon;
use crate::direct;
use crate::files::Seen;
use crate::ladder::{self, Caller};
use crate::link::Link;
use crate::traffic::Errand;

/// Where timestamps are coarse, a compile this soon after a change cannot be stored.
const TIMESTAMP_SLACK: Duration = Duration::from_secs(2);

pub struct Job {
    pub id: Hash,
    pub known: Known,
    /// Nothing is known to have changed.
    pub is_remembered: bool,
    pub round: u64,
    pub options: Options,
    pub errand: Arc<Errand>,
}

impl Job {
    /// The unit's state, unless the ladder has given it one.
    pub fn run(&self, daemon: &Daemon) -> State {
        let Known { recipe, key, .. } = &self.known;
        let view = daemon.watched_files.view();
        let current = |key| direct::current_inputs(&daemon.cache, &view, &key, recipe.mode);
        if let Some(vouch) = key.and_then(current) {
            return State::Ready(vouch.into());
        }
        let inputs = key.map_or(Vec::new(), |key| direct::last_inputs(&daemon.cache, &key));
        let source = recipe.source_path();
        let paths = || inputs.iter().map(|it| &it.path).chain([&source]);
        let follow = |more: &[&[u8]]| {
            Arc::new(view.follow(paths().map(|it| it.as_slice()).chain(more.iter().copied())))
        };
        let vouch = follow(&[]);
        // Making up for evictions at every start would only evict something else.
        if self.is_remembered && key.is_some() && inputs.is_empty() {
            return State::Left(vouch);
        }
        if let Some(build) = daemon.ahead.generated.build_folder(&recipe.folder)
            && let log = view.follow([build.log().as_slice()])
            && let Some(stale) = build.stale_input(recipe, &inputs, self.round)
        {
            let held = follow(&[&build.log(), &stale]);
            let view = view.renewed();
            return match view.has_no_event(&vouch) && view.has_no_event(&log) {
                true => State::Held(held, stale),
                false => State::Stale,
            };
        }
        *self.errand.inputs.lock() = Some(Arc::clone(&vouch));
        if matches!(view.look(&source).seen, Seen::File(_)) {
            self.climb_until_stored(daemon);
        }
        match self.errand.is_cancelled() {
            true => State::Stale,
            false => State::Left(self.errand.inputs.lock().take().unwrap_or(vouch)),
        }
    }

    fn climb_until_stored(&self, daemon: &Daemon) {
        let is_too_soon = || match self.climb(daemon) {
            Ok(outcome) => outcome == Some(Outcome::Bypassed(Bypass::InputChanged)),
            Err(error) => {
                tracing::debug!(source = %self.known.recipe.source, "not done ahead: {error}");
                false
            }
        };
        if is_too_soon() {
            let nap = TIMESTAMP_SLACK / 40;
            let mut naps = (0..40).map(|_| thread::sleep(nap));
            if naps.all(|()| !self.errand.is_cancelled()) {
                is_too_soon();
            }
        }
    }

    fn climb(&self, daemon: &Daemon) -> io::Result<Option<Outcome>> {
        let recipe = &self.known.recipe;
        let scratch = daemon.scratch_folder()?;
        let (own_end, far_end) = Stream::pair()?;
        let (command, _terminals) =
            recipe.launcher(&daemon.ahead.recut, far_end, scratch.path())?;
        let connection = own_end.try_clone()?;
        let mut link = Link::new(own_end)?;
        link.peer = self.errand.spawn(command, Some(connection))?;
        let options = Options {
            mode: recipe.mode,
            prepare: recipe.prepare,
            verify: false,
            ..self.options
        };
        let caller = Caller::Ahead(self);
        let climbed = link
            .receive()
            .and_then(|described: Result<Call, Bypass>| match described {
                Ok(call) => ladder::climb(daemon, &link, &call, options, caller),
                Err(reason) => Ok(Some(Outcome::Bypassed(reason))),
            });
        self.errand.kill();
        self.errand.reap();
        climbed
    }
}
