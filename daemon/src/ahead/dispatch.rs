//! Whose turn it is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;

use super::job::Job;
use super::schedule::{Schedule, in_background};
use super::units::{State, Urgency};
use super::wishes::Wishes;
use crate::daemon::Daemon;
use crate::traffic::Errand;

pub struct Started {
    pub id: Hash,
    pub errand: Arc<Errand>,
    pub began: Instant,
    pub compile_time: Option<Duration>,
    urgency: Urgency,
}

/// The jobs since there was last nothing to do.
#[derive(Default)]
pub struct Batch {
    pub done: usize,
    /// What they took, and what plain compiles would have.
    pub taken: Duration,
    pub plain: Duration,
}

impl Schedule {
    /// Returns whether one was started.
    pub(super) fn start_job(&mut self, daemon: &'static Daemon, wishes: &Wishes) -> bool {
        let units = &mut *daemon.ahead.units.lock();
        let startable = units.all.iter_mut().filter(|(id, unit)| {
            unit.state.is_waiting()
                && !self.held_folders.contains(&unit.known.recipe.folder)
                && !self.jobs.iter().any(|job| job.id == **id)
        });
        let next = startable.max_by_key(|(_, unit)| (unit.urgency, unit.compile_time));
        let Some((&id, unit)) = next else {
            return false;
        };
        self.is_busy = true;
        if self.jobs.len() >= wishes.jobs(self.waiters > 0) {
            if unit.urgency.is_saved_itself {
                self.make_room();
            }
            return false;
        }
        let keys = unit.known.keys;
        let job = Job {
            id,
            known: unit.known.clone(),
            is_remembered: matches!(unit.state, State::Remembered),
            is_edited: unit.urgency.is_saved_itself,
            is_probed: keys.is_some_and(|it| units.probed.contains(&it.probe)),
            round: self.round + 1,
            options: wishes.options,
            errand: Errand::new(self.is_crowded),
        };
        let started = Started {
            id,
            errand: Arc::clone(&job.errand),
            began: Instant::now(),
            compile_time: unit.compile_time,
            urgency: unit.urgency,
        };
        let end = move |schedule: &mut Self, state: Option<Option<State>>| {
            schedule.end_job(daemon, id, state.flatten());
        };
        let is_started = in_background(daemon, move || job.run(daemon), end);
        if is_started {
            unit.state = State::Running;
            self.jobs.push(started);
        }
        is_started
    }

    /// Cancels the youngest job that neither a build nor a save of its own source has asked for.
    fn make_room(&self) {
        let may_yield = |job: &&Started| !job.urgency.is_saved_itself && !job.errand.is_hurried();
        if !self.jobs.iter().any(|job| job.errand.is_cancelled())
            && let Some(youngest) = self.jobs.iter().rfind(may_yield)
        {
            youngest.errand.cancel();
        }
    }

    /// Without a state, the unit is forgotten.
    fn end_job(&mut self, daemon: &Daemon, id: Hash, state: Option<State>) {
        for job in self.jobs.extract_if(.., |job| job.id == id) {
            // After a panic, its launcher may be left.
            job.errand.dismiss();
            if !job.errand.is_cancelled() {
                self.batch.done += 1;
                self.batch.taken += job.began.elapsed();
                self.batch.plain += job.compile_time.unwrap_or(job.began.elapsed());
            }
        }
        let mut units = daemon.ahead.units.lock();
        match (units.all.get(&id).map(|unit| &unit.state), state) {
            (_, None) => units.forget(&id),
            (Some(State::Running), Some(state)) => units.set_state(&id, state),
            _ => {}
        }
    }
}
