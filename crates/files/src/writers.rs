//! Files that a process could be writing to through `mmap`.
//!
//! Such a write raises no event, and only the first one to a page moves the file's timestamps. So
//! a file is trusted only while nobody has it open for writing. That is tested when the file is
//! first looked at, and again after anyone has opened it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};
use std::{fs, io, mem, thread};

use bstr::BString;
use parking_lot::Mutex;
use recut_system::{self as os, Backing, FileSystem, OpenEvent, OpenWatcher, Stamp, WatchId};
use rustc_hash::FxHashMap;

use crate::allowance::Allowance;
use crate::tree::Tree;

/// Package managers replace the files in these folders, and never write to them in place.
const INSTALLED: [&str; 9] = [
    "/usr", "/lib", "/lib64", "/bin", "/etc", "/opt", "/nix", "/gnu", "/snap",
];
/// How often a file is tested in the background between two requests. The test opens the file, so
/// two daemons that watch it would otherwise keep each other busy for ever.
const MOST_BACKGROUND_TESTS: u8 = 2;
/// Lets opens gather, so that the thread does not wake for each, and tests a header only once when
/// a compile and its preprocessor run both open it.
const BACKGROUND_DELAY: Duration = Duration::from_millis(10);
/// For how long one list of all mappings serves files that have not changed since it was made.
const MAPPINGS_LIFETIME: Duration = Duration::from_millis(250);

/// How a later write to a file would be noticed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteDetection {
    Events,
    Stamp,
    /// The file is open for writing.
    None,
}

type Identity = (u64, u64);

/// Tests whether the file has a writer and, with `opens`, again after each open. `written` is the
/// time of its last known write.
pub(crate) fn examine(
    path: &Path,
    stamp: &Stamp,
    file_system: FileSystem,
    written: SystemTime,
    opens: Option<&Opens>,
) -> (WriteDetection, Backing) {
    let Ok(file) = os::open_without_blocking(path) else {
        return (WriteDetection::Stamp, Backing::Other);
    };
    let (identity, backing) = (stamp.identity(), Backing::of(&file));
    // A network file system refuses leases for reasons of its own.
    let has_writer = || os::has_writer(&file).filter(|_| file_system.is_on_this_host());
    let mut answer = has_writer();
    let is_watched = answer == Some(false) && opens.is_some_and(|it| it.watch(path, identity));
    if is_watched {
        // A writer may have come before the watch was in place.
        answer = has_writer();
    }
    let detection = match answer {
        Some(true) => WriteDetection::None,
        _ if backing == Backing::Overlay && is_mapped(path, stamp, written) => WriteDetection::None,
        Some(false) if is_watched => WriteDetection::Events,
        Some(false) => WriteDetection::Stamp,
        None if INSTALLED.iter().any(|folder| path.starts_with(folder)) => WriteDetection::Events,
        None => {
            os::write_back(&file);
            WriteDetection::Stamp
        }
    };
    (detection, backing)
}

fn is_mapped(path: &Path, stamp: &Stamp, written: SystemTime) -> bool {
    type Mappings = Vec<(u64, OsString)>;
    static LAST: Mutex<(SystemTime, Mappings)> = Mutex::new((SystemTime::UNIX_EPOCH, Vec::new()));
    let is_among = |mappings: &Mappings| {
        let mut all = mappings.iter();
        all.any(|(inode, name)| *inode == stamp.inode && path.file_name() == Some(name))
    };
    let (mut last, now) = (LAST.lock(), SystemTime::now());
    if last.0 <= written.max(now - MAPPINGS_LIFETIME) || is_among(&last.1) {
        *last = (now, os::writable_mappings());
    }
    is_among(&last.1)
}

/// Watches for opens, in a separate queue because they would flood the watcher's. Each watch
/// reports one open and ends, and the test for writers that follows sets a new one.
pub(crate) struct Opens {
    tree: Arc<Mutex<Tree>>,
    state: Mutex<State>,
    /// Counts the batches of tests.
    tests: AtomicU64,
}

struct State {
    watcher: OpenWatcher,
    allowance: Arc<Allowance>,
    files: FxHashMap<Identity, Watched>,
    by_watch: FxHashMap<WatchId, Identity>,
    /// Opened, and left for the next request to test.
    postponed: Vec<Identity>,
    requests: u64,
}

#[derive(Default)]
struct Watched {
    /// The real paths by which it was looked at, the latest last.
    paths: Vec<BString>,
    watch: Option<WatchId>,
    was_opened: bool,
    /// A value of [`State::requests`], and the background tests since.
    background_tests: (u64, u8),
}

impl Opens {
    pub fn new(tree: Arc<Mutex<Tree>>, allowance: Arc<Allowance>) -> io::Result<Arc<Self>> {
        let state = State {
            watcher: OpenWatcher::new()?,
            allowance,
            files: FxHashMap::default(),
            by_watch: FxHashMap::default(),
            postponed: Vec::new(),
            requests: 0,
        };
        Ok(Arc::new(Self {
            tree,
            state: Mutex::new(state),
            tests: AtomicU64::new(0),
        }))
    }

