//! Local sockets on macOS.

use std::io;
use std::os::fd::OwnedFd;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{AddressFamily, SocketType, socket};

use super::unix::{Stream, socket_option};

pub fn new_socket() -> io::Result<OwnedFd> {
    let new = socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    fcntl_setfd(&new, FdFlags::CLOEXEC)?;
    Ok(new)
}

/// The user and the process at the other end.
pub fn peer(stream: &Stream) -> io::Result<(u32, u32)> {
    // SAFETY: those are the options' types.
    unsafe {
        let user: libc::xucred = socket_option(stream, libc::SOL_LOCAL, libc::LOCAL_PEERCRED)?;
        let pid: libc::pid_t = socket_option(stream, libc::SOL_LOCAL, libc::LOCAL_PEERPID)?;
        Ok((user.cr_uid, pid as u32))
    }
}
