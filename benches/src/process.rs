//! Running programs, and what they cost.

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

pub fn peak_resident_bytes(pid: u64) -> Result<u64> {
    let status = files::read_text(format!("/proc/{pid}/status").as_ref())?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next())
        .context("unexpected /proc format")?;
    Ok(kibibytes.parse::<u64>()? * 1024)
}
