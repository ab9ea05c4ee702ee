//! What Linux and macOS have in common.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;
use std::{io, mem, ptr};

use super::{bytes, kernel};

pub use std::os::unix::net::{UnixListener as Listener, UnixStream as Stream};

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn user_id() -> u32 {
    // SAFETY: takes no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

pub fn set_umask(mask: u32) {
    // SAFETY: takes no pointers and cannot fail.
    unsafe { libc::umask(mask as libc::mode_t) };
}

pub fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|found| found.nlink() == 0)
}

pub fn host_name() -> Vec<u8> {
    let mut host = [0_u8; 256];
    // SAFETY: the buffer is as long as stated.
    unsafe { libc::gethostname(host.as_mut_ptr().cast(), host.len()) };
    host.into_iter().take_while(|&byte| byte != 0).collect()
}

/// Differs between processes for which one path may mean different files.
pub fn file_system_view() -> (Vec<u8>, Vec<u8>, Option<(u64, u64)>) {
    let mounts = fs::read_link("/proc/self/ns/mnt").unwrap_or_default();
    let root = fs::metadata("/").ok().map(|root| (root.dev(), root.ino()));
    (host_name(), bytes(&mounts).to_vec(), root)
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

/// Connects to a socket of this user. Connecting, reading and writing each give up after
/// `patience`, even if the listener is frozen and its queue is full.
pub fn connect(socket: &Path, patience: Duration) -> io::Result<Stream> {
    // SAFETY: all zeroes is a valid address.
    let mut address: libc::sockaddr_un = unsafe { mem::zeroed() };
    address.sun_family = libc::AF_UNIX as _;
    if bytes(socket).len() >= address.sun_path.len() {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    for (slot, &byte) in address.sun_path.iter_mut().zip(bytes(socket)) {
        *slot = byte as _;
    }
    let stream = Stream::from(kernel::new_socket()?);
    stream.set_write_timeout(Some(patience))?;
    stream.set_read_timeout(Some(patience))?;
    // SAFETY: the address is as long as stated.
    check(unsafe {
        libc::connect(
            stream.as_raw_fd(),
            (&raw const address).cast(),
            size_of_val(&address) as _,
        )
    })?;
    check_peer(&stream)?;
    Ok(stream)
}

/// The process id of the other end. Fails unless it belongs to this user.
pub fn check_peer(stream: &Stream) -> io::Result<u32> {
    match kernel::peer(stream)? {
        (user, pid) if user == user_id() => Ok(pid),
        _ => Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "the peer is another user",
        )),
    }
}

/// `T` must be the option's own type.
pub(super) unsafe fn socket_option<T>(
    stream: &Stream,
    level: libc::c_int,
    name: libc::c_int,
) -> io::Result<T> {
    let mut length = size_of::<T>() as libc::socklen_t;
    // SAFETY: all zeroes is valid for every option, and `value` is as long as `length` states.
    unsafe {
        let mut value: T = mem::zeroed();
        let place = (&raw mut value).cast();
        check(libc::getsockopt(
            stream.as_raw_fd(),
            level,
            name,
            place,
            &mut length,
        ))?;
        Ok(value)
    }
}

/// A process and all that it has started, parents first.
pub fn process_tree(top: u32) -> Vec<u32> {
    let mut tree = vec![top];
    let mut next = 0;
    while let Some(&pid) = tree.get(next) {
        tree.extend(kernel::children(pid));
        next += 1;
    }
    tree
}

/// A terminal that passes bytes through unchanged: the end to read and the end to write.
pub fn pseudo_terminal(rows: u16, columns: u16) -> io::Result<(File, OwnedFd)> {
    let mut size = libc::winsize {
        ws_row: rows,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let (mut reader, mut writer) = (0, 0);
    // SAFETY: all pointers are valid or null where that is allowed, and both descriptors are new.
    unsafe {
        check(libc::openpty(
            &mut reader,
            &mut writer,
            ptr::null_mut(),
            ptr::null_mut(),
            &raw mut size,
        ))?;
        let ends = (File::from_raw_fd(reader), OwnedFd::from_raw_fd(writer));
        let mut modes: libc::termios = mem::zeroed();
        check(libc::tcgetattr(writer, &mut modes))?;
        libc::cfmakeraw(&mut modes);
        check(libc::tcsetattr(writer, libc::TCSANOW, &modes))?;
        check(libc::fcntl(reader, libc::F_SETFD, libc::FD_CLOEXEC))?;
        check(libc::fcntl(writer, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(ends)
    }
}

/// Turns the -1 of a failed call into its error.
pub fn check(returned: libc::c_int) -> io::Result<libc::c_int> {
    if returned == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(returned)
    }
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
