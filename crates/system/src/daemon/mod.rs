//! The daemon's operating-system calls.

mod idle;
mod memory;
mod power;
mod processes;
mod writers;

use std::ffi::CString;
use std::fs::{File, Metadata};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, SystemTime};
use std::{fs, io, mem, ptr};

use crate::{Stream, bytes, check, path};
pub use idle::{
    keep_session_idle, kill_group, kill_session, lower, name_program, raise, run_apart, run_idly,
    terminate_group, try_reap,
};
pub use memory::{
    available_memory, give_back_free_memory, give_back_large_blocks, process_limit,
    room_in_own_group, room_in_process, use_one_arena,
};
pub use power::is_on_battery;
pub use processes::{Process, Usage};
use serde::{Deserialize, Serialize};
pub use writers::{Backing, has_writer, writable_mappings, write_back};

const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58F6;
const OVERLAY: u32 = 0x794C_7630;

/// What `stat` says that changes when a file does.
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
    let is_null = found.file_type().is_char_device() && found.rdev() == libc::makedev(1, 3);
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
        let Ok(name) = CString::new(bytes(path)) else {
            return Self::Other;
        };
        // SAFETY: all zeroes is a valid `statfs`, and the path ends in a zero.
        let magic = unsafe {
            let mut found: libc::statfs = mem::zeroed();
            libc::statfs(name.as_ptr(), &mut found);
            found.f_type as u32
        };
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
    let device = |path: &Path| Stamp::at(path).map(|stamp| stamp.device);
    path.ancestors().find(|path| path.is_dir()).and_then(device) == device("/".as_ref())
}

/// Has a network file system ask its server about a file, as it does when a compiler opens one.
/// A plain `stat` may be answered from memory for a minute after another host's write.
pub fn revalidate(path: &Path) {
    let Ok(name) = CString::new(bytes(path)) else {
        return;
    };
    let flags = libc::AT_STATX_FORCE_SYNC | libc::AT_SYMLINK_NOFOLLOW;
    // SAFETY: all zeroes is a valid `statx`, and the path ends in a zero.
    let answer = unsafe {
        let mut found: libc::statx = mem::zeroed();
        let wanted = libc::STATX_BASIC_STATS;
        libc::statx(libc::AT_FDCWD, name.as_ptr(), flags, wanted, &mut found)
    };
    // A sandbox may forbid the call.
    if answer != 0 {
        let _ = open_without_blocking(path);
    }
}

/// Opens for reading without ever waiting, even if a FIFO has just taken the file's place.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
}

/// A file on no disk.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name ends in a zero, and the descriptor is new.
    unsafe {
        let made = libc::syscall(libc::SYS_memfd_create, c"recut".as_ptr(), libc::MFD_CLOEXEC);
        Ok(File::from_raw_fd(check(made as _)?))
    }
}

pub struct MountTable(File);

impl MountTable {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/mountinfo").map(Self)
    }

    /// Whether anything was mounted or unmounted since the last call.
    pub fn changed(&self) -> bool {
        has_event(&self.0, libc::POLLPRI)
    }
}

pub fn wait_until_readable(file: &impl AsRawFd) {
    poll(file, libc::POLLIN, -1);
}

fn has_event(file: &impl AsRawFd, events: libc::c_short) -> bool {
    poll(file, events, 0)
}

fn poll(file: &impl AsRawFd, events: libc::c_short, milliseconds: libc::c_int) -> bool {
    let mut request = libc::pollfd {
        fd: file.as_raw_fd(),
        events,
        revents: 0,
    };
    // SAFETY: one request, as stated.
    unsafe { libc::poll(&mut request, 1, milliseconds) != 0 }
}

/// Sends a few bytes if that can be done at once.
pub fn send_without_blocking(stream: &Stream, bytes: &[u8]) {
    let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    // SAFETY: the buffer is as long as stated.
    unsafe {
        libc::send(
            stream.as_raw_fd(),
            bytes.as_ptr().cast(),
            bytes.len(),
            flags,
        )
    };
}

/// Whether the other end has gone away.
pub fn is_hung_up(stream: &Stream) -> bool {
    has_event(stream, libc::POLLRDHUP)
}

/// For children, which may write in the user's tree. The daemon's own umask is the cache's.
static INHERITED_UMASK: AtomicU32 = AtomicU32::new(0o077);

/// Undoes what a build tool may have passed down. A pipe or jobserver descriptor kept open here
/// would keep the build from ending. Call it before opening anything.
pub fn shed_inheritance() {
    let listed = fs::read_dir("/proc/self/fd").map(|entries| {
        entries
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    });
    let descriptors: Vec<libc::c_int> = listed.unwrap_or_else(|_| (3..4096).collect());
    // SAFETY: nothing in this process owns a descriptor above 2 yet, and the structures passed
    // are initialised.
    unsafe {
        for descriptor in descriptors.into_iter().filter(|&descriptor| descriptor > 2) {
            libc::close(descriptor);
        }
        let mut none: libc::sigset_t = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        INHERITED_UMASK.store(libc::umask(0o077) & 0o077, Relaxed);
        let mut limit: libc::rlimit = mem::zeroed();
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// Continues in a child with a session of its own, while the caller's process exits with success.
/// Call it before starting any thread.
pub fn detach() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // SAFETY: there is one thread, so the child is a complete copy.
    unsafe {
        if check(libc::fork())? != 0 {
            exit_now();
        }
        check(libc::setsid())?;
        for standard in 0..=2 {
            check(libc::dup2(null.as_raw_fd(), standard))?;
        }
    }
    Ok(())
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

/// Exits without running RocksDB's static destructors under its live threads.
pub fn exit_now() -> ! {
    // SAFETY: always allowed.
    unsafe { libc::_exit(0) }
}
