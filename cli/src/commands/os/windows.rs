use std::fs::File;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;

/// Where keys come from, unbuffered so that it can be polled.
pub fn keyboard() -> io::Result<File> {
    File::open("CONIN$")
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

/// Whether this user may make files in the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    let is_allowed = crate::os::is_writable_folder(folder);
    is_allowed
        .then_some(())
        .ok_or(io::ErrorKind::PermissionDenied.into())
}
