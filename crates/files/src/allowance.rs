//! Leaves half of the user's inotify watches to editors and other programs.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use recut_system as os;

/// Counting takes a line of text for each watch, so it is not repeated sooner.
const RECOUNT_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Allowance {
    most: usize,
    state: Mutex<State>,
}

struct State {
    /// An upper bound: a path may be watched twice, and a watch ends with its file.
    used: usize,
    next_count: Instant,
}

impl Allowance {
    pub fn new() -> Self {
        let names = ["fs.inotify.max_user_watches", "user.max_inotify_watches"];
        let limit = names.into_iter().filter_map(os::kernel_setting).min();
        Self {
            most: limit.map_or(usize::MAX, |limit| limit / 2),
            state: Mutex::new(State {
                used: 0,
                next_count: Instant::now(),
            }),
        }
    }

    /// Whether one more watch may be added.
    pub fn take(&self) -> bool {
        let mut state = self.state.lock();
        if state.used >= self.most && state.next_count <= Instant::now() {
            state.used = os::own_inotify_watches();
            if state.used >= self.most - self.most / 16 {
                (state.used, state.next_count) = (self.most, Instant::now() + RECOUNT_AFTER);
            }
        }
        let has_room = state.used < self.most;
        state.used += usize::from(has_room);
        has_room
    }
}
