//! The processes of the campaign's namespace, which are all its own.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io, ptr, thread};

pub struct Process {
    pub id: i32,
    pub name: String,
    /// It has a processor or a disk, or waits for one.
    pub is_working: bool,
    parent: i32,
    pub group: i32,
}

impl Process {
    pub fn with_id(id: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, fields) = stat.split_once(" (")?.1.rsplit_once(") ")?;
        let mut fields = fields.split(' ');
        let state = fields.next().filter(|&state| !matches!(state, "Z" | "X"))?;
        Some(Self {
            id,
            name: name.into(),
            is_working: matches!(state, "R" | "D"),
            parent: fields.next()?.parse().ok()?,
            group: fields.next()?.parse().ok()?,
        })
    }

    pub fn program(&self) -> PathBuf {
        PathBuf::from(format!("/proc/{}/exe", self.id))
    }

    pub fn signal(&self, signal: i32) {
        recut_tests::process::signal(self.id, signal);
    }

    pub fn open_descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.id)).map_or(0, |all| all.count() as u64)
    }

    /// Sets the soft limit on its descriptors, up to the hard one.
    pub fn limit_descriptors(&self, most: u64) -> io::Result<()> {
        let mut old = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: each pointer is null or to a local.
        let is_set = unsafe {
            libc::prlimit(self.id, libc::RLIMIT_NOFILE, ptr::null(), &mut old) == 0 && {
                let new = libc::rlimit {
                    rlim_cur: most.min(old.rlim_max),
                    ..old
                };
                libc::prlimit(self.id, libc::RLIMIT_NOFILE, &new, ptr::null_mut()) == 0
            }
        };
        is_set.then_some(()).ok_or_else(io::Error::last_os_error)
    }
}

/// All but the campaign itself and the shell that started it.
pub fn all() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|&id| id != 1 && id != std::process::id() as i32)
        .filter_map(Process::with_id)
        .collect()
}

/// Those that have detached.
pub fn daemons() -> Vec<Process> {
    let is_daemon = |process: &Process| process.name == "recutd" && process.parent == 1;
    all().into_iter().filter(is_daemon).collect()
}

/// The launchers and compilers that daemons run in the background.
pub fn background_jobs() -> Vec<Process> {
    let daemons = daemons();
    let is_job = |process: &Process| daemons.iter().any(|daemon| daemon.id == process.parent);
    all().into_iter().filter(is_job).collect()
}

/// Returns whether a state that nothing announces was reached in time.
pub fn poll(patience: Duration, mut is_reached: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !is_reached() {
        if began.elapsed() > patience {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}
