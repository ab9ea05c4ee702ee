//! One command of the tree: running it, and telling whether a build would run it again.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};

use crate::caches::Cache;
use crate::files;
use crate::mutate::project;

#[derive(Clone, PartialEq)]
pub struct Unit {
    pub source: PathBuf,
    folder: PathBuf,
    command: Vec<String>,
    /// The path of its outputs, without an extension. All tools get the same command line.
    outputs: PathBuf,
}

#[derive(Clone)]
pub struct Run {
    pub succeeded: bool,
    pub wall: f64,
    pub cpu: f64,
    pub messages: Vec<u8>,
}

/// The files in a depfile, and when each was last written.
pub struct InputTimes(Vec<(PathBuf, Option<SystemTime>)>);

impl Unit {
    pub fn new(entry: project::Unit, outputs: PathBuf) -> Self {
        Self {
            source: entry.source,
            folder: entry.folder,
            command: entry.command,
            outputs,
        }
    }

    pub fn object(&self) -> PathBuf {
        self.outputs.with_extension("o")
    }

    pub fn compile(&self, cache: Option<&dyn Cache>) -> Result<Run> {
        let mut command = match cache {
            Some(cache) => cache.command(),
            None => Command::new(&self.command[0]),
        };
        let [depfile, log] = ["d", "log"].map(|ending| self.outputs.with_extension(ending));
        files::if_present(fs::remove_file(self.object()))?;
        let log_file = File::create(&log)?;
        command
            .args(&self.command[usize::from(cache.is_none())..])
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(depfile)
            .arg("-o")
            .arg(self.object())
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(log_file.try_clone()?)
            .stderr(log_file);
        let start = Instant::now();
        let (succeeded, cpu) = run_for_cpu(&mut command)
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Run {
            succeeded,
            wall: start.elapsed().as_secs_f64(),
            cpu,
            messages: files::read(&log)?,
        })
    }

    /// By the depfile of its last compile.
    pub fn input_times(&self) -> Result<InputTimes> {
        let rule = files::read_text(&self.outputs.with_extension("d"))?;
        let rule = rule.replace("\\\n", " ").replace("\\ ", "\0");
        let unescape = |word: &str| {
            word.replace('\0', " ")
                .replace("\\#", "#")
                .replace("$$", "$")
        };
        let paths = rule.split_whitespace().skip(1);
        let paths = paths.map(|word| self.folder.join(unescape(word)));
        let with_time = |path: PathBuf| {
            let time = written(&path);
            (path, time)
        };
        Ok(InputTimes(paths.map(with_time).collect()))
    }
}

impl InputTimes {
    pub fn into_paths(self) -> Vec<PathBuf> {
        self.0.into_iter().map(|it| it.0).collect()
    }

    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, time)| written(path) != *time)
    }
}

fn written(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|it| it.modified()).ok()
}

/// Whether it succeeded, and the CPU seconds of it and its children. The totals for this process
/// would include those of other jobs.
fn run_for_cpu(command: &mut Command) -> io::Result<(bool, f64)> {
    let pid = command.spawn()?.id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: `rusage` is plain data, and `wait4` only writes to it and to `status`.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid, &mut status, 0, &mut usage), usage)
    };
    if waited != pid {
        return Err(io::Error::last_os_error());
    }
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok((
        status == 0,
        seconds(usage.ru_utime) + seconds(usage.ru_stime),
    ))
}
