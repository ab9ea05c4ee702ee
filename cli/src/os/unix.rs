//! What Linux and macOS have in common.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, File, OpenOptions};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;
use std::{mem, ptr};

use recut_cmdline::Terminal;
use recut_system::check;

pub use super::kernel::*;
use super::{Signal, Stream, bytes};
pub(super) use std::os::unix::fs::symlink;

pub const KILL: Signal = libc::SIGKILL;

/// What makes two paths the same file.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path)
        .ok()
        .map(|found| (found.dev(), found.ino()))
}

/// `format` is that of `strftime`.
pub fn local_time(seconds: u64, format: &CStr) -> String {
    let mut text = [0_u8; 64];
    // SAFETY: all zeroes is a valid `tm`, and the buffer is as long as stated.
    let length = unsafe {
        let mut time: libc::tm = mem::zeroed();
        libc::localtime_r(&(seconds as libc::time_t), &mut time);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &time)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

pub fn copy_of_stderr() -> io::Result<File> {
    io::stderr().as_fd().try_clone_to_owned().map(File::from)
}

pub fn replace_stderr(with: &impl AsRawFd) {
    // SAFETY: descriptor 2 stays open, and nothing owns it.
    unsafe { libc::dup2(with.as_raw_fd(), 2) };
}

/// The file that a shell would run for this name.
pub fn program_file(path: PathBuf) -> PathBuf {
    path
}

pub(super) fn never_wait(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(libc::O_NONBLOCK)
}

pub(super) fn may_write(path: &Path) -> bool {
    may(path, libc::W_OK)
}

pub(super) fn may_run(path: &Path) -> bool {
    may(path, libc::X_OK)
}

fn may(path: &Path, access: libc::c_int) -> bool {
    // SAFETY: the path ends in a zero.
    CString::new(bytes(path)).is_ok_and(|path| unsafe { libc::access(path.as_ptr(), access) == 0 })
}

pub fn set_first_argument(command: &mut Command, name: &OsStr) {
    command.arg0(name);
}

/// Becomes the command. Returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Leaves `file` open in the command alone, with its number in a variable.
pub fn hand_down(command: &mut Command, variable: &str, file: File) {
    command.env(variable, file.as_raw_fd().to_string());
    // SAFETY: `fcntl` may be called between fork and exec, and the closure owns the descriptor.
    unsafe {
        command.pre_exec(move || check(libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0)).map(drop))
    };
}

/// Ends as a child did: with its code, or by its signal.
pub fn mirror(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the limit is initialised. A core of the launcher would only overwrite the child's.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

fn window_size(descriptor: libc::c_int) -> Option<libc::winsize> {
    // SAFETY: all zeroes is a valid `winsize`, which is what the request fills in.
    unsafe {
        let mut size: libc::winsize = mem::zeroed();
        (libc::ioctl(descriptor, libc::TIOCGWINSZ, &mut size) == 0).then_some(size)
    }
}

pub fn terminal() -> Option<Terminal> {
    let columns = |descriptor| window_size(descriptor).map(|size| size.ws_col);
    io::stderr().is_terminal().then(|| Terminal {
        columns: columns(2).unwrap_or(0),
        input_columns: columns(0),
    })
}

/// A terminal like the one on standard error that passes bytes through unchanged: the end to read
/// and the end to write.
pub fn pseudo_terminal() -> io::Result<(File, OwnedFd)> {
    let (rows, columns) = window_size(2).map_or((0, 0), |size| (size.ws_row, size.ws_col));
    recut_system::pseudo_terminal(rows, columns)
}

/// Standard output, if it is a socket.
pub fn output_socket() -> Option<Stream> {
    let stream = Stream::from(io::stdout().as_fd().try_clone_to_owned().ok()?);
    stream.local_addr().is_ok().then_some(stream)
}

/// The most resident bytes of any descendant that has been waited for.
pub fn peak_memory_of_children() -> u64 {
    // SAFETY: all zeroes is a valid `rusage`, which is what the call fills in.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage.ru_maxrss as u64 * RESIDENT_SIZE_UNIT
    }
}

/// Which of the files can be read without blocking. Returns early on a signal.
pub fn readable<const N: usize>(files: [Option<&File>; N], timeout: Duration) -> [bool; N] {
    let mut requests = files.map(|file| libc::pollfd {
        fd: file.map_or(-1, File::as_raw_fd),
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: there are as many requests as stated.
    unsafe { libc::poll(requests.as_mut_ptr(), N as _, timeout.as_millis() as _) };
    requests.map(|request| request.revents != 0)
}

/// Signals a child and all that it has started. A driver does not pass signals on.
pub fn signal_tree(child: u32, signal: Signal) {
    for pid in recut_system::process_tree(child) {
        // SAFETY: takes no pointers.
        unsafe { libc::kill(pid as _, signal) };
    }
}

/// Gives `handler` the signals that would end this process, and returns them.
pub(super) fn catch_signals(handler: extern "C" fn(Signal)) -> Vec<Signal> {
    let mut caught = vec![libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
    // SAFETY: all zeroes is a valid `sigaction`.
    unsafe {
        caught.retain(|&signal| {
            let mut current: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut current);
            current.sa_sigaction != libc::SIG_IGN
        });
        for &signal in &caught {
            libc::signal(signal, handler as libc::sighandler_t);
        }
        // If this is inherited as ignored, children leave no exit status.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    caught
}

pub fn pipe_file(reader: io::PipeReader) -> File {
    OwnedFd::from(reader).into()
}
