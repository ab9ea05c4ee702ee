//! The stamp of a file: what `stat` shows of a change.

use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::mounts::FileSystem;
use crate::paths::path;

/// The fields of `stat` that change when a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    pub mode: u32,
    pub links: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

/// The stamp of `/dev/null`, if that is the path and the device is there.
pub fn null_device(name: &[u8]) -> Option<Stamp> {
    let found = (name == b"/dev/null").then(|| fs::metadata(path(name)).ok())??;
    let is_null = found.file_type().is_char_device() && found.rdev() == rustix::fs::makedev(1, 3);
    is_null.then(|| Stamp::of(&found))
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            mode: metadata.mode(),
            links: metadata.nlink(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Follows symbolic links.
    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.inode)
    }

    pub fn modified_second(&self) -> i64 {
        self.modified.0
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o111 != 0
    }

    /// The latest moment at which the last change can have happened, by its ctime. Unlike the
    /// mtime, no program can set that.
    pub fn changed_by(&self, file_system: FileSystem) -> SystemTime {
        let (seconds, nanoseconds) = self.changed;
        let is_coarse = nanoseconds % 10_000_000 == 0 || !file_system.is_on_this_host();
        let slack = Duration::from_secs(if is_coarse { 2 } else { 0 });
        SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32) + slack
    }
}
