//! File-system events, applied to the tree as they come.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io};

use notify::event::ModifyKind;
use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, WatchPathConfig,
    Watcher as _,
};
use parking_lot::{Condvar, Mutex};
use recut_system::{self as os, MountTable};

use crate::allowance::Allowance;
use crate::tree::Tree;
use crate::writers::Opens;

const LONGEST_DRAIN: Duration = Duration::from_secs(1);

pub(crate) struct Watcher {
    notify: Mutex<RecommendedWatcher>,
    shared: Arc<Shared>,
    pub opens: Arc<Opens>,
    /// The marker file is named by this number, and renamed to the next for each drain.
    marker: Mutex<u64>,
    mounts: MountTable,
    allowance: Arc<Allowance>,
    has_run_out: AtomicBool,
}

/// A place in the queue of events.
#[derive(Clone, Copy)]
pub struct Marker {
    number: u64,
    /// [`Opens::tests`] when it was sent.
    tests: u64,
}

struct Shared {
    tree: Arc<Mutex<Tree>>,
    marker_folder: PathBuf,
    marker_seen: Mutex<u64>,
    marker_arrived: Condvar,
}

impl Watcher {
    pub fn start(tree: Arc<Mutex<Tree>>, marker_folder: &Path) -> anyhow::Result<Self> {
        let _ = fs::remove_dir_all(marker_folder);
        fs::create_dir(marker_folder)?;
        let shared = Arc::new(Shared {
            tree,
            marker_folder: fs::canonicalize(marker_folder)?,
            marker_seen: Mutex::new(0),
            marker_arrived: Condvar::new(),
        });
        // Opens and reads are left out, as every compile would flood the queue with them. Closes
        // are needed, because a write through `mmap` raises no other event.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let receiver = Arc::clone(&shared);
        let notify = RecommendedWatcher::new(
            move |event| receiver.receive(event),
            Config::default().with_event_kinds(kinds),
        )?;
        let allowance = Arc::new(Allowance::new());
        let watcher = Self {
            notify: Mutex::new(notify),
            opens: Opens::new(Arc::clone(&shared.tree), Arc::clone(&allowance))?,
            allowance,
            shared,
            marker: Mutex::new(0),
            mounts: MountTable::open()?,
            has_run_out: AtomicBool::new(false),
        };
        watcher.place_marker(0)?;
        watcher.opens.test_in_background()?;
        Ok(watcher)
    }

    /// Returns whether changes to this file, or to this folder's entries, will raise events.
    pub fn watch(&self, real: &Path) -> bool {
        let added = match self.allowance.take() {
            true => self.add_watch(real),
            false => Err(notify::Error::new(notify::ErrorKind::MaxFilesWatch)),
        };
        let Err(error) = added else {
            return true;
        };
        if matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
            && !self.has_run_out.swap(true, Relaxed)
        {
            tracing::warn!("out of watches, so hits are slower: raise fs.inotify.max_user_watches");
        }
        false
    }

    fn add_watch(&self, real: &Path) -> notify::Result<()> {
        let config =
            WatchPathConfig::new(RecursiveMode::NonRecursive).with_dereference_symlinks(false);
        self.notify.lock().watch_with(real, config)
    }

    pub fn has_run_out(&self) -> bool {
        self.has_run_out.load(Relaxed)
    }

    /// Returns when the tree reflects every change made before `marker` was sent or, without one,
    /// before this call. Once the marker's event has come out of the queue, so have all earlier ones.
    pub fn drain(&self, marker: Option<Marker>) {
        let shared = &self.shared;
        self.opens.catch_up();
        // A writer that had left by the time of its test shows as a close, which may be later than
        // the marker.
        let marker = marker.filter(|marker| marker.tests == self.opens.tests());
        let has_arrived = marker.or_else(|| self.send_marker()).is_some_and(|marker| {
            let awaited = marker.number;
            let mut seen = shared.marker_seen.lock();
            shared
                .marker_arrived
                .wait_while_for(&mut seen, |seen| *seen < awaited, LONGEST_DRAIN);
            *seen >= awaited
        });
        // A change of mounts is reported only once, so the lock keeps other requests out until the
        // tree is invalidated.
        let mut tree = shared.tree.lock();
        if self.mounts.changed() || !has_arrived {
            tree.invalidate_all();
        }
    }

    pub fn send_marker(&self) -> Option<Marker> {
        let mut marker = self.marker.lock();
        *marker += 1;
        let tests = self.opens.tests();
        let path_of = |number: u64| self.shared.marker_folder.join(number.to_string());
        let sent = fs::rename(path_of(*marker - 1), path_of(*marker))
            .or_else(|_| self.place_marker(*marker));
        sent.ok().map(|()| Marker {
            number: *marker,
            tests,
        })
    }

    fn place_marker(&self, number: u64) -> io::Result<()> {
        let folder = &self.shared.marker_folder;
        let _ = fs::create_dir(folder);
        if self.add_watch(folder).is_err() {
            return Err(io::Error::other("cannot watch the marker folder"));
        }
        fs::write(folder.join(number.to_string()), "")
    }
}

impl Shared {
    fn receive(&self, event: notify::Result<Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            tracing::warn!("events were lost, so every input is checked again");
            // If a marker was among them, its drain times out.
            return self.tree.lock().invalidate_all();
        };
        let may_be_removal = matches!(
            event.kind,
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        for path in &event.paths {
            match path
                .strip_prefix(&self.marker_folder)
                .ok()
                .and_then(|name| name.to_str()?.parse().ok())
            {
                Some(number) => self.see_marker(number),
                None => self
                    .tree
                    .lock()
                    .note_change(os::bytes(path), may_be_removal),
            }
        }
    }

    fn see_marker(&self, number: u64) {
        let mut seen = self.marker_seen.lock();
        if number > *seen {
            *seen = number;
            self.marker_arrived.notify_all();
        }
    }
}
