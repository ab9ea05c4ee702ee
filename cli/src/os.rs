//! The launcher's operating-system calls.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::{Duration, SystemTime};
use std::{fmt, mem, ptr};

use recut_cmdline::Terminal;
use recut_protocol::os::check;
pub use recut_protocol::os::{Stream, bytes, path};

pub type Signal = libc::c_int;
pub const KILL: Signal = libc::SIGKILL;

/// Prints a message of recut's own. Unlike `eprintln!`, it survives a closed pipe.
pub fn complain(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("recut: {message}\n").as_bytes());
}

/// What makes two paths the same file.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path)
        .ok()
        .map(|found| (found.dev(), found.ino()))
}

pub fn own_identity() -> Option<(u64, u64)> {
    identity("/proc/self/exe".as_ref())
}

pub fn is_own_program(path: &Path) -> bool {
    identity(path).is_some_and(|found| Some(found) == own_identity())
}

/// The path by which this program was started, with any links in it.
pub fn executed_path() -> Option<&'static Path> {
    // SAFETY: the kernel's string ends in a zero and lasts as long as the process.
    unsafe {
        let text = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        (!text.is_null()).then(|| path(CStr::from_ptr(text).to_bytes()))
    }
}

/// Call it only before any thread is started.
pub fn set_variable(name: &str, value: &str) {
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var(name, value) };
}

/// Makes a link, or retargets one with no moment in which it is missing.
pub fn put_link(target: &Path, link: &Path) -> io::Result<()> {
    let temporary = link.with_added_extension(format!("{}.tmp", std::process::id()));
    std::os::unix::fs::symlink(target, &temporary)?;
    fs::rename(&temporary, link).inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// Adds to a log in one write, if that can be done without waiting.
pub fn append(log: &Path, text: &str) {
    let mut options = File::options();
    options
        .append(true)
        .create(true)
        .custom_flags(libc::O_NONBLOCK);
    let _ = options
        .open(log)
        .and_then(|mut file| file.write_all(text.as_bytes()));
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

pub fn is_writable_folder(path: &Path) -> bool {
    may(path, libc::W_OK) && path.is_dir()
}

pub fn is_executable_file(path: &Path) -> bool {
    may(path, libc::X_OK) && path.is_file()
}

/// Whether replacing this file is the same as writing into it, which is what compilers may do.
pub fn is_replaceable(path: &Path) -> bool {
    match fs::symlink_metadata(path) {
        Ok(found) => found.is_file() && may(path, libc::W_OK),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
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

/// Has the command killed if this process is.
pub fn tie_to_this_process(command: &mut Command) {
    // SAFETY: `prctl` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)).map(drop))
    };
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

/// A moment such that files written before it have a timestamp no later, and files written after
/// this returns have a later one. Timestamps come from a clock that lags by up to a tick.
pub fn timestamp_boundary() -> SystemTime {
    let boundary = SystemTime::now();
    // Bounded, as the clock may be set back.
    for _ in 0..200 {
        let mut coarse = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `coarse` is valid for writing.
        unsafe { libc::clock_gettime(libc::CLOCK_REALTIME_COARSE, &mut coarse) };
        if SystemTime::UNIX_EPOCH + Duration::new(coarse.tv_sec as u64, coarse.tv_nsec as u32)
            > boundary
        {
            break;
        }
        std::thread::sleep(Duration::from_micros(250));
    }
    boundary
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
    recut_protocol::os::pseudo_terminal(rows, columns)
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
        usage.ru_maxrss as u64 * 1024
    }
}

/// A descriptor that becomes readable when the process exits, on kernels that have such.
pub fn exit_notice(pid: u32) -> Option<File> {
    // SAFETY: the descriptor is new.
    unsafe {
        let descriptor = libc::syscall(libc::SYS_pidfd_open, pid, 0);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor as _))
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
    for pid in recut_protocol::os::process_tree(child) {
        // SAFETY: takes no pointers.
        unsafe { libc::kill(pid as _, signal) };
    }
}

static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// While this lives, signals that would end the launcher are held for it to pass on.
pub struct SignalTrap {
    trapped: Vec<Signal>,
}

impl SignalTrap {
    pub fn set() -> Self {
        extern "C" fn hold(signal: Signal) {
            CAUGHT.store(signal, SeqCst);
        }
        let mut trapped = vec![libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
        // SAFETY: the handler only stores to an atomic, and all zeroes is a valid `sigaction`.
        unsafe {
            trapped.retain(|&signal| {
                let mut current: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut current);
                current.sa_sigaction != libc::SIG_IGN
            });
            for &signal in &trapped {
                libc::signal(signal, hold as extern "C" fn(Signal) as libc::sighandler_t);
            }
            // If this is inherited as ignored, children leave no exit status.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
        Self { trapped }
    }

    pub fn take(&self) -> Option<Signal> {
        Some(CAUGHT.swap(0, SeqCst)).filter(|&signal| signal != 0)
    }

    pub fn has_caught(&self) -> bool {
        CAUGHT.load(SeqCst) != 0
    }

    /// Has `signal` take effect when the trap is dropped.
    pub fn put_back(&self, signal: Signal) {
        CAUGHT.store(signal, SeqCst);
    }
}

impl Drop for SignalTrap {
    fn drop(&mut self) {
        // SAFETY: takes no pointers.
        unsafe {
            for &signal in &self.trapped {
                libc::signal(signal, libc::SIG_DFL);
            }
            if let Some(signal) = self.take() {
                libc::raise(signal);
            }
        }
    }
}

pub fn pipe_file(reader: io::PipeReader) -> File {
    OwnedFd::from(reader).into()
}