    /// Keeps up with the compilers, so that a hit seldom has anything left to test.
    pub fn test_in_background(self: &Arc<Self>) -> io::Result<()> {
        let queue = self.state.lock().watcher.try_clone()?;
        let opens = Arc::clone(self);
        let run = move || {
            loop {
                queue.wait();
                thread::sleep(BACKGROUND_DELAY);
                let mut state = opens.state.lock();
                let mut opened = state.read_opened();
                opened.retain(|identity| state.may_test_in_background(*identity));
                opens.test(&mut state, opened);
            }
        };
        let thread = thread::Builder::new().name("opens".into());
        thread.spawn(run).map(drop)
    }

    /// Returns when the tree knows of every writer that came before this call and is still there.
    pub fn catch_up(&self) {
        let mut state = self.state.lock();
        state.requests += 1;
        let mut opened = state.read_opened();
        opened.append(&mut mem::take(&mut state.postponed));
        self.test(&mut state, opened);
    }

    pub fn tests(&self) -> u64 {
        self.tests.load(SeqCst)
    }

    fn watch(&self, path: &Path, identity: Identity) -> bool {
        let (mut state, name) = (self.state.lock(), os::bytes(path));
        let paths = &mut state.files.entry(identity).or_default().paths;
        paths.retain(|other| other != name);
        paths.push(name.into());
        state.watch(path, identity)
    }

    fn test(&self, state: &mut State, opened: Vec<Identity>) {
        for &identity in &opened {
            if !state.is_free_of_writers(identity) {
                for path in state.forget(identity) {
                    self.tree.lock().note_change(&path, false);
                }
            }
        }
        self.tests.fetch_add(u64::from(!opened.is_empty()), SeqCst);
    }
}

impl State {
    /// The files whose watches have ended with an open.
    fn read_opened(&mut self) -> Vec<Identity> {
        let mut opened = Vec::new();
        for event in self.watcher.take_events() {
            let (OpenEvent::Opened(watch) | OpenEvent::Ended(watch)) = event else {
                opened = self.files.keys().copied().collect();
                continue;
            };
            if let Some(&identity) = self.by_watch.get(&watch)
                && let Some(file) = self.files.get_mut(&identity)
            {
                // A new watch can be set only once the kernel has ended the old one.
                match (event, file.was_opened) {
                    (OpenEvent::Opened(_), _) => file.was_opened = true,
                    (_, true) => opened.push(identity),
                    // It was deleted.
                    (_, false) => drop(self.forget(identity)),
                }
            }
        }
        opened
    }

    fn may_test_in_background(&mut self, identity: Identity) -> bool {
        let Some(file) = self.files.get_mut(&identity) else {
            return false;
        };
        let (since, count) = file.background_tests;
        let count = if since == self.requests { count } else { 0 };
        if count < MOST_BACKGROUND_TESTS {
            file.background_tests = (self.requests, count + 1);
        } else {
            self.postponed.push(identity);
        }
        count < MOST_BACKGROUND_TESTS
    }

    /// The watch comes after this open, which would end it, and before the test, so that no writer
    /// slips in between.
    fn is_free_of_writers(&mut self, identity: Identity) -> bool {
        let Some(path) = self.files.get(&identity).and_then(|it| it.paths.last()) else {
            return true;
        };
        let path = os::path(path).to_owned();
        let is_same = |found: fs::Metadata| Stamp::of(&found).identity() == identity;
        // A FIFO may have taken its place, even its inode. Opening that would release a writer who
        // waits for the compiler.
        fs::metadata(&path).is_ok_and(|found| found.is_file())
            && os::open_without_blocking(&path).is_ok_and(|file| {
                file.metadata().is_ok_and(is_same)
                    && self.watch(&path, identity)
                    && os::has_writer(&file) == Some(false)
            })
    }

    fn watch(&mut self, path: &Path, identity: Identity) -> bool {
        // An open has ended the file's watch, and another file may have taken its place since.
        let is_watched = self.files.get(&identity).is_some_and(|it| !it.was_opened);
        let has_room = is_watched || self.allowance.take();
        let Some(Ok(watch)) = has_room.then(|| self.watcher.watch(path)) else {
            return false;
        };
        let file = self.files.entry(identity).or_default();
        if file.watch != Some(watch) {
            file.was_opened = false;
            if let Some(old) = file.watch.replace(watch) {
                self.by_watch.remove(&old);
            }
            self.by_watch.insert(watch, identity);
        }
        true
    }

    /// Returns its paths.
    fn forget(&mut self, identity: Identity) -> Vec<BString> {
        let file = self.files.remove(&identity).unwrap_or_default();
        if let Some(watch) = file.watch {
            self.by_watch.remove(&watch);
            self.watcher.unwatch(watch);
        }
        file.paths
    }
}
