//! The requests that are under way. One of them does the work for each unit, and the others wait.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use recut_files::View;
use recut_protocol::{Finished, Running, Stage};

use crate::active_request::ActiveRequest;
use crate::connection::Connection;
use crate::progress::ProgressCheck;

const TICK: Duration = Duration::from_millis(50);
const MOST_RECENT: usize = 64;

#[derive(Default)]
pub struct ActiveRequests {
    /// The oldest first.
    pub(crate) requests: Mutex<Vec<Arc<ActiveRequest>>>,
    /// Notified when a request or its compile ends.
    pub(crate) changed: Condvar,
    recent: Mutex<VecDeque<Finished>>,
    last_ended: Mutex<Option<Instant>>,
}

impl ActiveRequests {
    pub(crate) fn add(&self, request: ActiveRequest) -> Arc<ActiveRequest> {
        let request = Arc::new(request);
        self.requests.lock().push(Arc::clone(&request));
        request
    }

    pub(crate) fn remove(&self, request: &Arc<ActiveRequest>) {
        let mut requests = self.requests.lock();
        requests.retain(|other| !Arc::ptr_eq(other, request));
        self.changed.notify_all();
    }

    pub(crate) fn note(&self, finished: Finished) {
        let mut recent = self.recent.lock();
        recent.truncate(MOST_RECENT - 1);
        recent.push_front(finished);
        *self.last_ended.lock() = Some(Instant::now());
    }

    /// When a request or a background job last ended.
    pub fn last_ended(&self) -> Option<Instant> {
        *self.last_ended.lock()
    }

    pub fn recent(&self) -> Vec<Finished> {
        self.recent.lock().iter().cloned().collect()
    }

    pub fn running(&self) -> Vec<Running> {
        let describe = |request: &Arc<ActiveRequest>| Running {
            source: request.source.clone(),
            is_ahead: request.process.is_some(),
            stage: *request.stage.lock(),
            elapsed: request.began.elapsed(),
            expected_time: request.cost.map(|cost| cost.time),
            expected_memory: request.cost.map(|cost| cost.peak_memory),
        };
        self.requests.lock().iter().map(describe).collect()
    }

    pub fn reserved_memory(&self) -> u64 {
        let requests = self.requests.lock();
        requests.iter().map(|it| it.reserved.load(SeqCst)).sum()
    }

    /// Waits for an older request that is making the same result, for as long as that is worth it.
    /// Returns whether there was one.
    pub(crate) fn wait_for_duplicate(
        &self,
        own: &Arc<ActiveRequest>,
        view: &View,
        connection: &Connection,
    ) -> io::Result<bool> {
        let is_useful = |other: &ActiveRequest| {
            !other.is_cancelled() && other.inputs.get().is_none_or(|it| view.has_no_event(it))
        };
        let mut requests = self.requests.lock();
        let mut older = requests.iter().take_while(|it| !Arc::ptr_eq(it, own));
        let is_leader = |it: &&Arc<ActiveRequest>| {
            it.key == own.key && it.mode.satisfies(own.mode) && is_useful(it)
        };
        let Some(mut leader) = older.find(is_leader).cloned() else {
            return Ok(false);
        };
        own.set_stage(Stage::Joined);
        let mut progress = ProgressCheck::default();
        loop {
            let is_listed = requests.iter().any(|it| Arc::ptr_eq(it, &leader));
            if !is_listed && leader.is_answered.load(SeqCst) {
                break;
            }
            let is_worth_it = || own.is_unawaited() || progress.is_worth_waiting_for(&leader);
            if !is_listed
                || !is_useful(&leader)
                || !MutexGuard::unlocked(&mut requests, is_worth_it)
            {
                // When the leader is given up, the oldest waiter takes its place.
                let older = requests.iter().take_while(|it| !Arc::ptr_eq(it, own));
                match older.filter(|it| it.began > leader.began).find(is_leader) {
                    Some(next) => leader = Arc::clone(next),
                    None => break,
                }
            } else if requests.iter().any(|it| Arc::ptr_eq(it, &leader)) {
                // Poll less often as requests grow: hundreds waking at every tick would block the
                // heartbeats.
                let sleep = TICK * (1 + requests.len() as u32 / 16);
                self.changed.wait_for(&mut requests, sleep);
            }
            connection.check_still_connected()?;
        }
        own.set_stage(Stage::Comparing);
        Ok(true)
    }

    /// Whether another launcher, whose work this request is waiting for, is making progress.
    pub(crate) fn is_worth_waiting_for(
        &self,
        own: &ActiveRequest,
        launcher: u32,
        progress: &mut ProgressCheck,
    ) -> bool {
        own.set_stage(Stage::Joined);
        let requests = self.requests.lock().clone();
        let other = requests.iter().find(|it| it.launcher == launcher);
        own.is_unawaited() || other.is_none_or(|other| progress.is_worth_waiting_for(other))
    }
}
