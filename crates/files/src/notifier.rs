//! Wakes the scheduler of work ahead when something changes.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Wakes one thread. A notification that comes while it is awake ends its next wait at once.
#[derive(Default)]
pub struct Notifier {
    is_pending: Mutex<bool>,
    changed: Condvar,
}

impl Notifier {
    pub fn notify(&self) {
        *self.is_pending.lock() = true;
        self.changed.notify_one();
    }

    pub fn wait(&self, at_most: Option<Duration>) {
        let mut is_pending = self.is_pending.lock();
        match at_most {
            _ if *is_pending => {}
            Some(time) => drop(self.changed.wait_for(&mut is_pending, time)),
            None => self.changed.wait(&mut is_pending),
        }
        *is_pending = false;
    }
}
