use std::ffi::{CStr, OsStr, c_char};
use std::fs::{self, File, OpenOptions};
use std::io::{self, IsTerminal};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode, ExitStatus, Stdio};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant, SystemTime};
use std::{env, mem, ptr, thread};

use recut_cmdline::Terminal;
use windows_sys::Win32::Foundation::{FILETIME, WAIT_TIMEOUT};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, GetFileInformationByHandle,
};
use windows_sys::Win32::System::Console::{
    GetConsoleScreenBufferInfo, STD_ERROR_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION as Limits, JobObjectExtendedLimitInformation as LIMITS,
    QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::SystemInformation::GetSystemTimeAsFileTime;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, WaitForSingleObject};

use super::{Signal, SignalTrap, Stream};
pub(super) use std::os::windows::fs::symlink_file as symlink;

pub const KILL: Signal = libc::SIGTERM;
const SIGBREAK: Signal = 21;

/// Holds this process and its descendants, and ends them when this process ends.
static JOB: OnceLock<Option<OwnedHandle>> = OnceLock::new();

/// What makes two paths the same file.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    let mut options = File::options();
    let options = options
        .access_mode(0)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    let (file, mut found) = (options.open(path).ok()?, Default::default());
    // SAFETY: `found` is valid for writing.
    let is_known = unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) != 0 };
    let index = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
    is_known.then_some((found.dwVolumeSerialNumber.into(), index))
}

pub fn own_identity() -> Option<(u64, u64)> {
    identity(executed_path()?)
}

/// The path by which this program was started, with any links in it.
pub fn executed_path() -> Option<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::current_exe().ok());
    PATH.as_deref()
}

