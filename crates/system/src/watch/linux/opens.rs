//! Hearing that a file has been opened, through inotify.

use std::collections::HashSet;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::{fs, io};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::poll::wait_until_readable;

/// A set of watches, each of which reports one open of its file and then ends.
pub struct OpenWatcher(OwnedFd);

/// A file keeps its id for as long as its watch lasts, even if it is watched again by another path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenEvent {
    /// The file was opened, and [`Self::Ended`] will follow.
    Opened(WatchId),
    /// The watch is gone: the file was opened or deleted, or the watch was removed.
    Ended(WatchId),
    /// Events were lost, so any of the files may have been opened.
    Overflow,
}

impl OpenWatcher {
    pub fn new() -> io::Result<Self> {
        let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
        Ok(Self(inotify::init(flags)?))
    }

    /// A second handle to the same watches and events, so that a thread can wait without a lock.
    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Does not follow a symbolic link at the end of `path`.
    pub fn watch(&self, path: &Path) -> io::Result<WatchId> {
        let flags = WatchFlags::OPEN | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
        Ok(WatchId(inotify::add_watch(&self.0, path, flags)?))
    }

    /// The watch may have ended already.
    pub fn unwatch(&self, watch: WatchId) {
        let _ = inotify::remove_watch(&self.0, watch.0);
    }

    /// Blocks until there is an event, and leaves it in the queue. Returns early on a signal.
    pub fn wait(&self) {
        wait_until_readable(&self.0);
    }

    /// Empties the queue, oldest event first. It does not block.
    pub fn take_events(&self) -> Vec<OpenEvent> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        let mut events = Vec::new();
        while let Ok(event) = reader.next() {
            let (flags, watch) = (event.events(), WatchId(event.wd()));
            events.push(if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                OpenEvent::Overflow
            } else if flags.contains(ReadFlags::IGNORED) {
                OpenEvent::Ended(watch)
            } else {
                OpenEvent::Opened(watch)
            });
        }
        events
    }
}

/// The number of watches in all inotify instances of this process.
pub fn own_inotify_watches() -> usize {
    let descriptors = fs::read_dir("/proc/self/fdinfo").into_iter().flatten();
    let texts = descriptors.filter_map(|it| fs::read_to_string(it.ok()?.path()).ok());
    // Two descriptors may stand for one instance.
    let mut watches = HashSet::new();
    for text in texts {
        watches.extend(
            text.lines()
                .filter(|it| it.starts_with("inotify "))
                .map(str::to_owned),
        );
    }
    watches.len()
}

/// Whether this user is below the kernel's limit on inotify instances.
pub fn may_make_inotify_instance() -> bool {
    OpenWatcher::new().is_ok()
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn a_watch_reports_one_open_or_ends_with_its_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.h");
        fs::write(&path, "").unwrap();
        let watcher = OpenWatcher::new().unwrap();
        let watch = watcher.watch(&path).unwrap();
        assert_eq!(watcher.take_events(), []);

        File::open(&path).unwrap();
        File::open(&path).unwrap();
        watcher.try_clone().unwrap().wait();
        let expected = [OpenEvent::Opened(watch), OpenEvent::Ended(watch)];
        assert_eq!(watcher.take_events(), expected);

        let watch = watcher.watch(&path).unwrap();
        fs::remove_file(&path).unwrap();
        watcher.wait();
        assert_eq!(watcher.take_events(), [OpenEvent::Ended(watch)]);
    }
}
