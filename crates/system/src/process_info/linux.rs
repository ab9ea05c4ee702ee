//! Reading the state of other processes on Linux.

use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use procfs::process::{self, Stat};
use rustix::process::{Pid, Signal, kill_process};

use crate::process::process_tree;

/// From this `nice` value on, a process gets a tenth of its share or less.
const YIELDING_NICE: i64 = 10;

/// A process as it was when it was looked at.
pub struct Process(Stat);

impl Process {
    pub fn with_id(pid: u32) -> Option<Self> {
        let stat = process::Process::new(pid as i32).and_then(|it| it.stat());
        stat.ok().filter(|stat| stat.state != 'Z').map(Self)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let all = process::all_processes().into_iter().flatten().flatten();
        all.filter_map(|process| process.stat().ok().map(Self))
    }

    pub fn name(&self) -> &str {
        &self.0.comm
    }

    pub fn id(&self) -> u32 {
        self.0.pid as u32
    }

    /// Unlike the id, no later process has the same.
    pub fn identity(&self) -> (u32, u64) {
        (self.id(), self.0.starttime)
    }

    pub fn session(&self) -> u32 {
        self.0.session as u32
    }

    pub fn parent(&self) -> Option<Self> {
        Self::with_id(self.0.ppid as u32)
    }

    pub fn is_alive(&self) -> bool {
        Self::with_id(self.id()).is_some_and(|now| now.0.starttime == self.0.starttime)
    }

    /// `None` for another user's.
    pub fn working_folder(&self) -> Option<PathBuf> {
        process::Process::new(self.0.pid).ok()?.cwd().ok()
    }

    pub fn arguments(&self) -> Vec<String> {
        let line = process::Process::new(self.0.pid).and_then(|it| it.cmdline());
        line.unwrap_or_default()
    }
}

/// Of a process and all that it has started.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub processor_time: Duration,
    pub resident_bytes: u64,
    /// One of them has a low priority, and is running or waiting for a processor or a disk.
    pub is_yielding: bool,
    pub is_stopped: bool,
}

impl Usage {
    pub fn of(top: u32) -> Self {
        let mut usage = Self::default();
        for Process(stat) in process_tree(top).into_iter().filter_map(Process::with_id) {
            let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64;
            usage.processor_time +=
                Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
            usage.resident_bytes += stat.rss * procfs::page_size();
            let is_low = stat.nice >= YIELDING_NICE || stat.policy == Some(libc::SCHED_IDLE as u32);
            usage.is_yielding |= is_low && matches!(stat.state, 'R' | 'D');
            usage.is_stopped |= matches!(stat.state, 'T' | 't');
        }
        usage
    }
}

/// Kills every process in the session of a child that was started with [`crate::run_in_new_session`], also
/// those in groups of their own, as Ninja's commands are. The child may have been reaped already:
/// a session's id is not given out again while the session has members.
pub fn kill_session(child: &Child) {
    let members = Process::all().filter(|process| process.session() == child.id());
    for pid in members.filter_map(|member| Pid::from_raw(member.0.pid)) {
        let _ = kill_process(pid, Signal::KILL);
    }
}
