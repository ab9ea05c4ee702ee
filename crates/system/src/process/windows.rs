//! Starting and ending processes on Windows.

use std::ffi::OsStr;
use std::fs::File;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode, ExitStatus};
use std::sync::{LazyLock, OnceLock};
use std::{env, io, ptr};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION as Limits, JobObjectExtendedLimitInformation as LIMITS,
    QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::files::identity;
use crate::signals::SignalTrap;

/// Holds this process and its descendants, and ends them when this process ends.
static JOB: OnceLock<Option<OwnedHandle>> = OnceLock::new();

pub fn own_identity() -> Option<(u64, u64)> {
    identity(executed_path()?)
}

/// The path by which this program was started, with any links in it.
pub fn executed_path() -> Option<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::current_exe().ok());
    PATH.as_deref()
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
pub fn pass_descriptor(command: &mut Command, variable: &str, _file: File) {
    command.env_remove(variable);
}

/// Ends as a child did. Its code may not fit in an [`ExitCode`].
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let code = status.code().unwrap_or(1);
    u8::try_from(code).map_or_else(|_| process::exit(code), ExitCode::from)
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
