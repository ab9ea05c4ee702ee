//! A circuit breaker. A server that fails or is too slow is set aside, which means not used, and is
//! tried again after a pause that doubles each time.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Failure;

const FIRST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// A server that is set aside.
#[derive(Clone, Debug)]
pub struct Absence {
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
    absence: Option<Absence>,
    pause: Duration,
    /// The time spent on slow misses since the last hit or quick answer.
    wasted: Duration,
}

impl State {
    fn set_aside(&mut self, failure: Failure) {
        let since = Instant::now();
        self.absence = Some(Absence {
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
            absence: None,
            pause: FIRST_PAUSE,
            wasted: Duration::ZERO,
        });
        Self { timeout, state }
    }

    pub fn absence(&self) -> Option<Absence> {
        self.state.lock().absence.clone()
    }

    pub fn set_aside(&self, failure: &Failure) {
        let mut state = self.state.lock();
        if state.absence.is_none() {
            state.set_aside(failure.clone());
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
        if state.wasted >= self.timeout * 2 && state.absence.is_none() {
            state.set_aside(Failure::Slow);
        }
    }

    /// True once for each pause that is over.
    pub fn claim_retry(&self) -> bool {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let due = state.absence.as_mut().filter(|it| it.retry <= now);
        due.map(|absence| absence.retry = now + self.timeout + FIRST_PAUSE)
            .is_some()
    }

    pub fn note_retry(&self, answer: Result<(), Failure>) {
        let mut state = self.state.lock();
        match answer {
            Ok(()) => (state.absence, state.wasted) = (None, Duration::ZERO),
            Err(failure) => state.set_aside(failure),
        }
    }

    #[cfg(test)]
    pub fn end_pause(&self) {
        self.state.lock().absence.as_mut().unwrap().retry = Instant::now();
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
            assert!(health.absence().is_none());
        }
        health.note_answer(SECOND * 9 / 10, false);
        assert_eq!(health.absence().unwrap().failure, Failure::Slow);
    }

    #[test]
    fn pauses_double_up_to_a_limit() {
        let health = Health::new(SECOND);
        let pauses = [(); 8].map(|()| {
            health.note_retry(Err(Failure::Other));
            let absence = health.absence().unwrap();
            (absence.retry - absence.since).as_secs()
        });
        assert_eq!(pauses, [15, 30, 60, 120, 240, 480, 600, 600]);
        assert!(!health.claim_retry());
        health.end_pause();
        assert!(health.claim_retry() && !health.claim_retry());
    }
}
