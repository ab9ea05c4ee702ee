//! The user's own command that brings a tree's generated files up to date after a pull.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::SystemTime;

use recut_engine::BackgroundProcess;
use recut_protocol::{ENTERED_VARIABLE, Pull};

use crate::policy::Policy;
use crate::saved_command::SavedCommand;
use crate::state::{Ahead, Schedule, in_background};
use crate::tree::Tree;
use crate::units::State;

/// The shell first waits for its standard input to close, which happens once its priority is
/// lowered.
const PRELUDE: &str = r#"read -r _; exec "$0" -c "$1""#;
const SHELL: &str = "/bin/sh";

pub fn is_due(tree: &Tree, policy: &Policy) -> bool {
    tree.has_moved_since_generator()
        && tree.generator.is_none()
        && !policy.generators(&tree.root).is_empty()
}

pub fn start(
    ahead: &'static Ahead,
    policy: &Arc<Policy>,
    tree: &mut Tree,
    process: Arc<BackgroundProcess>,
) {
    let name = format!("generator-{}.log", &blake3::hash(&tree.root).to_hex()[..8]);
    let run = Arc::new(Run {
        root: Arc::clone(&tree.root),
        command: Arc::clone(&tree.command),
        policy: Arc::clone(policy),
        pull: tree.last_pull.clone(),
        started: SystemTime::now(),
        log: ahead.engine.runtime.path().join(name),
        process: Arc::clone(&process),
    });
    let ended_run = Arc::clone(&run);
    let work = move || {
        let ran = run.run_all();
        ahead.engine.watched_files.view().poll_all_unwatched();
        ran
    };
    let end = move |schedule: &mut Schedule, ran: Option<Result<(), String>>| {
        ended_run.end(ahead, schedule, ran.and_then(Result::err));
    };
    tree.generator = in_background(ahead, work, end).then_some(process);
}

struct Run {
    root: Arc<[u8]>,
    /// The command of one of the tree's units. The generator gets its variables.
    command: Arc<SavedCommand>,
    policy: Arc<Policy>,
    pull: Option<Pull>,
    started: SystemTime,
    log: PathBuf,
    process: Arc<BackgroundProcess>,
}

impl Run {
    /// Fails with a notice for the user.
    fn run_all(&self) -> Result<(), String> {
        for (folder, line) in self.policy.generators(&self.root) {
            let problem = match self.run_one(&folder, &line) {
                Ok(true) => continue,
                Ok(false) => format!("failed; its output is in {}", self.log.display()),
                Err(error) => format!("could not be run: {error}"),
            };
            return Err(format!("The generator of {} {problem}", folder.display()));
        }
        Ok(())
    }

    fn run_one(&self, folder: &Path, line: &str) -> io::Result<bool> {
        let (log, home) = (File::create(&self.log)?, &self.policy.settings.home);
        let mut command = self.command.process_for(SHELL.as_ref());
        command
            .args(["-c", PRELUDE, SHELL, line])
            .current_dir(folder)
            .envs(home.iter().map(|home| ("HOME", home)))
            // A launcher that the generator starts lacks the user's settings, and must not replace
            // the daemon's with its defaults.
            .env(ENTERED_VARIABLE, "generator")
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log);
        self.process.spawn(command, None)?;
        Ok(self.process.reap())
    }

    fn end(&self, ahead: &Ahead, schedule: &mut Schedule, failure: Option<String>) {
        schedule.round += 1;
        let Some(tree) = schedule.trees.get_mut(&self.root) else {
            return;
        };
        tree.generator = None;
        if self.process.is_cancelled() {
            return;
        }
        tree.note_generated(self.pull.clone(), &ahead.records);
        tree.generator_failure = failure;
        if tree.generator_failure.is_some() {
            return;
        }
        for folder in &tree.folders {
            ahead.generated.note_run(folder, self.started);
        }
        for unit in ahead.units.lock().all.values_mut() {
            if matches!(unit.state, State::Held(..)) {
                unit.state = State::Stale;
            }
        }
    }
}
