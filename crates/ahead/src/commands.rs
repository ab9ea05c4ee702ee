//! The daemon's entry points into work ahead: starting, waiting, watching and stopping.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use bstr::BString;
use parking_lot::MutexGuard;
use recut_cmdline::Environment;
use recut_protocol::{Activity, Command, Options, Progress, Request};

use crate::policy::Policy;
use crate::state::{Ahead, Schedule};
use crate::tree::Tree;
use crate::units::State;

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_CANCELLATION: Duration = Duration::from_secs(2);

impl Ahead {
    pub fn start_scheduler(&'static self) {
        let schedule = move || loop {
            let again = catch_unwind(AssertUnwindSafe(|| self.schedule.lock().step(self)));
            self.notifier.wait(again.unwrap_or(None));
        };
        if let Err(error) = thread::Builder::new().spawn(schedule) {
            tracing::error!("nothing will be compiled ahead: {error}");
        }
    }

    /// Takes note of a caller's settings. Returns whether it wants work ahead.
    pub fn follow_settings(
        &self,
        request: &Request,
        settings: recut_settings::Ahead,
        options: Options,
    ) -> bool {
        let old = self.policy();
        if let Some(old) = &old
            && old.settings == settings
            && old.options == options
        {
            return old.off_reason.is_none();
        }
        let new = Arc::new(Policy::new(
            settings,
            options,
            self.engine.watched_files.has_watcher(),
        ));
        let asks_for_work = request.asks_for_outputs()
            || matches!(
                request,
                Request::Command(Command::Wait | Command::Watch { .. })
            );
        if old.is_none_or(|old| old.is_replaced_by(&new, asks_for_work)) {
            *self.policy.lock() = Some(Arc::clone(&new));
            self.notifier.notify();
        }
        new.off_reason.is_none()
    }

    /// Returns when all work that can be done has been, with notices about the rest.
    pub fn wait(
        &'static self,
        mut report: impl FnMut(Progress) -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        let Some(policy) = self.policy().filter(|it| it.off_reason.is_none()) else {
            return Ok(Vec::new());
        };
        self.engine.watched_files.view().poll_all_unwatched();
        let mut schedule = self.schedule.lock();
        schedule
            .trees
            .values_mut()
            .for_each(Tree::forget_git_activity);
        schedule.waiters += 1;
        let (mut reported, mut last_report) = (Ok(()), None::<Instant>);
        while reported.is_ok() {
            schedule.step(self);
            if !schedule.is_busy {
                break;
            }
            if last_report.is_none_or(|last| last.elapsed() >= PROGRESS_PERIOD) {
                let progress = schedule.progress(&self.units.lock(), &policy, |_| true);
                reported = MutexGuard::unlocked(&mut schedule, || report(progress));
                last_report = Some(Instant::now());
            } else {
                self.work_ended.wait_for(&mut schedule, PROGRESS_PERIOD);
            }
        }
        schedule.waiters -= 1;
        self.notifier.notify();
        reported?;
        let pause = |why| format!("Nothing is compiled ahead because {why}");
        let trees = schedule.describe(self, &policy).trees.into_iter();
        let notices = trees.flat_map(|tree| tree.notices);
        Ok(notices.chain(schedule.paused.map(pause)).collect())
    }

    pub fn describe(&'static self) -> Activity {
        let mut schedule = self.schedule.lock();
        let Some(policy) = self.policy() else {
            return Activity::default();
        };
        schedule.step(self);
        if policy.off_reason.is_none() {
            // `step` skips the scan while files are still changing, which would show stale counts.
            schedule.scan(self, &self.engine.watched_files.view());
        }
        self.notifier.notify();
        schedule.describe(self, &policy)
    }

    pub fn watch(
        &self,
        path: &BString,
        environment: &Environment,
        options: &Options,
    ) -> anyhow::Result<Vec<String>> {
        let mut schedule = self.schedule.lock();
        schedule.load(self);
        let mut lines = schedule.watch(self, path, environment, options)?;
        let off = self
            .policy()
            .and_then(|policy| schedule.describe(self, &policy).off);
        lines.extend(off.map(|why| format!("Nothing is compiled ahead for now, because {why}.")));
        self.notifier.notify();
        Ok(lines)
    }

    /// Returns a line for the user.
    pub fn unwatch(&self, path: &BString) -> String {
        let mut schedule = self.schedule.lock();
        schedule.load(self);
        schedule.unwatch(self, path)
    }

    /// Does no work while the cache is emptied. Units then wait for their next change or build.
    pub fn pause_during<T>(&self, empty: impl FnOnce() -> T) -> T {
        let mut schedule = self.schedule.lock();
        schedule.pauses += 1;
        self.end_processes(&mut schedule);
        let emptied = empty();
        schedule.load(self);
        for unit in self.units.lock().all.values_mut() {
            (unit.state, unit.done_ahead) = (State::Remembered, None);
        }
        schedule.pauses -= 1;
        self.notifier.notify();
        emptied
    }

    /// Stops all background processes, and starts no more.
    pub fn close(&self) {
        let mut schedule = self.schedule.lock();
        schedule.pauses += 1;
        self.end_processes(&mut schedule);
    }

    fn end_processes(&self, schedule: &mut MutexGuard<Schedule>) {
        schedule.processes().for_each(|process| process.cancel());
        let is_left = |schedule: &mut Schedule| schedule.has_processes();
        self.work_ended
            .wait_while_for(schedule, is_left, LONGEST_CANCELLATION);
    }

    /// Never blocks.
    pub fn is_busy(&self) -> bool {
        self.schedule
            .try_lock()
            .is_none_or(|schedule| schedule.is_busy)
    }
}
