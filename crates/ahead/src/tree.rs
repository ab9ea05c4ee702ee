//! A source tree: when its units may be compiled, and when its generator is due.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::BString;
use recut_engine::{BackgroundProcess, is_build_tool};
use recut_files::{Snapshot, View};
use recut_protocol::Pull;
use recut_store::Kind;
use recut_system::{self as os, Process};
use serde::{Deserialize, Serialize};

use crate::git::{self, WorkTree};
use crate::records::{Record, Records};
use crate::saved_command::SavedCommand;

pub const GIT_RECHECK: Duration = Duration::from_millis(250);

/// What git is doing in a tree. The tree's units wait meanwhile.
#[derive(Clone, Copy, PartialEq)]
pub enum GitActivity {
    /// Git is changing files, or has just done so. That ends by itself, so `recut wait` ignores it.
    Settling,
    /// The user has to finish this operation.
    Unfinished(&'static str),
}

/// The pull after which the generator last ran, or else the last before the tree was known.
#[derive(Serialize, Deserialize)]
pub struct GeneratorRun(Option<Pull>);

impl Record for GeneratorRun {
    const KIND: Kind = Kind {
        name: "pulls",
        version: 1,
    };
}

/// A git work tree with its submodules, or else a build's working folder.
pub struct Tree {
    pub root: Arc<[u8]>,
    /// The tree's own comes first, then submodules.
    work_trees: Vec<WorkTree>,
    /// Where its units are compiled.
    pub folders: BTreeSet<BString>,
    /// The command of its latest unit. The generator gets its variables.
    pub command: Arc<SavedCommand>,
    reflog: Option<Snapshot>,
    pub last_pull: Option<Pull>,
    generated_for: Option<Pull>,
    pub generator: Option<Arc<BackgroundProcess>>,
    pub generator_failure: Option<String>,
    git_activity: Option<(Instant, Option<GitActivity>)>,
}

/// The root of a unit's tree, and the work trees around its source from the outermost inwards.
pub fn locate(command: &SavedCommand) -> (Arc<[u8]>, Vec<WorkTree>) {
    let source = PathBuf::from(os::path(&command.source_path()));
    let real = fs::canonicalize(&source)
        .unwrap_or_else(|_| os::path(&recut_ninja::normalise(os::bytes(&source))).into());
    let mut work_trees = WorkTree::around(&real);
    work_trees.reverse();
    let root = work_trees
        .first()
        .map(|outermost| os::bytes(&outermost.root));
    (root.unwrap_or(&command.folder).into(), work_trees)
}

impl Tree {
    pub fn new(root: Arc<[u8]>, command: Arc<SavedCommand>) -> Self {
        Self {
            root,
            work_trees: Vec::new(),
            folders: BTreeSet::new(),
            command,
            reflog: None,
            last_pull: None,
            generated_for: None,
            generator: None,
            generator_failure: None,
            git_activity: None,
        }
    }

    pub fn add_unit(&mut self, command: Arc<SavedCommand>, work_trees: Vec<WorkTree>) {
        self.folders.insert(command.folder.clone());
        self.command = command;
        for work_tree in work_trees {
            if !self.work_trees.contains(&work_tree) {
                self.work_trees.push(work_tree);
            }
        }
    }

    /// Returns whether git has moved the tree since the last call.
    pub fn follow_git(&mut self, view: &View, records: &Records) -> bool {
        let is_current = |reflog: &Snapshot| view.still_holds(reflog);
        let Some(work_tree) = self.work_trees.first() else {
            return false;
        };
        if self.reflog.as_ref().is_some_and(is_current) {
            return false;
        }
        let reflog = view.follow([os::bytes(&work_tree.reflog())]);
        let earlier = std::mem::replace(&mut self.last_pull, work_tree.last_pull());
        if self.reflog.replace(reflog).is_some() {
            return earlier != self.last_pull;
        }
        match records.get(&blake3::hash(&self.root)) {
            Some(GeneratorRun(pull)) => self.generated_for = pull,
            None => self.note_generated(self.last_pull.clone(), records),
        }
        false
    }

    pub fn has_moved_since_generator(&self) -> bool {
        self.generated_for != self.last_pull
    }

    pub fn note_generated(&mut self, pull: Option<Pull>, records: &Records) {
        records.put(&blake3::hash(&self.root), &GeneratorRun(pull.clone()));
        self.generated_for = pull;
    }

    pub fn forget(&self, records: &Records) {
        self.generator.iter().for_each(|process| process.cancel());
        records.remove::<GeneratorRun>(&blake3::hash(&self.root));
    }

    pub fn forget_git_activity(&mut self) {
        self.git_activity = None;
    }

    pub fn git_activity(&mut self) -> Option<GitActivity> {
        match self.git_activity {
            Some((looked, git_activity)) if looked.elapsed() < GIT_RECHECK => git_activity,
            _ => {
                self.git_activity
                    .insert((Instant::now(), self.detect_git_activity()))
                    .1
            }
        }
    }

    fn detect_git_activity(&self) -> Option<GitActivity> {
        let mut work_trees = self.work_trees.iter();
        if let Some(name) = work_trees.clone().find_map(WorkTree::unfinished_operation) {
            return Some(GitActivity::Unfinished(name));
        }
        let is_settling = !self.work_trees.is_empty()
            && (work_trees.any(WorkTree::has_just_moved) || self.has_process(git::is_moving_files));
        is_settling.then_some(GitActivity::Settling)
    }

    /// Also sees a build that has not yet asked for a compile.
    pub fn is_being_built(&self) -> bool {
        self.has_process(is_build_tool)
    }

    fn has_process(&self, is_wanted: impl Fn(&Process) -> bool) -> bool {
        let is_here = |folder: &Path| {
            folder.starts_with(os::path(&self.root)) || self.folders.contains(os::bytes(folder))
        };
        let mut wanted = Process::all().filter(is_wanted);
        wanted.any(|process| process.working_folder().is_some_and(|it| is_here(&it)))
    }
}
