//! The campaign's folders and disks, and commands that run there.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::versions::Versions;
use crate::toolchain::Toolchain;
use crate::{files, process};

/// Whatever takes longer hangs.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// Few enough files for eviction to race with hits.
const SETTINGS: &str = "ahead = true\nprepare_above = 0\nmax_files = 300\n";

pub struct Site {
    pub root: PathBuf,
    pub work: PathBuf,
    pub cache_disk: PathBuf,
    /// Holds the runtime folders.
    pub runtime_disk: PathBuf,
    pub versions: Versions,
    pub clang: String,
}

impl Site {
    pub fn set_up(root: &Path, recut: &Path, other_versions: &[PathBuf]) -> Result<Self> {
        // Anywhere else, its faults would strike the user's own daemons.
        let own_id = fs::read_link("/proc/self")?;
        ensure!(own_id == Path::new("2"), "not in a namespace of its own");
        // SAFETY: takes no arguments and cannot fail.
        let user = unsafe { libc::geteuid() };
        let site = Self {
            root: root.into(),
            work: root.join("work"),
            cache_disk: root.join("disk"),
            runtime_disk: format!("/tmp/recut-{user}").into(),
            versions: Versions::set_up(root, recut, other_versions)?,
            clang: Toolchain::chosen_or_gcc_and_clang(&[])?.remove(1).c,
        };
        for disk in [&site.cache_disk, &site.runtime_disk] {
            process::run(Command::new("mkdir").args(["-p", "-m", "700"]).arg(disk))?;
            let tmpfs = ["-t", "tmpfs", "-o", "size=48m,mode=700", "disk"];
            process::run(Command::new("mount").args(tmpfs).arg(disk))?;
        }
        for folder in ["work/out", "tmp", "home"] {
            fs::create_dir_all(root.join(folder))?;
        }
        files::write(&root.join("config.toml"), SETTINGS).map(|()| site)
    }

    /// Removing a folder elsewhere takes away what is mounted on it here.
    pub fn check_disks(&self) -> Result<()> {
        for disk in [&self.cache_disk, &self.runtime_disk] {
            let is_mounted = fs::metadata(disk)?.dev() != fs::metadata(disk.join(".."))?.dev();
            ensure!(is_mounted, "{} is no longer the campaign's", disk.display());
        }
        Ok(())
    }

    pub fn cache(&self) -> PathBuf {
        self.cache_disk.join("cache")
    }

    /// With captured output and a process group of its own.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.work)
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| name == "PATH"))
            .env("HOME", self.root.join("home"))
            .env("TMPDIR", self.root.join("tmp"))
            .env("RECUT_DIR", self.cache())
            .env("RECUT_CONFIG", self.root.join("config.toml"))
            .env("RECUT_LOG", "debug")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        command
    }

    pub fn recut(&self) -> Command {
        self.command(self.versions.recut())
    }

    /// A command of recut's may fail during a fault, but it has to end.
    pub fn ask(&self, arguments: &[&str]) -> Result<Output> {
        finish(self.recut().args(arguments).spawn()?)
            .with_context(|| format!("`recut {}`", arguments.join(" ")))
    }

    /// What daemons have logged since the last call.
    pub fn take_logs(&self) -> String {
        let is_log = |path: &PathBuf| path.file_stem() == Some("log".as_ref());
        let take = |path: PathBuf| {
            let aside = path.with_file_name("taken");
            fs::rename(path, &aside).ok()?;
            Some(recut_tests::process::text(&files::take(&aside).ok()??))
        };
        let logs = files_in(&self.runtime_disk).into_iter().filter(is_log);
        logs.filter_map(take).collect()
    }
}

/// Waits until the child has exited and nothing holds its output open.
pub fn finish(child: Child) -> Result<Output> {
    let ended = recut_tests::process::within(PATIENCE, || child.wait_with_output());
    Ok(ended.context("it hangs")??)
}

/// Sorted. They come and go while they are listed.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let files = entries.flatten().filter(|it| it.file_type().is_file());
    files.map(|file| file.into_path()).collect()
}
