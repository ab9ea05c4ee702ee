//! What each request says about its unit.

use std::sync::Arc;
use std::time::SystemTime;

use blake3::Hash;
use bstr::ByteSlice;
use recut_cmdline::Call;
use recut_engine::{DoneAhead, Summary, UnitState};
use recut_protocol::{Options, Outcome};

use crate::approval::Approval;
use crate::saved_command::{SavedCommand, unit_id};
use crate::state::Ahead;
use crate::units::{Keys, SavedUnit, State, Unit};

/// Build systems try the compiler on throwaway sources with these in their paths.
const THROWAWAY: [&str; 4] = [
    "/CMakeScratch/",
    "/CMakeTmp/",
    "/meson-private/",
    "/conftest.",
];

fn keys(call: &Call, left: &UnitState) -> Keys {
    Keys {
        manifest: left.key,
        probe: call.probe_key(),
    }
}

fn state(left: &UnitState) -> State {
    match left.is_stored {
        true => State::Ready(Arc::clone(&left.inputs)),
        false => State::Left(Arc::clone(&left.inputs)),
    }
}

impl Ahead {
    /// Takes note of a build's request. Returns how its last result was made, if that was ahead and
    /// no build has asked since.
    pub fn learn_from_build(
        &self,
        call: &Call,
        options: &Options,
        may_be_stored: bool,
        summary: Summary,
    ) -> Option<DoneAhead> {
        let recipe = SavedCommand::of(call, options);
        let (id, source) = (recipe.id(), recipe.source_path());
        let approval = Approval::of(&call.program, &call.invocation);
        let is_throwaway = THROWAWAY.iter().any(|it| source.contains_str(it));
        let mut units = self.units.lock();
        let Some(left) = summary.unit.filter(|_| !is_throwaway) else {
            units.forget(&id);
            return None;
        };
        let keys = keys(call, &left);
        units.probed.insert(keys.probe);
        let known = SavedUnit {
            recipe: recipe.into(),
            approval,
            keys: Some(keys),
            database: units.all.get(&id).and_then(|it| it.known.database.clone()),
            asked_for: SystemTime::now(),
        };
        let unit = units.put(id, known, may_be_stored)?;
        unit.compile_time = left.plain_time;
        let done_ahead = unit.done_ahead.take();
        // Its folder may have become a repository.
        if unit.tree.as_deref() == Some(&call.folder) && !matches!(unit.state, State::Ready(_)) {
            units.unplaced.push(id);
        }
        units.set_state(&id, state(&left));
        if units.needs_scan || !units.unplaced.is_empty() {
            self.notifier.notify();
        }
        done_ahead.map(|boxed| *boxed)
    }

    /// For a build that wants no work ahead. A unit that `recut watch` has named stays.
    pub fn unlearn(&self, call: &Call) {
        let id = unit_id(
            &call.folder,
            &call.invocation.source,
            &call.invocation.output,
        );
        let mut units = self.units.lock();
        let is_learned = |unit: &Unit| unit.known.database.is_none();
        if units.all.get(&id).is_some_and(is_learned) {
            units.forget(&id);
        }
    }

    /// For the job that runs `command` as the unit with this id.
    pub(crate) fn learn_from_job(
        &self,
        id: &Hash,
        command: &SavedCommand,
        call: &Call,
        summary: Summary,
    ) {
        let Some(left) = summary.unit else { return };
        let made = (summary.decision.outcome != Outcome::Direct).then(|| DoneAhead {
            decision: summary.decision.clone(),
            changed_files: summary.changed_files.to_vec(),
        });
        let mut units = self.units.lock();
        let keys = keys(call, &left);
        units.probed.insert(keys.probe);
        let is_current =
            |unit: &&Unit| matches!(unit.state, State::Running) && *unit.known.recipe == *command;
        let Some(unit) = units.all.get(id).filter(is_current) else {
            return;
        };
        let known = SavedUnit {
            keys: Some(keys),
            ..unit.known.clone()
        };
        let may_be_stored = unit.may_be_stored;
        if let Some(unit) = units.put(*id, known, may_be_stored) {
            (unit.compile_time, unit.done_ahead) = (left.plain_time, made.map(Box::new));
        }
        if left.is_stored {
            units.set_state(id, state(&left));
        }
    }
}
