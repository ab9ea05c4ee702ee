//! Running programs, and what they cost.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use procfs::process::Process;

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
    let stat = Process::new(pid as _)?.stat()?;
    let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64;
    Ok(ticks as f64 / procfs::ticks_per_second() as f64)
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
    let threads = Process::new(pid as _).and_then(|process| process.tasks());
    let lists = threads
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|it| it.children());
    lists.flatten().map(Into::into).collect()
}

/// Empty once it has ended.
pub fn arguments_of(pid: u64) -> Vec<String> {
    let arguments = Process::new(pid as _).and_then(|process| process.cmdline());
    arguments.unwrap_or_default()
}

pub fn resident_bytes(pid: u64) -> Result<u64> {
    let kibibytes = Process::new(pid as _)?.status()?.vmrss;
    Ok(kibibytes.with_context(|| format!("process {pid} has ended"))? * 1024)
}

pub fn peak_resident_bytes(pid: u64) -> Result<u64> {
    let kibibytes = Process::new(pid as _)?.status()?.vmhwm;
    Ok(kibibytes.with_context(|| format!("process {pid} has ended"))? * 1024)
}

/// The process that listens on a socket.
pub fn listener_of(socket: &Path) -> Result<u64> {
    let stream = UnixStream::connect(socket)?;
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: `ucred` is plain data, and `getsockopt` is told its size.
    let (status, peer) = unsafe {
        let mut peer: libc::ucred = std::mem::zeroed();
        let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
        let status = libc::getsockopt(
            stream.as_raw_fd(),
            level,
            option,
            (&raw mut peer).cast(),
            &mut length,
        );
        (status, peer)
    };
    ensure!(
        status == 0,
        "cannot tell who listens on {}",
        socket.display()
    );
    Ok(peer.pid as u64)
}
