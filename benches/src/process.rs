//! Running programs, and what they cost.

use std::fs;
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::files;

/// Runs to the end, whatever the exit status.
pub fn capture(command: &mut Command) -> Result<Output> {
    command
        .output()
        .with_context(|| format!("cannot start {}", command.get_program().display()))
}

/// Returns stdout. A failure is an error that quotes what the program printed.
pub fn run(command: &mut Command) -> Result<String> {
    let output = capture(command)?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{command:?} failed ({}):\n{stdout}{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(stdout)
}

/// Seconds from before the process starts until after it has exited successfully.
pub fn time(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    run(command)?;
    Ok(start.elapsed().as_secs_f64())
}

/// CPU seconds of all descendants that have been waited for. A daemon is not among them.
pub fn children_cpu() -> f64 {
    // SAFETY: `rusage` is plain data, and `getrusage` only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum()
}

/// CPU seconds of a running process and of the children that it has waited for.
pub fn cpu_of(pid: u64) -> Result<f64> {
    const FIELDS_FROM_NAME_TO_UTIME: usize = 11;
    let stat = files::read_text(format!("/proc/{pid}/stat").as_ref())?;
    let (_, fields) = stat.rsplit_once(')').context("unexpected /proc format")?;
    let ticks: f64 = fields
        .split_whitespace()
        .skip(FIELDS_FROM_NAME_TO_UTIME)
        .take(4)
        .map(str::parse::<f64>)
        .sum::<Result<_, _>>()?;
    // SAFETY: `sysconf` has no preconditions.
    Ok(ticks / unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as f64)
}

/// CPU seconds of a running process alone, to the nanosecond.
pub fn precise_cpu_of(pid: u64) -> Result<f64> {
    let mut clock = 0;
    // SAFETY: `timespec` is plain data, and both calls only write to their last argument.
    let (is_read, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        let is_read = libc::clock_getcpuclockid(pid as _, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0;
        (is_read, time)
    };
    ensure!(is_read, "process {pid} has ended");
    Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

/// Those of all its threads.
pub fn children_of(pid: u64) -> Vec<u64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter();
    let list = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("children"));
    let lists: String = threads.flatten().flatten().flat_map(list).collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}

/// Empty once it has ended.
pub fn arguments_of(pid: u64) -> Vec<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split_terminator('\0').map(Into::into).collect()
}

pub fn peak_resident_bytes(pid: u64) -> Result<u64> {
    let status = files::read_text(format!("/proc/{pid}/status").as_ref())?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next())
        .context("unexpected /proc format")?;
    Ok(kibibytes.parse::<u64>()? * 1024)
}
