//! File operations on Windows.

use std::fs::{self, File, Metadata, OpenOptions};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::time::SystemTime;
use std::{io, ptr};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, GetDiskFreeSpaceExW, GetFileInformationByHandle,
};

pub(super) use std::os::windows::fs::symlink_file as symlink;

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

/// The standard library does not tell.
pub fn has_other_names(_: &Metadata) -> bool {
    true
}

pub fn owners(_file: &Metadata) -> (u32, u32) {
    (0, 0)
}

/// Named pipes are not part of a file system here.
pub fn is_pipe(_path: &Path) -> bool {
    false
}

/// Metadata names no owner here, so no settings file of a source tree is trusted.
pub fn is_own(_file: &Metadata) -> bool {
    false
}

pub fn has_own_group(_file: &Metadata) -> bool {
    true
}

/// Metadata does not hold the access list, so any file that can be written counts.
pub fn is_world_writable(file: &Metadata) -> bool {
    !file.permissions().readonly()
}

/// A path does not leave its drive on the way up.
pub fn device(_file: &Metadata) -> u64 {
    0
}

/// There are no such bits here: new files inherit their folder's access list.
pub fn mode(_file: &Metadata) -> u32 {
    0o700
}

pub fn set_mode(_path: &Path, _mode: u32) {}

pub fn umask() -> u32 {
    0
}

/// New files inherit their folder's access list instead.
pub fn set_umask(_mask: u32) {}

pub(super) fn may_write(path: &Path) -> bool {
    let mut options = File::options();
    let options = options.write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    options.open(path).is_ok()
}

pub(super) fn may_run(path: &Path) -> bool {
    path.extension().is_some() && fs::exists(path).unwrap_or(false)
}

/// Whether this user may make files in the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    let is_allowed = super::is_writable_folder(folder);
    is_allowed
        .then_some(())
        .ok_or(io::ErrorKind::PermissionDenied.into())
}

/// The bytes that this user may still write on this folder's volume.
pub fn free_space(folder: &Path) -> io::Result<u64> {
    let name: Vec<_> = folder.as_os_str().encode_wide().chain([0]).collect();
    let (mut free, none) = (0, ptr::null_mut());
    // SAFETY: the name ends in a zero, and the totals may be null.
    match unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut free, none, none) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(free),
    }
}

/// Opening a pipe that has no reader fails at once in any case.
pub(super) fn non_blocking(options: &mut OpenOptions) -> &mut OpenOptions {
    options
}

/// Sets a file's timestamp to this host's time. Returns whether the file exists.
pub fn touch(path: &Path) -> bool {
    let file = File::options().write(true).open(path);
    let stamped = file.and_then(|file| file.set_modified(SystemTime::now()));
    stamped.is_ok() || path.is_file()
}

/// Fails until the daemon is ported. The launcher then runs the plain compiler, and commands print
/// the error.
pub fn ensure_private_folder(_path: &Path) -> io::Result<()> {
    let problem = "recutd does not run on Windows";
    Err(io::Error::new(io::ErrorKind::Unsupported, problem))
}

pub fn create_output(path: &Path, _is_executable: bool) -> io::Result<File> {
    File::create_new(path)
}

pub fn has_execute_bit(_file: &Metadata) -> bool {
    false
}
