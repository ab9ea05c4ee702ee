//! Looking at one directory entry on disk.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use recut_system::{self as os, Backing, FileSystem, Stamp};

use crate::file::File;
use crate::paths::parent;
use crate::tree::{Entry, Observation, PendingLookup};
use crate::watcher::Watcher;
use crate::writers::{self, WriteDetection};

/// Several ticks of the clock from which the kernel takes timestamps.
pub(crate) const RACY_MARGIN: Duration = Duration::from_millis(50);

pub(crate) fn observe(lookup: &PendingLookup, watcher: Option<&Watcher>) -> Observation {
    let path = os::path(&lookup.real);
    let before = SystemTime::now();
    let mut found = fs::symlink_metadata(path);
    let file_system = match (&found, lookup.parent) {
        (Ok(found), Some(parent))
            if !found.is_symlink() && Stamp::of(found).device != parent.device =>
        {
            FileSystem::at(path)
        }
        (_, Some(parent)) => parent.file_system,
        (_, None) => FileSystem::at(path),
    };

    if !file_system.is_on_this_host() && found.as_ref().is_ok_and(Metadata::is_file) {
        os::revalidate(path);
        found = fs::symlink_metadata(path);
    }

    let is_reported =
        file_system == FileSystem::Local && lookup.parent.is_none_or(|parent| parent.is_watched);
    let watcher = watcher.filter(|_| is_reported && (!lookup.is_recheck || lookup.was_special));
    let mut is_watched = watcher.is_some();
    // A file gets its own watch, because its folder's would miss a write through a hard link that
    // is made later elsewhere.
    if let Some(watcher) = watcher
        && found
            .as_ref()
            .is_ok_and(|found| found.is_dir() || found.is_file())
    {
        is_watched = watcher.watch(path);
        found = fs::symlink_metadata(path);
    }

    let stamp = found.as_ref().ok().map(Stamp::of);
    let changed = stamp.map(|stamp| stamp.changed_by(file_system));
    let is_racy = changed.is_some_and(|changed| changed + RACY_MARGIN > before);
    let mut was_rewritten = false;
    let entry = match found {
        _ if file_system == FileSystem::Synthetic => Entry::Special,
        Ok(found) if found.is_file() => {
            let stamp = Stamp::of(&found);
            is_watched &= stamp.links == 1;
            let watcher = watcher.filter(|_| is_watched);
            let file = observe_file(lookup, stamp, file_system, is_racy, watcher);
            is_watched &= file.detection == WriteDetection::Events;
            was_rewritten = file.was_rewritten;
            file.entry
        }
        found => other_entry(lookup, found, file_system),
    };
    // A folder's ctime changes with its contents, so it does not tell when the folder appeared. The
    // parent's last change is a bound for that, and for when an absent entry went away.
    let parent_changed = matches!(entry, Entry::Folder { .. } | Entry::Absent)
        .then(|| Stamp::at(os::path(parent(&lookup.real))))
        .flatten()
        .map(|parent| parent.changed_by(file_system));
    let observed = SystemTime::now();
    let by_stamps = (changed.into_iter().chain(parent_changed)).fold(observed, SystemTime::min);
    Observation {
        is_watched,
        was_rewritten,
        settled: match (&entry, lookup.last_event) {
            _ if was_rewritten => observed,
            // The writer may have gone on through `mmap` until it closed the file.
            (Entry::File(_), Some(event)) => by_stamps.max(event),
            _ => by_stamps,
        },
        observed,
        entry,
    }
}

struct ObservedFile {
    entry: Entry,
    detection: WriteDetection,
    was_rewritten: bool,
}

fn observe_file(
    lookup: &PendingLookup,
    stamp: Stamp,
    file_system: FileSystem,
    is_racy: bool,
    watcher: Option<&Watcher>,
) -> ObservedFile {
    let was_rewritten = match &lookup.file {
        // It had no writer then, and a new mapping's first write would have moved the stamp.
        Some(old) if old.stamp == stamp && !old.is_racy => {
            if !old.has_new_contents() {
                return ObservedFile {
                    entry: Entry::File(Arc::clone(old)),
                    detection: WriteDetection::Stamp,
                    was_rewritten: false,
                };
            }
            true
        }
        // A file server's clock may be slow, and date the change before the compile.
        Some(old) => old.stamp != stamp && !file_system.is_on_this_host(),
        None => lookup.was_special,
    };
    let changed = stamp.changed_by(file_system) + RACY_MARGIN;
    let written = lookup.last_event.map_or(changed, |it| it.max(changed));
    let (path, opens) = (os::path(&lookup.real), watcher.map(|it| &*it.opens));
    let (detection, backing) = writers::examine(path, &stamp, file_system, written, opens);
    let was_written = was_rewritten || lookup.last_event.is_some();
    let file = File::new(lookup.real.clone(), stamp, is_racy, was_written);
    let (entry, was_rewritten) = match (detection, backing) {
        (WriteDetection::None, _) => (Entry::Special, false),
        (_, Backing::Memory) => (Entry::File(Arc::new(file.in_memory())), was_rewritten),
        _ => (Entry::File(Arc::new(file)), was_rewritten),
    };
    ObservedFile {
        entry,
        detection,
        was_rewritten,
    }
}

fn other_entry(
    lookup: &PendingLookup,
    found: io::Result<Metadata>,
    file_system: FileSystem,
) -> Entry {
    let real = &lookup.real;
    match found {
        Ok(found) if found.is_dir() => Entry::Folder {
            real: real.as_slice().into(),
            stamp: Box::new(Stamp::of(&found)),
            file_system,
        },
        Ok(found) if found.is_symlink() => fs::read_link(os::path(real))
            .map_or(Entry::Special, |target| {
                Entry::Link(os::bytes(&target).into())
            }),
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::InvalidFilename
            ) =>
        {
            Entry::Absent
        }
        _ => Entry::Special,
    }
}
