//! The record behind `recut why`: each source's last decision, and those of the last build.

use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_cmdline::{Call, Flag};
use recut_protocol::{Decision, Span};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::files::join;
use crate::index::{Index, Keyspace};

pub const LAST_DECISIONS: Keyspace = Keyspace {
    name: "decisions",
    version: 1,
};
pub const LAST_BUILD: Keyspace = Keyspace {
    name: "build",
    version: 1,
};
pub const SPANS: Keyspace = Keyspace {
    name: "spans",
    version: 1,
};
pub const COMMANDS: Keyspace = Keyspace {
    name: "commands",
    version: 1,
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

/// What made an output last time. The values of preprocessor flags may be secret, and are left out.
#[derive(Serialize, Deserialize)]
pub struct Command {
    program: BString,
    flags: Vec<BString>,
    toolchain: Hash,
    unit: Hash,
}

fn output_of(call: &Call) -> BString {
    join(&call.folder, &call.invocation.output)
}

impl Decisions {
    pub fn new(index: Arc<Index>) -> Self {
        Self {
            index,
            build: Mutex::default(),
        }
    }

    pub fn record(&self, call: &Call, decision: &Decision, span: &Span) {
        let mut build = self.build.lock();
        let paused = build
            .last_ended
            .is_none_or(|ended| ended.elapsed() > LONGEST_PAUSE + decision.duration);
        let output = output_of(call);
        if paused || build.outputs.contains(&output) {
            build.outputs.clear();
        }
        build.last_ended = Some(Instant::now());
        let (index, place) = (&self.index, build.outputs.len().to_le_bytes());
        index.put_later(LAST_DECISIONS, &decision.source, decision);
        index.put_later(LAST_BUILD, &place, decision);
        index.put_later(SPANS, &place, span);
        build.outputs.insert(output);
        index.put_later(LAST_BUILD, b"", &build.outputs.len());
    }

    pub fn last_for(&self, source: &[u8]) -> Option<Decision> {
        self.index.flush();
        self.index.get(LAST_DECISIONS, source)
    }

    pub fn last_build(&self) -> Vec<Decision> {
        self.each_of_last_build(|at| self.index.get(LAST_BUILD, at))
    }

    pub fn timeline(&self) -> Vec<(Decision, Span)> {
        self.each_of_last_build(|at| {
            self.index
                .get(LAST_BUILD, at)
                .zip(self.index.get(SPANS, at))
        })
    }

    fn each_of_last_build<T>(&self, read: impl Fn(&[u8]) -> Option<T>) -> Vec<T> {
        let _steady = self.build.lock();
        self.index.flush();
        let count: usize = self.index.get(LAST_BUILD, b"").unwrap_or(0);
        (0..count)
            .filter_map(|at| read(&at.to_le_bytes()))
            .collect()
    }

    /// Notes the call, and says how it differs from the last one that missed for the same output.
    pub fn command_change(&self, call: &Call, toolchain: Hash, unit: Hash) -> Option<String> {
        let new = Command {
            program: call.program.clone(),
            flags: call
                .invocation
                .compiler_flags()
                .flat_map(Flag::words)
                .cloned()
                .collect(),
            toolchain,
            unit,
        };
        let old: Option<Command> = self.index.get(COMMANDS, &output_of(call));
        self.index.put(COMMANDS, &output_of(call), &new);
        old.map_or(Some("it had not been compiled before".to_owned()), |old| {
            old.difference(&new)
        })
    }
}

impl Command {
    fn difference(&self, new: &Self) -> Option<String> {
        let only_in = |one: &Self, other: &Self| {
            let flags = one.flags.iter().filter(|flag| !other.flags.contains(flag));
            flags.map(ToString::to_string).collect::<Vec<_>>().join(" ")
        };
        let (removed, added) = (only_in(self, new), only_in(new, self));
        Some(match (removed.is_empty(), added.is_empty()) {
            _ if self.program != new.program => {
                format!("the compiler is now {}, not {}", new.program, self.program)
            }
            (false, false) => format!("its flags changed from {removed} to {added}"),
            (true, false) => format!("its flags gained {added}"),
            (false, true) => format!("its flags lost {removed}"),
            _ if self.flags != new.flags => "its flags were reordered".to_owned(),
            _ if self.toolchain != new.toolchain => {
                format!("the compiler {} or one of its parts changed", new.program)
            }
            _ if self.unit != new.unit => {
                "its preprocessor flags, source path or environment changed".to_owned()
            }
            _ => return None,
        })
    }
}
