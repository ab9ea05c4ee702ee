//! A circuit breaker. A server that fails or is too slow is suspended, and is tried again after a
//! pause that doubles each time.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Failure;

const FIRST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Why a server is out of use, and when it is tried again. Messages call it "set aside".
#[derive(Clone, Debug)]
pub struct Suspension {
    pub failure: Failure,
    /// When it last failed.
    pub since: Instant,
    pub retry: Instant,
}

pub(crate) struct Health {
    timeout: Duration,
    state: Mutex<State>,
}

struct State {
    suspension: Option<Suspension>,
    pause: Duration,
    /// The time spent on slow misses since the last hit or quick answer.
    wasted: Duration,
}

impl State {
    fn suspend(&mut self, failure: Failure) {
        let since = Instant::now();
        self.suspension = Some(Suspension {
            failure,
            since,
            retry: since + self.pause,
        });
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
}

impl Health {
    pub fn new(timeout: Duration) -> Self {
        let state = Mutex::new(State {
            suspension: None,
            pause: FIRST_PAUSE,
            wasted: Duration::ZERO,
        });
        Self { timeout, state }
    }

    pub fn suspension(&self) -> Option<Suspension> {
        self.state.lock().suspension.clone()
    }

    pub fn suspend(&self, failure: &Failure) {
        let mut state = self.state.lock();
        if state.suspension.is_none() {
            state.suspend(failure.clone());
        }
    }

    /// A server that always just beats the timeout would otherwise hold up every miss.
    pub fn note_answer(&self, taken: Duration, is_useful: bool) {
        let mut state = self.state.lock();
        if is_useful || taken < self.timeout / 2 {
            (state.wasted, state.pause) = (Duration::ZERO, FIRST_PAUSE);
            return;
        }
        state.wasted += taken;
        if state.wasted >= self.timeout * 2 && state.suspension.is_none() {
            state.suspend(Failure::Slow);
        }
    }

    /// True once for each pause that is over.
    pub fn claim_retry(&self) -> bool {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let due = state.suspension.as_mut().filter(|it| it.retry <= now);
        due.map(|suspension| suspension.retry = now + self.timeout + FIRST_PAUSE)
            .is_some()
    }

    pub fn note_retry(&self, answer: Result<(), Failure>) {
        let mut state = self.state.lock();
        match answer {
            Ok(()) => (state.suspension, state.wasted) = (None, Duration::ZERO),
            Err(failure) => state.suspend(failure),
        }
    }

    #[cfg(test)]
    pub fn end_pause(&self) {
        self.state.lock().suspension.as_mut().unwrap().retry = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn only_slow_answers_with_nothing_add_up() {
        let health = Health::new(SECOND);
        for is_useful in [false, false, true, false, false] {
            health.note_answer(SECOND * 9 / 10, is_useful);
            assert!(health.suspension().is_none());
        }
        health.note_answer(SECOND * 9 / 10, false);
        assert_eq!(health.suspension().unwrap().failure, Failure::Slow);
    }

    #[test]
    fn pauses_double_up_to_a_limit() {
        let health = Health::new(SECOND);
        let pauses = [(); 8].map(|()| {
            health.note_retry(Err(Failure::Other));
            let suspension = health.suspension().unwrap();
            (suspension.retry - suspension.since).as_secs()
        });
        assert_eq!(pauses, [15, 30, 60, 120, 240, 480, 600, 600]);
        assert!(!health.claim_retry());
        health.end_pause();
        assert!(health.claim_retry() && !health.claim_retry());
    }
}
