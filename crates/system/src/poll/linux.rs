//! Waiting for input on Linux.

use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Returns early on a signal.
pub fn wait_until_readable(file: &impl AsFd) {
    let _ = poll(&mut [PollFd::new(file, PollFlags::IN)], None);
}

/// Does not wait. A failure to find out counts as an event.
pub(crate) fn has_event(file: &impl AsFd, events: PollFlags) -> bool {
    poll(&mut [PollFd::new(file, events)], Some(&Timespec::default())) != Ok(0)
}
