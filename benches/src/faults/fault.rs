//! The faults. One that lasts does so while its job edits and compiles, beside the other jobs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use recut_tests::process::signal;

use super::campaign::Campaign;
use super::processes::{self, Process, daemons};
use super::request::Request;
use super::site::{self, files_in};
use super::sources::{Edit, UNITS};
use super::versions::PROGRAMS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    KillDaemon,
    FreezeDaemon,
    KillLauncher,
    FreezeLauncher,
    KillBackgroundJob,
    TruncateStore,
    FlipStore,
    TruncateIndex,
    FlipIndex,
    DeleteCache,
    DeleteRuntimeFolder,
    FillCacheDisk,
    FillRuntimeDisk,
    ExhaustWatches,
    ExhaustDaemonDescriptors,
    ExhaustLauncherDescriptors,
    SwapVersion,
}

impl Fault {
    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("none is skipped");
        value.get_name().into()
    }
}

/// One job's turn at doing harm.
pub struct Strike<'a> {
    pub campaign: &'a Campaign<'a>,
    pub slot: usize,
    /// The unit that has been prepared.
    pub edited: usize,
    pub rng: Rng,
}

impl<'a> Strike<'a> {
    /// Returns whether it found something to strike. Only then does it count.
    pub fn inflict(&mut self, fault: Fault) -> Result<bool> {
        let site = &self.campaign.site;
        site.check_disks()?;
        self.pause(30);
        match fault {
            Fault::KillDaemon => Ok(kill_daemons()),
            Fault::FreezeDaemon => self.freeze_daemon(),
            Fault::KillLauncher => self.kill_launcher(),
            Fault::FreezeLauncher => self.freeze_launcher(),
            Fault::KillBackgroundJob => self.kill_background_job(),
            Fault::TruncateStore => self.damage(false, truncate),
            Fault::FlipStore => self.damage(false, flip_bits),
            Fault::TruncateIndex => self.damage(true, truncate),
            Fault::FlipIndex => self.damage(true, flip_bits),
            Fault::DeleteCache => Ok(delete_contents(&site.cache_disk)),
            Fault::DeleteRuntimeFolder => {
                self.campaign.read_logs()?;
                Ok(delete_contents(&site.runtime_disk))
            }
            Fault::FillCacheDisk => self.fill(&site.cache_disk),
            Fault::FillRuntimeDisk => self.fill(&site.runtime_disk),
            Fault::ExhaustWatches => self.exhaust_watches(),
            Fault::ExhaustDaemonDescriptors => self.exhaust_daemon_descriptors(),
            Fault::ExhaustLauncherDescriptors => self.exhaust_launcher_descriptors(),
            Fault::SwapVersion => self.swap_version(),
        }
    }

    /// Spreads faults over the steps of the requests that are under way.
    fn pause(&mut self, most_milliseconds: u64) {
        thread::sleep(Duration::from_micros(
            self.rng.u64(..most_milliseconds * 1000),
        ));
    }

    fn edit(&mut self, edit: Edit) -> Result<()> {
        self.campaign.sources.edit(edit, &mut self.rng)
    }

