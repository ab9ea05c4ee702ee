//! The record behind `recut why`: each source's last decision, and those of the last build.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::BString;
use parking_lot::Mutex;
use recut_files::join;
use recut_protocol::{Decision, Span};
use recut_store::index::{Index, Keyspace};
use rustc_hash::FxHashSet;

use crate::migration;

/// By a source's real path.
pub const LAST_DECISIONS: Keyspace = Keyspace {
    name: "decisions",
    version: 2,
};
/// By position in the build, a decision and its span. The empty key holds their number.
pub const LAST_BUILD: Keyspace = Keyspace {
    name: "build",
    version: 2,
};

/// No build system says when it starts. A new build is one that asks for an output again, or
/// that follows a pause longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Decisions {
    index: Arc<Index>,
    build: Mutex<Build>,
}

#[derive(Default)]
struct Build {
    outputs: FxHashSet<BString>,
    last_ended: Option<Instant>,
}

impl Decisions {
    pub fn new(index: Arc<Index>) -> Self {
        Self {
            index,
            build: Mutex::default(),
        }
    }

    pub fn record(&self, decision: &Decision, span: &Span) {
        let mut build = self.build.lock();
        let paused = build
            .last_ended
            .is_none_or(|ended| ended.elapsed() > LONGEST_PAUSE + decision.duration);
        let output = join(&span.folder, &span.output);
        if paused || build.outputs.contains(&output) {
            build.outputs.clear();
        }
        build.last_ended = Some(Instant::now());
        let (index, place) = (&self.index, build.outputs.len().to_le_bytes());
        index.put_later(LAST_DECISIONS, &decision.source, decision);
        index.put_later(LAST_BUILD, &place, &(decision, span));
        build.outputs.insert(output);
        index.put_later(LAST_BUILD, b"", &build.outputs.len());
    }

    pub fn last_for(&self, source: &[u8]) -> Option<Decision> {
        self.index.flush();
        let decision = self.index.get(LAST_DECISIONS, source);
        decision.or_else(|| migration::last_decision(&self.index, source))
    }

    /// Only an early version of recut left a decision without its span.
    pub fn last_build(&self) -> Vec<(Decision, Option<Span>)> {
        let _lock = self.build.lock();
        self.index.flush();
        let Some(count) = self.index.get::<usize>(LAST_BUILD, b"") else {
            return migration::last_build(&self.index);
        };
        (0..count)
            .filter_map(|at| self.index.get(LAST_BUILD, &at.to_le_bytes()))
            .map(|(decision, span)| (decision, Some(span)))
            .collect()
    }
}
