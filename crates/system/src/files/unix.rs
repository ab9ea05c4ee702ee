//! File operations on Unix.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Access, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, access};

use crate::host::user_id;
pub(super) use std::os::unix::fs::symlink;

/// What makes two paths the same file.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path)
        .ok()
        .map(|found| (found.dev(), found.ino()))
}

pub fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|found| found.nlink() == 0)
}

pub fn has_other_names(file: &Metadata) -> bool {
    file.nlink() > 1
}

/// Its user and group.
pub fn owners(file: &Metadata) -> (u32, u32) {
    (file.uid(), file.gid())
}

pub fn is_pipe(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo())
}

pub fn is_own(file: &Metadata) -> bool {
    file.uid() == user_id()
}

pub fn has_own_group(file: &Metadata) -> bool {
    file.gid() == rustix::process::getegid().as_raw()
}

pub fn is_world_writable(file: &Metadata) -> bool {
    file.mode() & 0o002 != 0
}

pub fn device(file: &Metadata) -> u64 {
    file.dev()
}

pub fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) {
    let _ = fs::set_permissions(path, Permissions::from_mode(mode));
}

/// Only for a process with one thread, as the mask is changed for a moment.
pub fn umask() -> u32 {
    let mask = rustix::process::umask(Mode::all());
    rustix::process::umask(mask);
    mask.bits() as _
}

pub fn set_umask(mask: u32) {
    rustix::process::umask(Mode::from_bits_retain(mask as _));
}

pub(super) fn may_write(path: &Path) -> bool {
    access(path, Access::WRITE_OK).is_ok()
}

pub(super) fn may_run(path: &Path) -> bool {
    access(path, Access::EXEC_OK).is_ok()
}

/// Whether this user may make files in the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(access(folder, Access::WRITE_OK | Access::EXEC_OK)?)
}

/// The bytes that an ordinary user may still write on this path's file system.
pub fn free_space(path: &Path) -> io::Result<u64> {
    let found = rustix::fs::statvfs(path)?;
    Ok(found.f_bavail * found.f_frsize)
}

pub(super) fn non_blocking(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(OFlags::NONBLOCK.bits() as _)
}

/// Opens for reading without ever waiting, even if a FIFO has just taken the file's place.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
    File::options()
        .read(true)
        .custom_flags(flags.bits() as _)
        .open(path)
}

/// Sets a file's timestamps to now, and returns whether the file exists. In a network folder, "now"
/// is the server's time, as it is for writes. Unlike setting a given time, this is also allowed to
/// users who may write the file and do not own it.
pub fn touch(path: &Path) -> bool {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    let stamp = |file: File| rustix::fs::futimens(file, &times);
    File::open(path).map(stamp).is_ok()
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

/// Makes sure that `path` is a folder that only this user can enter.
pub fn ensure_private_folder(path: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(path).or_else(|_| {
        // Whoever loses a race to make it still finds it.
        let made = DirBuilder::new().mode(0o700).create(path);
        fs::symlink_metadata(path).map_err(|missing| made.err().unwrap_or(missing))
    })?;
    if !found.is_dir() || found.uid() != user_id() || found.mode() & 0o077 != 0 {
        let problem = format!("{} is not a private folder of this user", path.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
    }
    if found.mode() & 0o700 != 0o700 {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Fails if the file exists. Its other permission bits come from the umask.
pub fn create_output(path: &Path, is_executable: bool) -> io::Result<File> {
    let mode = if is_executable { 0o777 } else { 0o666 };
    let mut options = File::options();
    options.write(true).create_new(true).mode(mode).open(path)
}

pub fn has_execute_bit(file: &Metadata) -> bool {
    file.mode() & 0o100 != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_or_linked_folder_is_not_private() {
        let base = tempfile::tempdir().unwrap();
        let (folder, link) = (base.path().join("folder"), base.path().join("link"));
        ensure_private_folder(&folder).unwrap();
        std::os::unix::fs::symlink(&folder, &link).unwrap();
        assert!(ensure_private_folder(&link).is_err());
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        assert!(ensure_private_folder(&folder).is_err());
    }
}
