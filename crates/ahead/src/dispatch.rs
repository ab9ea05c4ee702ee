//! Choosing the next unit, and starting its job.

use std::sync::Arc;
use std::time::Instant;

use blake3::Hash;
use recut_engine::BackgroundProcess;

use crate::job::Job;
use crate::policy::Policy;
use crate::state::{Ahead, RunningJob, Schedule, in_background};
use crate::units::{State, Unit};

impl Schedule {
    /// Starts the most urgent waiting unit. Returns whether a job was started.
    pub(crate) fn start_job(&mut self, ahead: &'static Ahead, policy: &Policy) -> bool {
        let units = &mut *ahead.units.lock();
        let folders = &units.folders;
        let startable = units.all.iter_mut().filter(|(id, unit)| {
            unit.is_due(folders)
                && !self.held_folders.contains(&unit.saved.command.folder)
                && !self.jobs.iter().any(|job| job.id == **id)
        });
        let next = startable.max_by_key(|(_, unit)| {
            let (priority, last_used) = (unit.priority, folders.last_used(&unit.build_folder));
            (priority.save, last_used, priority, unit.compile_time)
        });
        let Some((&id, unit)) = next else {
            return false;
        };
        self.is_busy = true;
        if self.jobs.len() >= policy.jobs(self.waiters > 0) {
            if unit.priority.is_source_saved {
                self.preempt_job();
            }
            return false;
        }
        let keys = unit.saved.keys;
        let job = Job {
            id,
            saved: unit.saved.clone(),
            is_remembered: matches!(unit.state, State::Remembered),
            is_edited: unit.priority.is_source_saved,
            is_probed: keys.is_some_and(|it| units.probed.contains(&it.probe)),
            round: self.round + 1,
            options: policy.options,
            memory_limit: policy.settings.memory,
            process: BackgroundProcess::new(self.has_starved),
        };
        let started = RunningJob {
            id,
            process: Arc::clone(&job.process),
            began: Instant::now(),
            compile_time: unit.compile_time,
            priority: unit.priority,
        };
        let is_remembered = job.is_remembered;
        let end = move |schedule: &mut Self, state: Option<Option<State>>| {
            schedule.end_job(ahead, id, state.flatten());
            let units = ahead.units.lock();
            let has_changed = |unit: &&Unit| !is_remembered || unit.done_ahead.is_some();
            let changed = units.all.get(&id).filter(has_changed);
            schedule
                .links
                .due
                .extend(changed.map(|unit| Arc::clone(&unit.build_folder)));
        };
        let is_started = in_background(ahead, move || job.run(ahead), end);
        if is_started {
            unit.state = State::Running;
            self.jobs.push(started);
        }
        is_started
    }

    /// Cancels the youngest job that neither a build nor a save of its own source has asked for.
    fn preempt_job(&self) {
        let may_yield =
            |job: &&RunningJob| !job.priority.is_source_saved && !job.process.is_promoted();
        if !self.jobs.iter().any(|job| job.process.is_cancelled())
            && let Some(youngest) = self.jobs.iter().rfind(may_yield)
        {
            youngest.process.cancel();
        }
    }

    /// Without a state, the unit is forgotten.
    fn end_job(&mut self, ahead: &Ahead, id: Hash, state: Option<State>) {
        for job in self.jobs.extract_if(.., |job| job.id == id) {
            // If the job panicked, its launcher may still be running.
            job.process.end();
            if !job.process.is_cancelled() {
                self.batch.done += 1;
                self.batch.taken += job.began.elapsed();
                self.batch.plain += job.compile_time.unwrap_or(job.began.elapsed());
            }
        }
        let mut units = ahead.units.lock();
        match (units.all.get(&id).map(|unit| &unit.state), state) {
            (_, None) => units.forget(&id),
            (Some(State::Running), Some(state)) => units.set_state(&id, state),
            _ => {}
        }
    }
}
