//! A `compile_commands.json` that the user has named.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use blake3::Hash;
use parking_lot::Mutex;
use recut_cmdline::Invocation;
use recut_files::{Snapshot, View};

use crate::approval::Approval;
use crate::entries::{Entry, WatchedDatabase, parse};
use crate::saved_command::SavedCommand;
use crate::units::{SavedUnit, State, Unit, Units};

pub const FILE_NAME: &str = "compile_commands.json";
const NEW_COMPILER: &str = "use a compiler that it did not name when `recut watch` was run";

pub struct Database {
    pub watched: WatchedDatabase,
    snapshot: Option<Snapshot>,
    pub units: usize,
    /// Problems found when the file was last read.
    pub notices: Vec<String>,
}

/// The databases of a folder, or else of the folders up to two levels below it.
pub fn find(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    let mut level = vec![path.to_owned()];
    for _ in 0..3 {
        let files = level.iter().map(|folder| folder.join(FILE_NAME));
        let found: BTreeSet<_> = files.flat_map(fs::canonicalize).collect();
        if !found.is_empty() {
            return found.into_iter().collect();
        }
        let entries = level.iter().flat_map(fs::read_dir).flatten().flatten();
        let folders = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        level = folders.map(|folder| folder.path()).collect();
    }
    Vec::new()
}

impl Database {
    pub fn new(watched: WatchedDatabase) -> Self {
        Self {
            watched,
            snapshot: None,
            units: 0,
            notices: Vec::new(),
        }
    }

    /// Approves the compilers that the file names now.
    pub fn approve_compilers(&mut self) -> anyhow::Result<()> {
        for entry in self.watched.entries()? {
            if let Ok((command, invocation)) = self.watched.interpret(&entry)
                && self.approval(&command, &invocation).is_none()
            {
                let approval = Approval::of(&command.program, &invocation);
                self.watched.compilers.push(approval);
            }
        }
        Ok(())
    }

    /// Reads the file if it has changed. One that is unreadable leaves the units as they are.
    pub fn follow(&mut self, view: &View, units: &Mutex<Units>) {
        if self
            .snapshot
            .as_ref()
            .is_some_and(|it| view.still_holds(it))
        {
            return;
        }
        self.snapshot = Some(view.follow([self.watched.path.as_slice()]));
        let entries = match self.watched.entries() {
            Ok(entries) => entries,
            Err(error) => return self.notices = vec![format!("{error:#}")],
        };
        let (mut listed, mut skipped) = (BTreeSet::new(), BTreeMap::<String, usize>::new());
        for entry in &entries {
            match self.import_entry(entry, units) {
                Ok(id) => drop(listed.insert(*id.as_bytes())),
                Err(why) => *skipped.entry(why).or_default() += 1,
            }
        }
        let path = Some(&self.watched.path);
        units.lock().forget_if(|id, saved| {
            saved.database.as_ref() == path && !listed.contains(id.as_bytes())
        });
        self.units = listed.len();
        let notice = |(why, count)| {
            format!(
                "{count} of the commands in {} are left out: they {why}",
                self.watched.path
            )
        };
        self.notices = skipped.into_iter().map(notice).collect();
    }

    fn approval(&self, command: &SavedCommand, invocation: &Invocation) -> Option<Approval> {
        let covers = |it: &&Approval| it.covers(&command.program, invocation);
        self.watched.compilers.iter().find(covers).copied()
    }

    /// Adds the unit for one entry. A command that a build has run is more complete than the entry,
    /// so it is kept while their flags agree. Returns the unit's id, or fails as
    /// [`WatchedDatabase::interpret`] does.
    fn import_entry(&self, entry: &Entry, units: &Mutex<Units>) -> Result<Hash, String> {
        let (mut command, invocation) = self.watched.interpret(entry)?;
        let approval = self.approval(&command, &invocation).ok_or(NEW_COMPILER)?;
        let (id, database) = (command.id(), Some(self.watched.path.clone()));
        let copy = |unit: &Unit| (unit.saved.clone(), unit.may_be_stored);
        let old = units.lock().all.get(&id).map(copy);
        if let Some((old, may_be_stored)) = old {
            let has_same_flags = parse(&old.command).is_ok_and(|it| it.flags == invocation.flags);
            if has_same_flags && old.approval.covers(&command.program, &invocation) {
                let saved = SavedUnit { database, ..old };
                units.lock().put(id, saved, may_be_stored);
                return Ok(id);
            }
            command = SavedCommand {
                program: command.program,
                program_name: command.program_name,
                args: command.args,
                ..SavedCommand::clone(&old.command)
            };
        }
        let saved = SavedUnit {
            command: Arc::new(command),
            approval,
            keys: None,
            database,
            asked_for: SystemTime::now(),
        };
        let mut units = units.lock();
        units.put(id, saved, !invocation.may_hold_secret([]));
        units.set_state(&id, State::Stale);
        Ok(id)
    }
}
