//! Looking at one directory entry on disk.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::tree::{Entry, Observation, Question};
use super::{File, Watcher, parent};
use crate::os::{self, FileSystem, Stamp};

/// Several ticks of the clock from which the kernel takes timestamps.
pub(super) const RACY_MARGIN: Duration = Duration::from_millis(50);

pub(super) fn observe(question: &Question, watcher: Option<&Watcher>) -> Observation {
    let path = os::path(&question.real);
    let before = SystemTime::now();
    let mut found = fs::symlink_metadata(path);
    let file_system = match (&found, question.parent) {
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
        file_system == FileSystem::Local && question.parent.is_none_or(|parent| parent.is_watched);
    let watcher = watcher.filter(|_| is_reported && !question.is_recheck);
    let mut is_watched = watcher.is_some();
    // A file has a watch of its own for the sake of hard links made later, in other folders.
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
    let entry = entry(question, found, file_system, is_racy);
    // A folder's own ctime moves with its contents. Its name is at least as old as its parent's
    // last change, and so is a gap.
    let parent_changed = matches!(entry, Entry::Folder { .. } | Entry::Absent)
        .then(|| Stamp::at(os::path(parent(&question.real))))
        .flatten()
        .map(|parent| parent.changed_by(file_system));
    let observed = SystemTime::now();
    Observation {
        is_watched: is_watched && !matches!(&entry, Entry::File(file) if file.stamp.links > 1),
        settled: changed
            .into_iter()
            .chain(parent_changed)
            .fold(observed, SystemTime::min),
        observed,
        entry,
    }
}

fn entry(
    question: &Question,
    found: io::Result<Metadata>,
    file_system: FileSystem,
    is_racy: bool,
) -> Entry {
    let real = &question.real;
    match found {
        _ if file_system == FileSystem::Synthetic => Entry::Special,
        Ok(found) if found.is_dir() => Entry::Folder {
            real: real.as_slice().into(),
            stamp: Box::new(Stamp::of(&found)),
            file_system,
        },
        Ok(found) if found.is_file() => Entry::File(Arc::new(File::new(
            real.clone(),
            Stamp::of(&found),
            is_racy,
            question.was_written,
        ))),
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
