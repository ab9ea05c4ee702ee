//! The operating-system calls of commands.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::mem;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;
use recut_protocol::os::check;

use crate::os::{bytes, path};

/// Where keys come from, unbuffered so that it can be polled.
pub fn keyboard() -> io::Result<File> {
    match io::stdin().is_terminal() {
        true => Ok(io::stdin().as_fd().try_clone_to_owned()?.into()),
        false => File::open("/dev/tty"),
    }
}

/// The bytes that an ordinary user may still write on this path's file system.
pub fn free_space(path: &Path) -> io::Result<u64> {
    let path = CString::new(bytes(path))?;
    // SAFETY: all zeroes is a valid `statvfs`, and the path ends in a zero.
    unsafe {
        let mut found: libc::statvfs = mem::zeroed();
        check(libc::statvfs(path.as_ptr(), &mut found))?;
        Ok(found.f_bavail as u64 * found.f_frsize as u64)
    }
}

/// Whether this user may make files in the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    let folder = CString::new(bytes(folder))?;
    // SAFETY: the path ends in a zero.
    check(unsafe { libc::access(folder.as_ptr(), libc::W_OK | libc::X_OK) }).map(drop)
}

/// A number of the kernel's, by the name that `sysctl` gives it.
pub fn kernel_setting(name: &str) -> Option<usize> {
    let text = fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")));
    text.ok()?.trim().parse().ok()
}

/// In the user's time zone, as in `2031-05-04 at 13:02 CEST`.
pub fn local_time(moment: SystemTime) -> String {
    let seconds = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut text = [0_u8; 64];
    // SAFETY: all zeroes is a valid `tm`, and `strftime` is told the size of the buffer.
    let length = unsafe {
        let mut parts: libc::tm = mem::zeroed();
        libc::localtime_r(&(seconds.as_secs() as libc::time_t), &mut parts);
        let format = c"%Y-%m-%d at %H:%M %Z";
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            format.as_ptr(),
            &parts,
        )
    };
    text[..length].to_str_lossy().into_owned()
}

pub fn may_make_inotify_instance() -> bool {
    // SAFETY: takes no pointers, and the descriptor is new.
    unsafe { check(libc::inotify_init1(libc::IN_CLOEXEC)).map(|new| OwnedFd::from_raw_fd(new)) }
        .is_ok()
}

pub struct Mount {
    pub point: PathBuf,
    /// Such as `ext4` or `fuse.sshfs`.
    pub file_system: String,
}

/// The mount that holds this real path.
pub fn mount_of(real: &Path) -> Option<Mount> {
    mount_in(&fs::read("/proc/self/mounts").ok()?, real)
}

fn mount_in(table: &[u8], real: &Path) -> Option<Mount> {
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split_str(" ").skip(1);
        let escapes = [
            ("\\040", " "),
            ("\\011", "\t"),
            ("\\012", "\n"),
            ("\\134", "\\"),
        ];
        let unescape = |text: Vec<u8>, (code, plain)| text.replace(code, plain);
        let point = escapes.into_iter().fold(fields.next()?.to_vec(), unescape);
        Some(Mount {
            point: path(&point).to_owned(),
            file_system: fields.next()?.to_str_lossy().into_owned(),
        })
    });
    // Of several mounts on one point, the last hides the others.
    mounts
        .filter(|mount| real.starts_with(&mount.point))
        .max_by_key(|mount| mount.point.components().count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_and_latest_mount_holds_a_path() {
        let table = b"a /my\\040src autofs rw 0 0\nb / ext4 rw 0 0\nc /my\\040src nfs4 rw 0 0\n";
        let file_system = |path: &str| mount_in(table, path.as_ref()).unwrap().file_system;
        assert_eq!(file_system("/my src/a"), "nfs4");
        assert_eq!(file_system("/my srcs"), "ext4");
    }
}
