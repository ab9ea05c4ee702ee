//! Where a daemon keeps its socket, locks, log and temporary files.

use std::io;
use std::path::{Path, PathBuf};

use recut_store::codec;
use serde::Serialize;

use crate::{RULES_VERSION, VERSION};
use recut_system as os;

/// Fixed, short and local. `TMPDIR` and `XDG_RUNTIME_DIR` differ between the shells of one user,
/// who would then get several daemons.
const BASES: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Where this user's commands are remembered for work ahead. The name outlasts versions and
/// reboots, but means nothing in a copy of the cache or on another host.
pub fn ahead_folder(cache_folder: &Path) -> PathBuf {
    let place = codec::digest(&(os::host_name(), os::bytes(cache_folder))).to_hex();
    cache_folder.join(format!("ahead/{}-{}", os::user_id(), &place[..16]))
}

/// The private folder of one daemon: one per user, host, view of the file system, cache folder
/// and version.
#[derive(Clone, Debug)]
pub struct RuntimeDir(PathBuf);

impl RuntimeDir {
    /// Finds or makes the folder for a cache folder.
    pub fn for_cache(cache_folder: &Path) -> io::Result<Self> {
        let versions = (VERSION, RULES_VERSION, env!("CARGO_PKG_VERSION"));
        let name =
            codec::digest(&(versions, os::file_system_view(), os::bytes(cache_folder))).to_hex();
        in_user_folder(|user_folder| {
            let folder = user_folder.join(&name[..16]);
            os::ensure_private_folder(&folder).map(|()| Self(folder))
        })
    }

    /// Where `sccache --start-server` leaves its settings for later calls. `address` is whatever
    /// tells this user's servers apart.
    pub fn server_note(address: &impl Serialize) -> io::Result<PathBuf> {
        let name = codec::digest(&(os::file_system_view(), address)).to_hex();
        in_user_folder(|user_folder| Ok(user_folder.join(format!("server-v1-{}", &name[..16]))))
    }

    /// A folder that [`Self::for_cache`] has made.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    /// Locked by the daemon for as long as it lives. Holds its process id.
    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    /// Locked by the launcher that is starting a daemon.
    pub fn start_lock(&self) -> PathBuf {
        self.0.join("start.lock")
    }

    /// Exists from when a launcher gives up on the daemon until one hears from it.
    pub fn unresponsive_mark(&self) -> PathBuf {
        self.0.join("unresponsive")
    }

    pub fn spill(&self) -> PathBuf {
        self.0.join("spill-v1")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    /// Holds the temporary files of requests in flight.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }
}

fn in_user_folder<T>(make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let mut problem = io::ErrorKind::NotFound.into();
    for base in BASES {
        let folder = Path::new(base).join(format!("recut-{}", os::user_id()));
        match os::ensure_private_folder(&folder).and_then(|()| make(&folder)) {
            Ok(made) => return Ok(made),
            Err(error) => problem = error,
        }
    }
    Err(problem)
}