    fn start(&self, unit: usize, slot: usize) -> Result<Request<'a>> {
        Request::start(self.campaign, &UNITS[unit], UNITS[unit].mode, slot)
    }

    fn build_meanwhile(&mut self) -> Result<()> {
        for unit in [self.edited, self.rng.usize(..UNITS.len())] {
            self.edit(Edit::Function(unit))?;
            self.start(unit, self.slot)?.check()?;
            self.start(unit, self.slot)?.check()?;
        }
        Ok(())
    }

    /// So that daemons also have to start in these conditions.
    fn perhaps_restart(&mut self) {
        if self.rng.bool() {
            kill_daemons();
        }
    }

    fn freeze_daemon(&mut self) -> Result<bool> {
        let frozen = daemons();
        frozen.iter().for_each(|it| it.signal(libc::SIGSTOP));
        if self.rng.bool() {
            self.build_meanwhile()?;
        } else {
            self.edit(Edit::Any)?;
            self.pause(1500);
        }
        frozen.iter().for_each(|it| it.signal(libc::SIGCONT));
        Ok(!frozen.is_empty())
    }

    /// A request that is likely to miss, and the launcher alone or its group as a signal's target.
    fn start_victim(&mut self) -> Result<(usize, Request<'a>, i32)> {
        let unit = [self.edited, self.rng.usize(..UNITS.len())][self.rng.usize(..2)];
        let edit = [Edit::Unused, Edit::Function(unit)][self.rng.usize(..2)];
        self.edit(edit)?;
        let victim = self.start(unit, self.slot + self.campaign.jobs())?;
        self.pause(60);
        let target = victim.id() * if self.rng.bool() { 1 } else { -1 };
        Ok((unit, victim, target))
    }

    fn kill_launcher(&mut self) -> Result<bool> {
        let (unit, victim, target) = self.start_victim()?;
        signal(target, libc::SIGKILL);
        let has_struck = victim.abandon()?;
        self.start(unit, self.slot)?.check().map(|()| has_struck)
    }

    /// The same unit, and those that could share its work, have to compile meanwhile.
    fn freeze_launcher(&mut self) -> Result<bool> {
        let (unit, victim, target) = self.start_victim()?;
        signal(target, libc::SIGSTOP);
        for unit in [unit, 0, 1] {
            self.start(unit, self.slot)?.check()?;
        }
        let has_struck = Process::with_id(victim.id()).is_some();
        signal(target, libc::SIGCONT);
        victim.check().map(|()| has_struck)
    }

    fn kill_background_job(&mut self) -> Result<bool> {
        for unit in 0..3 {
            self.edit(Edit::Function(unit))?;
        }
        let waiter = self.campaign.site.recut().arg("wait").spawn()?;
        let mut jobs = Vec::new();
        processes::poll(site::PATIENCE, || {
            jobs = processes::background_jobs();
            !jobs.is_empty() || Process::with_id(waiter.id() as i32).is_none()
        });
        jobs.iter().for_each(|job| job.signal(libc::SIGKILL));
        site::finish(waiter).context("`recut wait`")?;
        if jobs.is_empty() {
            // One that started without a watcher has no jobs, and is never idle enough to leave.
            kill_daemons();
        }
        Ok(!jobs.is_empty())
    }

    /// Harms about a third of the files of the indexes, or of the store and the remembered commands.
    fn damage(
        &mut self,
        of_index: bool,
        harm: fn(&File, u64, &mut Rng) -> io::Result<()>,
    ) -> Result<bool> {
        let site = &self.campaign.site;
        let folder = if of_index { "index-v1" } else { "store" };
        let is_wanted = |path: &PathBuf| {
            let inside = path.strip_prefix(&site.root).unwrap_or(path);
            inside.iter().any(|name| name == folder)
        };
        let all = [&site.cache_disk, &site.runtime_disk].map(|disk| files_in(disk));
        let mut has_struck = false;
        for path in all.into_iter().flatten().filter(is_wanted) {
            if self.rng.u8(..3) == 0
                && let Ok(file) = File::options().read(true).write(true).open(path)
                && let length @ 1.. = file.metadata()?.len()
            {
                has_struck |= harm(&file, length, &mut self.rng).is_ok();
            }
        }
        // A daemon that goes on reads little of its index.
        if of_index && self.rng.u8(..4) > 0 {
            kill_daemons();
        }
        Ok(has_struck)
    }

    fn fill(&mut self, disk: &Path) -> Result<bool> {
        let path = disk.join("filler");
        let mut filler = File::create(&path)?;
        let mut top_up = || {
            let ended = io::copy(&mut io::repeat(1).take(1 << 30), &mut filler);
            let is_full = matches!(ended, Err(error) if error.kind() == io::ErrorKind::StorageFull);
            ensure!(is_full, "{} does not fill up", disk.display());
            Ok(())
        };
        top_up()?;
        self.perhaps_restart();
        self.build_meanwhile()?;
        top_up()?;
        // A few free blocks let some writes through, and cut others short.
        let length = filler.metadata()?.len();
        filler.set_len(length.saturating_sub(self.rng.u64(1..12) * 4096))?;
        self.build_meanwhile()?;
        crate::files::if_present(fs::remove_file(path))?;
        Ok(true)
    }

    /// These limits are those of the campaign's user namespace.
    fn exhaust_watches(&mut self) -> Result<bool> {
        let (name, most) = match self.rng.u8(..4) {
            0 => ("max_inotify_instances", 0),
            _ => ("max_inotify_watches", self.rng.u32(..40)),
        };
        let limit = Path::new("/proc/sys/user").join(name);
        fs::write(&limit, most.to_string())?;
        if most == 0 {
            kill_daemons();
        }
        self.perhaps_restart();
        self.build_meanwhile()?;
        fs::write(&limit, i32::MAX.to_string())?;
        Ok(true)
    }

    fn exhaust_daemon_descriptors(&mut self) -> Result<bool> {
        let Some(daemon) = daemons().pop() else {
            return Ok(false);
        };
        let most = (daemon.open_descriptors() + self.rng.u64(..6)).saturating_sub(4);
        if daemon.limit_descriptors(most).is_err() {
            return Ok(false);
        }
        self.build_meanwhile()?;
        // Another fault may have ended it.
        let _ = daemon.limit_descriptors(u64::MAX);
        Ok(true)
    }

    /// A hard limit under which the compiler still works. The next daemon inherits it.
    fn exhaust_launcher_descriptors(&mut self) -> Result<bool> {
        let limit = &self.campaign.launcher_descriptors;
        limit.store(self.rng.u64(8..24), SeqCst);
        kill_daemons();
        self.build_meanwhile()?;
        limit.store(0, SeqCst);
        Ok(true)
    }

    /// Both programs, or only one, as halfway through an upgrade.
    fn swap_version(&mut self) -> Result<bool> {
        let versions = &self.campaign.site.versions;
        let programs = [&PROGRAMS[..], &PROGRAMS, &PROGRAMS[..1]][self.rng.usize(..3)];
        versions.install(self.rng.usize(1..versions.count()), programs)?;
        self.build_meanwhile()?;
        let is_running = || daemons().iter().any(|it| versions.is_of_other_version(it));
        if !is_running() {
            kill_daemons();
            self.build_meanwhile()?;
        }
        let has_struck = is_running();
        versions.install(0, &PROGRAMS).map(|()| has_struck)
    }
}

fn kill_daemons() -> bool {
    let daemons = daemons();
    daemons.iter().for_each(|it| it.signal(libc::SIGKILL));
    !daemons.is_empty()
}

/// What is written meanwhile may stay, as with `rm -rf`.
fn delete_contents(disk: &Path) -> bool {
    let entries = fs::read_dir(disk).into_iter().flatten().flatten();
    let deleted = entries.filter(|entry| fs::remove_dir_all(entry.path()).is_ok());
    deleted.count() > 0
}

fn truncate(file: &File, length: u64, rng: &mut Rng) -> io::Result<()> {
    file.set_len(rng.u64(..length))
}

fn flip_bits(file: &File, length: u64, rng: &mut Rng) -> io::Result<()> {
    for _ in 0..rng.u8(1..4) {
        let (at, mut byte) = (rng.u64(..length), [0]);
        file.read_exact_at(&mut byte, at)?;
        file.write_all_at(&[byte[0] ^ (1 << rng.u8(..8))], at)?;
    }
    Ok(())
}
