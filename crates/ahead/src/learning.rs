//! Learning units and their state from the requests that the daemon answers.

use std::sync::Arc;
use std::time::SystemTime;

use blake3::Hash;
use recut_cmdline::{Call, LinkCall, is_throwaway};
use recut_engine::{DoneAhead, Summary, UnitState};
use recut_files::join;
use recut_protocol::{Options, Outcome};

use crate::approval::Approval;
use crate::saved_command::{SavedCommand, unit_id};
use crate::state::Ahead;
use crate::units::{Keys, SavedUnit, State, Unit};

fn keys(call: &Call, after: &UnitState) -> Keys {
    Keys {
        manifest: after.key,
        probe: call.probe_key(),
    }
}

fn state(after: &UnitState) -> State {
    match after.is_stored {
        true => State::Ready(Arc::clone(&after.inputs)),
        false => State::LeftToBuild(Arc::clone(&after.inputs)),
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
        let command = SavedCommand::of(call, options);
        let (id, source) = (command.id(), command.source_path());
        let approval = Approval::of(&call.program, &call.invocation);
        let mut units = self.units.lock();
        let Some(after) = summary.unit.filter(|_| !is_throwaway(&source)) else {
            units.forget(&id);
            return None;
        };
        let keys = keys(call, &after);
        units.probed.insert(keys.probe);
        let saved = SavedUnit {
            command: command.into(),
            approval,
            keys: Some(keys),
            database: units.all.get(&id).and_then(|it| it.saved.database.clone()),
            asked_for: SystemTime::now(),
        };
        units.folders.note_use(&call.folder, saved.asked_for);
        let unit = units.put(id, saved, may_be_stored)?;
        unit.is_built = after.is_stored;
        unit.compile_time = after.plain_time;
        let done_ahead = unit.done_ahead.take();
        // Look for its tree again, as `git init` may have been run since.
        if unit.tree.as_deref() == Some(&call.folder) && !matches!(unit.state, State::Ready(_)) {
            units.without_tree.push(id);
        }
        units.set_state(&id, state(&after));
        if units.needs_scan || !units.without_tree.is_empty() {
            self.notifier.notify();
        }
        done_ahead.map(|boxed| *boxed)
    }

    /// Takes note of a build's link. Without a `key` it was not stored, or its build has turned work
    /// ahead off, and it is forgotten.
    pub fn learn_link(&self, call: &LinkCall, key: Option<Hash>, may_be_stored: bool) {
        match key.filter(|_| !is_throwaway(&join(&call.folder, &call.output))) {
            Some(key) => {
                self.units
                    .lock()
                    .folders
                    .note_use(&call.folder, SystemTime::now());
                self.links.put(&self.records, call, key, may_be_stored);
            }
            None => self.links.forget(&self.records, call),
        }
    }

    /// Forgets a unit whose build has turned work ahead off, unless `recut watch` has named it.
    pub fn forget_command(&self, call: &Call) {
        let id = unit_id(
            &call.folder,
            &call.invocation.source,
            &call.invocation.output,
        );
        let mut units = self.units.lock();
        let is_learned = |unit: &Unit| unit.saved.database.is_none();
        if units.all.get(&id).is_some_and(is_learned) {
            units.forget(&id);
        }
    }

    /// Takes note of the request of a background job, which ran `command` as the unit `id`.
    pub(crate) fn learn_from_job(
        &self,
        id: &Hash,
        command: &SavedCommand,
        call: &Call,
        summary: Summary,
    ) {
        let Some(after) = summary.unit else { return };
        let made = (summary.decision.outcome != Outcome::Direct).then(|| DoneAhead {
            decision: summary.decision.clone(),
            changed_files: summary.changed_files.to_vec(),
        });
        let mut units = self.units.lock();
        let keys = keys(call, &after);
        units.probed.insert(keys.probe);
        let is_current =
            |unit: &&Unit| matches!(unit.state, State::Running) && *unit.saved.command == *command;
        let Some(unit) = units.all.get(id).filter(is_current) else {
            return;
        };
        let saved = SavedUnit {
            keys: Some(keys),
            ..unit.saved.clone()
        };
        let may_be_stored = unit.may_be_stored;
        if let Some(unit) = units.put(*id, saved, may_be_stored) {
            (unit.compile_time, unit.done_ahead) = (after.plain_time, made.map(Box::new));
        }
        if after.is_stored {
            units.set_state(id, state(&after));
        }
    }
}
