use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Wakes one thread. A ring while it is awake ends its next wait at once.
#[derive(Default)]
pub struct Bell {
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.rung.notify_one();
    }

    pub fn wait(&self, at_most: Option<Duration>) {
        let mut has_rung = self.has_rung.lock();
        match at_most {
            _ if *has_rung => {}
            Some(time) => drop(self.rung.wait_for(&mut has_rung, time)),
            None => self.rung.wait(&mut has_rung),
        }
        *has_rung = false;
    }
}
