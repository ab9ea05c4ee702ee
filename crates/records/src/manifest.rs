//! The states of a unit's inputs for which a result is stored.

use blake3::Hash;
use recut_files::{Input, Snapshot, View};
use recut_settings::Mode;
use recut_store::{Kind, codec};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::rules::RULES_VERSION;

pub const MANIFESTS: Kind = Kind {
    name: "manifests",
    version: 2,
};
/// The same, with paths that start at the working folder.
pub const PORTABLE_MANIFESTS: Kind = Kind {
    name: "portable-manifests",
    version: 2,
};
pub const MOST_STATES: usize = 16;

/// A stored result, and the requests that it may answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub result: Hash,
    pub mode: Mode,
    /// Which requests it may answer: see [`scope`].
    pub presentation: Option<Hash>,
    /// The version of the rules that derived it. `None` for a plain compile's.
    rules: Option<u16>,
}

impl Entry {
    pub fn new(result: Hash, mode: Mode, presentation: Option<Hash>) -> Self {
        Self {
            result,
            mode,
            presentation,
            rules: (mode != Mode::Exact).then_some(RULES_VERSION),
        }
    }

    /// Whether it may answer a request in `mode`, under the present rules.
    pub fn satisfies(&self, mode: Mode) -> bool {
        self.mode.satisfies(mode) && (self.mode == Mode::Exact || self.rules == Some(RULES_VERSION))
    }
}

/// A digest of what a request must have in common with a result, beyond its key and inputs: how
/// messages are presented, if there are any, and the `prefix_command`, if it came through one.
pub fn scope(presentation: Option<Hash>, prefix: Option<Hash>) -> Option<Hash> {
    match prefix {
        Some(prefix) => Some(codec::digest(&(prefix, presentation))),
        None => presentation,
    }
}

/// The scope of a result that expands `__DATE__`, and so holds for one day. Such a result never
/// comes through a `prefix_command`.
pub fn scope_on(day: &str, presentation: Option<Hash>) -> Option<Hash> {
    Some(codec::digest(&("day", day, presentation)))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(try_from = "(Vec<Input>, Vec<State>)")]
pub struct Manifest {
    /// Shared by the states, which mostly agree.
    pub inputs: Vec<Input>,
    /// The newest first.
    pub states: Vec<State>,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    /// Positions in [`Manifest::inputs`].
    pub inputs: Vec<u32>,
    pub entry: Entry,
}

impl TryFrom<(Vec<Input>, Vec<State>)> for Manifest {
    type Error = &'static str;

    fn try_from((inputs, states): (Vec<Input>, Vec<State>)) -> Result<Self, Self::Error> {
        let mut positions = states.iter().flat_map(|state| &state.inputs);
        match positions.all(|&at| (at as usize) < inputs.len()) {
            true => Ok(Self { inputs, states }),
            false => Err("a state names an input that is not listed"),
        }
    }
}

impl Manifest {
    /// A manifest with a new state, and without the states that it supersedes or pushes out.
    pub fn with_state(&self, inputs: &[Input], entry: Entry) -> Self {
        let mut positions = FxHashMap::default();
        let mut table = Vec::new();
        let mut position_of = |input| {
            *positions.entry(input).or_insert_with(|| {
                table.push(Input::clone(input));
                table.len() as u32 - 1
            })
        };
        let mut states = vec![State {
            inputs: inputs.iter().map(&mut position_of).collect(),
            entry,
        }];
        let older = self.states.iter().filter(|old| {
            let is_covered = entry.mode.satisfies(old.entry.mode)
                && entry.presentation == old.entry.presentation;
            !(is_covered && self.inputs_of(old).eq(inputs))
        });
        for old in older.take(MOST_STATES - 1) {
            states.push(State {
                inputs: self.inputs_of(old).map(&mut position_of).collect(),
                entry: old.entry,
            });
        }
        Self {
            inputs: table,
            states,
        }
    }

    /// The `wanted` entries whose inputs are as they are now, the newest first.
    pub fn current(
        &self,
        view: &View,
        wanted: impl Fn(&Entry) -> bool,
    ) -> impl Iterator<Item = (Entry, Snapshot)> {
        let mut differing = Vec::new();
        self.states.iter().filter_map(move |state| {
            let is_ruled_out = differing.iter().any(|at| state.inputs.contains(at));
            if is_ruled_out || !wanted(&state.entry) {
                return None;
            }
            let snapshot = view.snapshot(self.inputs_of(state));
            let snapshot = snapshot
                .map_err(|at| differing.push(state.inputs[at]))
                .ok()?;
            Some((state.entry, snapshot))
        })
    }

    pub fn inputs_of<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a Input> {
        state
            .inputs
            .iter()
            .map(|&position| &self.inputs[position as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use recut_files::Expectation;

    fn add(manifest: &Manifest, path: &str, mode: Mode) -> Manifest {
        let inputs = ["/shared", path].map(|path| Input {
            path: path.into(),
            expected: Expectation::Absent,
        });
        manifest.with_state(&inputs, Entry::new(blake3::hash(b""), mode, None))
    }

    #[test]
    fn other_rules_withdraw_derived_results_only() {
        for mode in [Mode::Exact, Mode::Code, Mode::Splice] {
            let mut entry = Entry::new(blake3::hash(b""), mode, None);
            assert!(entry.satisfies(Mode::Splice));
            entry.rules = entry.rules.map(|version| version - 1);
            assert_eq!(entry.satisfies(Mode::Splice), mode == Mode::Exact);
        }
    }

    #[test]
    fn old_states_leave_with_their_inputs() {
        let manifest = (0..40).fold(Manifest::default(), |old, step| {
            add(&old, &format!("/{step}"), Mode::Exact)
        });
        assert_eq!(
            (manifest.states.len(), manifest.inputs.len()),
            (MOST_STATES, MOST_STATES + 1)
        );
        assert_eq!(
            manifest.inputs_of(&manifest.states[0]).last().unwrap().path,
            "/39"
        );
    }

    #[test]
    fn only_a_state_at_least_as_strict_supersedes_another() {
        let both = add(
            &add(&Manifest::default(), "/a", Mode::Exact),
            "/a",
            Mode::Code,
        );
        assert_eq!(both.states.len(), 2);
        assert_eq!(add(&both, "/a", Mode::Exact).states.len(), 1);
    }

    #[test]
    fn a_state_with_an_unlisted_input_does_not_decode() {
        let mut manifest = add(&Manifest::default(), "/a", Mode::Exact);
        assert!(codec::decode::<Manifest>(&codec::encode(&manifest)).is_ok());
        manifest.inputs.pop();
        assert!(codec::decode::<Manifest>(&codec::encode(&manifest)).is_err());
    }
}
