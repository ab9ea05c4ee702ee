//! The record behind `recut why`: each source's last decision, and the requests of recent builds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::BString;
use parking_lot::Mutex;
use recut_cmdline::is_throwaway;
use recut_files::join;
use recut_protocol::{Build, Decision, Outcome, Span};
use recut_store::index::{Index, Keyspace};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::migration;

/// By a source's real path.
pub const LAST_DECISIONS: Keyspace = Keyspace {
    name: "decisions",
    version: 2,
};
/// By a build's slot and a position in it, a decision and its span. The empty key holds the
/// headers of the builds, the latest first.
pub const BUILDS: Keyspace = Keyspace {
    name: "build",
    version: 2,
};

const MOST_BUILDS: usize = 16;
/// Without a build tool, a new build is one that asks for an output again, or that follows a pause
/// longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// One run of `ninja` or `make`: its process id and when it started.
pub type BuildTool = (u32, u64);

#[derive(Serialize, Deserialize)]
pub struct BuildHeader {
    slot: u8,
    requests: u32,
    tool: Option<BuildTool>,
}

pub struct Decisions {
    index: Arc<Index>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    builds: Vec<BuildHeader>,
    /// Of the latest build, if it has no tool.
    outputs: FxHashSet<BString>,
    last_ended: Option<Instant>,
    /// By launcher, the calls that go on as the plain command.
    bypassed: FxHashMap<u32, (Vec<u8>, Decision, Span)>,
}

fn key(slot: u8, position: u32) -> Vec<u8> {
    [&[slot][..], &position.to_le_bytes()].concat()
}

impl State {
    /// Moves the request's build to the front, and returns the request's key in it.
    fn place(&mut self, tool: Option<BuildTool>, decision: &Decision, span: &Span) -> Vec<u8> {
        let output = join(&span.folder, &span.output);
        let is_recent = |ended: Instant| ended.elapsed() <= LONGEST_PAUSE + decision.duration;
        let goes_on = self.last_ended.is_some_and(is_recent) && !self.outputs.contains(&output);
        let found = match tool {
            Some(_) => self.builds.iter().position(|build| build.tool == tool),
            None => goes_on.then_some(0),
        };
        let mut build = match found {
            Some(at) => self.builds.remove(at),
            None => self.new_build(tool),
        };
        self.last_ended = tool.is_none().then(Instant::now);
        self.outputs.extend(tool.is_none().then_some(output));
        let key = key(build.slot, build.requests);
        build.requests += 1;
        self.builds.insert(0, build);
        key
    }

    fn new_build(&mut self, tool: Option<BuildTool>) -> BuildHeader {
        let oldest = self
            .builds
            .drain(self.builds.len().min(MOST_BUILDS - 1)..)
            .next();
        let slot = oldest.map_or(self.builds.len() as u8, |build| build.slot);
        self.outputs.clear();
        self.bypassed.retain(|_, (key, ..)| key[0] != slot);
        BuildHeader {
            slot,
            requests: 0,
            tool,
        }
    }
}

impl Decisions {
    pub fn new(index: Arc<Index>) -> Self {
        let state = State {
            builds: index.get(BUILDS, b"").unwrap_or_default(),
            ..State::default()
        };
        Self {
            index,
            state: Mutex::new(state),
        }
    }

    pub fn record(
        &self,
        (tool, launcher): (Option<BuildTool>, u32),
        decision: &Decision,
        span: &Span,
    ) {
        let mut state = self.state.lock();
        self.index
            .put_later(LAST_DECISIONS, &decision.source, decision);
        // A stray `gcc --version`, or a configure run, is not to pass for the last build.
        if is_throwaway(&decision.source) || decision.source.is_empty() {
            return;
        }
        let key = state.place(tool, decision, span);
        self.index.put_later(BUILDS, &key, &(decision, span));
        self.index.put_later(BUILDS, b"", &state.builds);
        if matches!(decision.outcome, Outcome::Bypassed(_)) && span.peak_memory == 0 {
            state
                .bypassed
                .insert(launcher, (key, decision.clone(), span.clone()));
        }
    }

    /// If this launcher's call was bypassed, has `wait` for its end, and records how long it took.
    pub fn time_bypassed(&self, launcher: u32, wait: impl FnOnce()) {
        if !self.state.lock().bypassed.contains_key(&launcher) {
            return;
        }
        wait();
        let mut state = self.state.lock();
        if let Some((key, mut decision, span)) = state.bypassed.remove(&launcher) {
            decision.duration = span.began.elapsed().unwrap_or(decision.duration);
            self.index.put_later(BUILDS, &key, &(&decision, span));
            self.index.flush();
        }
    }

    pub fn last_for(&self, source: &[u8]) -> Option<Decision> {
        self.index.flush();
        let decision = self.index.get(LAST_DECISIONS, source);
        decision.or_else(|| migration::last_decision(&self.index, source))
    }

    /// The latest first.
    pub fn recent_builds(&self, most: usize) -> Vec<Build> {
        let state = self.state.lock();
        let places: Vec<_> = state
            .builds
            .iter()
            .map(|it| (it.slot, it.requests))
            .collect();
        drop(state);
        self.index.flush();
        let load = |&(slot, requests): &(u8, u32)| -> Build {
            (0..requests)
                .filter_map(|at| self.index.get(BUILDS, &key(slot, at)))
                .collect()
        };
        let mut builds: Vec<_> = places.iter().take(most).map(load).collect();
        if builds.is_empty() {
            builds.push(migration::last_build(&self.index));
        }
        builds.retain(|build| !build.is_empty());
        builds
    }
}
