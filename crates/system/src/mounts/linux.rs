//! The mount table on Linux.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::event::PollFlags;

use crate::files::device;
use crate::poll::has_event;

const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58F6;
const OVERLAY: u32 = 0x794C_7630;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    /// Every change goes through this kernel and raises an event.
    Local,
    /// An overlay: local, but a change to one of its layers raises no event.
    Layered,
    /// Network, FUSE or unknown.
    Other,
    /// Like `/proc`: the contents depend on who reads them, and when.
    Synthetic,
}

impl FileSystem {
    pub fn at(path: &Path) -> Self {
        const LOCAL: [u32; 10] = [
            0xEF53,      // ext2, ext3, ext4
            0x5846_5342, // XFS
            0x9123_683E, // Btrfs
            0xF2F5_2010, // F2FS
            0x2FC1_2FC1, // ZFS
            0xCA45_1A4E, // bcachefs
            0x7371_7368, // SquashFS
            0xE0F5_E1E2, // EROFS
            TMPFS,
            RAMFS,
        ];
        const PROC_AND_SYS: [u32; 2] = [0x9FA0, 0x6265_6572];
        let magic = rustix::fs::statfs(path).map_or(0, |found| found.f_type as u32);
        match magic {
            // The layers of a container's root cannot be reached from inside it.
            OVERLAY if is_on_root_mount(path) => Self::Local,
            OVERLAY => Self::Layered,
            _ if LOCAL.contains(&magic) => Self::Local,
            _ if PROC_AND_SYS.contains(&magic) => Self::Synthetic,
            _ => Self::Other,
        }
    }

    pub fn is_on_this_host(self) -> bool {
        matches!(self, Self::Local | Self::Layered)
    }
}

/// Goes by a folder, because a file in an overlay may report the device of its layer.
fn is_on_root_mount(path: &Path) -> bool {
    let device_at = |path: &Path| fs::metadata(path).ok().as_ref().map(device);
    path.ancestors()
        .find(|path| path.is_dir())
        .and_then(device_at)
        == device_at("/".as_ref())
}

/// Where a file's pages are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    /// tmpfs or ramfs, where a write through a mapping may move no timestamp at all.
    Memory,
    /// A mapping holds the file of a layer, so a lease shows it only until its descriptor is closed.
    Overlay,
    Other,
}

impl Backing {
    pub fn of(file: &File) -> Self {
        let magic = rustix::fs::fstatfs(file).map_or(0, |found| found.f_type as u32);
        match magic {
            TMPFS | RAMFS => Self::Memory,
            OVERLAY => Self::Overlay,
            _ => Self::Other,
        }
    }
}

pub struct MountTable(File);

impl MountTable {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/mountinfo").map(Self)
    }

    /// Whether anything was mounted or unmounted since the last call.
    pub fn changed(&self) -> bool {
        has_event(&self.0, PollFlags::PRI)
    }
}
