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
    pub named: WatchedDatabase,
    snapshot: Option<Snapshot>,
    pub units: usize,
    /// What was wrong at the last reading.
    pub remarks: Vec<String>,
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
    pub fn new(named: WatchedDatabase) -> Self {
        Self {
            named,
            snapshot: None,
            units: 0,
            remarks: Vec::new(),
        }
    }

    /// Accepts the compilers that the file names now.
    pub fn trust(&mut self) -> anyhow::Result<()> {
        for entry in self.named.entries()? {
            if let Ok((recipe, invocation)) = self.named.interpret(&entry)
                && self.approval(&recipe, &invocation).is_none()
            {
                let approval = Approval::of(&recipe.program, &invocation);
                self.named.compilers.push(approval);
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
        self.snapshot = Some(view.follow([self.named.path.as_slice()]));
        let entries = match self.named.entries() {
            Ok(entries) => entries,
            Err(error) => return self.remarks = vec![format!("{error:#}")],
        };
        let (mut named, mut skipped) = (BTreeSet::new(), BTreeMap::<String, usize>::new());
        for entry in &entries {
            match self.adopt(entry, units) {
                Ok(id) => drop(named.insert(*id.as_bytes())),
                Err(why) => *skipped.entry(why).or_default() += 1,
            }
        }
        let path = Some(&self.named.path);
        units.lock().forget_if(|id, known| {
            known.database.as_ref() == path && !named.contains(id.as_bytes())
        });
        self.units = named.len();
        let remark = |(why, count)| {
            format!(
                "{count} of the commands in {} are left out: they {why}",
                self.named.path
            )
        };
        self.remarks = skipped.into_iter().map(remark).collect();
    }

    fn approval(&self, recipe: &SavedCommand, invocation: &Invocation) -> Option<Approval> {
        let covers = |it: &&Approval| it.covers(&recipe.program, invocation);
        self.named.compilers.iter().find(covers).copied()
    }

    /// A build's own call says more than the file does, and stands for as long as they agree.
    /// Returns the unit's id, or fails as [`WatchedDatabase::interpret`] does.
    fn adopt(&self, entry: &Entry, units: &Mutex<Units>) -> Result<Hash, String> {
        let (mut recipe, invocation) = self.named.interpret(entry)?;
        let approval = self.approval(&recipe, &invocation).ok_or(NEW_COMPILER)?;
        let (id, database) = (recipe.id(), Some(self.named.path.clone()));
        let copy = |unit: &Unit| (unit.known.clone(), unit.may_be_stored);
        let old = units.lock().all.get(&id).map(copy);
        if let Some((old, may_be_stored)) = old {
            let has_same_flags = parse(&old.recipe).is_ok_and(|it| it.flags == invocation.flags);
            if has_same_flags && old.approval.covers(&recipe.program, &invocation) {
                let known = SavedUnit { database, ..old };
                units.lock().put(id, known, may_be_stored);
                return Ok(id);
            }
            recipe = SavedCommand {
                program: recipe.program,
                program_name: recipe.program_name,
                args: recipe.args,
                ..SavedCommand::clone(&old.recipe)
            };
        }
        let known = SavedUnit {
            recipe: Arc::new(recipe),
            approval,
            keys: None,
            database,
            asked_for: SystemTime::now(),
        };
        let mut units = units.lock();
        units.put(id, known, !invocation.may_hold_secret([]));
        units.set_state(&id, State::Stale);
        Ok(id)
    }
}
