//! Runs a unit's compiler in the background, with the variables that its call was keyed by.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use recut_cmdline::{Call, PROBE_HIDDEN_VARIABLES};
use recut_engine::StarvationCheck;
use recut_protocol::{ENTERED_VARIABLE, TrialPlan};
use recut_system::{self as os, Stamp};

use super::copies::{CopyRunner, Ran};
use super::queue::Queue;

/// Generous, because a busy machine starves an idle process.
const LONGEST_RUN: Duration = Duration::from_secs(1800);
const POLLING_PERIOD: Duration = Duration::from_millis(4);

pub struct IdleRunner<'a> {
    pub call: &'a Call,
    pub queue: &'a Queue,
    pub temporary_folder: &'a Path,
}

impl IdleRunner<'_> {
    /// Starts the compiler. Its standard error goes to a file in memory, so a full disk cannot
    /// truncate it.
    fn start(&self, plan: &TrialPlan) -> io::Result<(Child, File)> {
        let stderr = os::memory_file()?;
        let (call, program) = (self.call, os::path(&self.call.program));
        let is_probe = plan.args.iter().any(|arg| arg == "-###");
        let variables = call.environment.variables();
        let variables =
            variables.filter(|(name, _)| !is_probe || !PROBE_HIDDEN_VARIABLES.contains(name));
        let (device, inode) = Stamp::at(program)
            .ok_or(io::ErrorKind::NotFound)?
            .identity();
        let mut command = Command::new(program);
        command
            .args(plan.args.iter().map(|arg| os::path(arg)))
            .current_dir(os::path(&call.folder))
            .env_clear()
            .envs(variables.map(|(name, value)| (name, os::path(value))))
            .env("LC_ALL", "C")
            .env("PWD", os::path(&call.logical_folder))
            .env("TMPDIR", self.temporary_folder)
            .env(ENTERED_VARIABLE, format!("{device}:{inode}"))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr.try_clone()?);
        os::name_program(&mut command, &call.program_name);
        match self.queue.has_starved() {
            true => os::run_in_new_session(&mut command),
            false => os::run_at_idle_priority(&mut command),
        }
        Ok((command.spawn()?, stderr))
    }

    /// Waits for the compiler. During `recut wait`, one that gets too little processor time has its
    /// priority raised, or else is restarted.
    fn finish(
        &self,
        plan: &TrialPlan,
        (child, stderr_file): &mut (Child, File),
        deadline: Instant,
        may_restart: bool,
    ) -> Option<Ran> {
        let (mut is_killed, mut is_raised, mut is_restarted) = (false, false, false);
        let mut starvation = None;
        let (succeeded, cost) = loop {
            if let Some(ended) = os::try_reap(child) {
                break ended;
            }
            if self.queue.is_cancelled() || Instant::now() > deadline {
                os::kill_group(child);
                is_killed = true;
            } else if may_restart && self.queue.is_awaited() {
                let starvation = starvation.get_or_insert_with(|| StarvationCheck::new(child));
                if starvation.raise_if_starved(child) {
                    self.queue.note_starvation();
                    if mem::replace(&mut is_raised, true) && starvation.is_worth_restarting() {
                        os::kill_group(child);
                        is_restarted = true;
                    }
                }
            }
            thread::sleep(POLLING_PERIOD);
        };
        if !succeeded {
            // A driver that was killed leaves its compiler running.
            os::kill_session(child);
        }
        if is_restarted && !is_killed {
            // The driver's children may not have died yet, and must not write in the new files.
            let _ = fs::remove_file(os::path(&plan.object));
            return self.finish(plan, &mut self.start(plan).ok()?, deadline, false);
        }
        let mut stderr = Vec::new();
        stderr_file.rewind().ok().filter(|()| !is_killed)?;
        stderr_file.read_to_end(&mut stderr).ok()?;
        Some(Ran {
            succeeded,
            stderr: stderr.into(),
            cost: Some(cost),
        })
    }
}

impl CopyRunner for IdleRunner<'_> {
    fn run(&self, plans: &[TrialPlan]) -> Vec<Option<Ran>> {
        let deadline = Instant::now() + LONGEST_RUN;
        let wanted = plans.iter().take_while(|_| !self.queue.is_cancelled());
        let children: Vec<_> = wanted.map(|plan| (plan, self.start(plan))).collect();
        let finish =
            |(plan, child): (_, io::Result<_>)| self.finish(plan, &mut child.ok()?, deadline, true);
        children.into_iter().map(finish).collect()
    }
}