/// `format` is that of `strftime`.
pub fn local_time(seconds: u64, format: &CStr) -> String {
    unsafe extern "C" {
        fn strftime(text: *mut u8, size: usize, format: *const c_char, time: &libc::tm) -> usize;
    }
    let mut text = [0_u8; 128];
    // SAFETY: all zeroes is a valid `tm`, and the buffer is as long as stated.
    let length = unsafe {
        let mut time: libc::tm = mem::zeroed();
        libc::localtime_s(&mut time, &(seconds as libc::time_t));
        strftime(text.as_mut_ptr(), text.len(), format.as_ptr(), &time)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

pub fn copy_of_stderr() -> io::Result<File> {
    io::stderr()
        .as_handle()
        .try_clone_to_owned()
        .map(File::from)
}

pub fn replace_stderr(with: &impl AsHandle) {
    let former = io::stderr().as_raw_handle();
    if let Ok(copy) = with.as_handle().try_clone_to_owned() {
        // SAFETY: nothing owns a standard handle, and the standard library looks it up at each use.
        unsafe {
            if SetStdHandle(STD_ERROR_HANDLE, copy.into_raw_handle()) != 0 && !former.is_null() {
                drop(OwnedHandle::from_raw_handle(former));
            }
        }
    }
}

/// The file that a shell would run for this name.
pub fn program_file(path: PathBuf) -> PathBuf {
    let endings = env::var("PATHEXT").unwrap_or_else(|_| ".EXE".into());
    let mut candidates = endings
        .split(';')
        .map(|ending| path.with_added_extension(ending.trim_start_matches('.')));
    candidates.find(|file| file.is_file()).unwrap_or(path)
}

/// Opening a pipe that has no reader fails at once in any case.
pub(super) fn never_wait(options: &mut OpenOptions) -> &mut OpenOptions {
    options
}

pub(super) fn may_write(path: &Path) -> bool {
    let mut options = File::options();
    let options = options.write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    options.open(path).is_ok()
}

pub(super) fn may_run(path: &Path) -> bool {
    path.extension().is_some() && fs::exists(path).unwrap_or(false)
}

/// A program here finds its parts by its own file, whatever its first argument is.
pub fn set_first_argument(_command: &mut Command, _name: &OsStr) {}

/// Runs the command and ends as it did. Returns only if it cannot be run.
pub fn exec(command: &mut Command) -> io::Error {
    // The console interrupts the command too, and its status is the one to give.
    let _trap = SignalTrap::set();
    match command.status() {
        Ok(status) => process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Has the command killed if this process is.
pub fn tie_to_this_process(_command: &mut Command) {
    // SAFETY: the handle is new, and the limits are as long as stated.
    JOB.get_or_init(|| unsafe {
        let job = CreateJobObjectW(ptr::null(), ptr::null());
        let owned = (!job.is_null()).then(|| OwnedHandle::from_raw_handle(job))?;
        let mut limits = Limits::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        SetInformationJobObject(
            job,
            LIMITS,
            (&raw const limits).cast(),
            size_of::<Limits>() as _,
        );
        (AssignProcessToJobObject(job, GetCurrentProcess()) != 0).then_some(owned)
    });
}

/// Descriptors have no numbers that a child could be told, so it is told of none.
pub fn hand_down(command: &mut Command, variable: &str, _file: File) {
    command.env_remove(variable);
}

/// Ends as a child did. Its code may not fit in an [`ExitCode`].
pub fn mirror(status: ExitStatus) -> ExitCode {
    let code = status.code().unwrap_or(1);
    u8::try_from(code).map_or_else(|_| process::exit(code), ExitCode::from)
}

/// The clock that stamps files.
pub fn file_clock() -> SystemTime {
    const FROM_1601_TO_1970: Duration = Duration::from_secs(11_644_473_600);
    let mut now = FILETIME::default();
    // SAFETY: `now` is valid for writing.
    unsafe { GetSystemTimeAsFileTime(&mut now) };
    let ticks = u64::from(now.dwHighDateTime) << 32 | u64::from(now.dwLowDateTime);
    SystemTime::UNIX_EPOCH + Duration::from_micros(ticks / 10).saturating_sub(FROM_1601_TO_1970)
}

pub fn terminal() -> Option<Terminal> {
    io::stderr().is_terminal().then(|| {
        let mut screen = Default::default();
        // SAFETY: `screen` is valid for writing.
        unsafe { GetConsoleScreenBufferInfo(io::stderr().as_raw_handle(), &mut screen) };
        Terminal {
            columns: screen.dwSize.X as u16,
            input_columns: None,
        }
    })
}

/// A pseudoconsole redraws what it is given, and so cannot pass bytes through unchanged.
pub fn pseudo_terminal() -> io::Result<(File, OwnedHandle)> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Only a daemon starts a launcher with a socket for its output, and Windows has none.
pub fn output_socket() -> Option<Stream> {
    None
}

/// The most committed bytes of any process that is tied to this one.
pub fn peak_memory_of_children() -> u64 {
    let mut limits = Limits::default();
    if let Some(Some(job)) = JOB.get() {
        let (place, size) = ((&raw mut limits).cast(), size_of::<Limits>() as _);
        // SAFETY: the limits are as long as stated.
        unsafe {
            QueryInformationJobObject(job.as_raw_handle(), LIMITS, place, size, ptr::null_mut())
        };
    }
    limits.PeakProcessMemoryUsed as u64
}

/// Nothing can wait for a process and a pipe at once, so the caller has to poll.
pub fn exit_notice(_pid: u32) -> Option<File> {
    None
}

/// Which of the pipes or consoles can be read without blocking.
pub fn readable<const N: usize>(files: [Option<&File>; N], timeout: Duration) -> [bool; N] {
    let began = Instant::now();
    loop {
        let ready = files.map(|file| file.is_some_and(has_input));
        if ready.contains(&true) || began.elapsed() >= timeout {
            return ready;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn has_input(file: &File) -> bool {
    let (handle, mut waiting, none) = (file.as_raw_handle(), 0, ptr::null_mut());
    // SAFETY: `waiting` is valid for writing, and the other pointers may be null.
    unsafe {
        match file.is_terminal() {
            true => WaitForSingleObject(handle, 0) != WAIT_TIMEOUT,
            // A read reports the end of a pipe that cannot be looked into.
            false => {
                PeekNamedPipe(handle, none, 0, none.cast(), &mut waiting, none.cast()) == 0
                    || waiting > 0
            }
        }
    }
}

/// Kills a child and all that it has started. The console has already sent them any other signal.
pub fn signal_tree(child: u32, signal: Signal) {
    if signal == KILL {
        let mut command = Command::new("taskkill");
        command.args(["/T", "/F", "/PID", &child.to_string()]);
        let _ = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
}

/// Gives `handler` the signals that would end this process, and returns them.
pub(super) fn catch_signals(handler: extern "C" fn(Signal)) -> Vec<Signal> {
    let caught = vec![libc::SIGINT, SIGBREAK];
    for &signal in &caught {
        // SAFETY: the handler has the type that the C library calls.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) };
    }
    caught
}

pub fn pipe_file(reader: io::PipeReader) -> File {
    OwnedHandle::from(reader).into()
}
