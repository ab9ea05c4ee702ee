use std::os::fd::{FromRawFd, OwnedFd};
use std::{fs, io};

use super::unix::{Stream, check, socket_option};

pub fn new_socket() -> io::Result<OwnedFd> {
    let kind = libc::SOCK_STREAM | libc::SOCK_CLOEXEC;
    // SAFETY: the descriptor is new.
    unsafe { check(libc::socket(libc::AF_UNIX, kind, 0)).map(|new| OwnedFd::from_raw_fd(new)) }
}

/// The user and the process at the other end.
pub fn peer(stream: &Stream) -> io::Result<(u32, u32)> {
    // SAFETY: that is the option's type.
    let peer: libc::ucred = unsafe { socket_option(stream, libc::SOL_SOCKET, libc::SO_PEERCRED)? };
    Ok((peer.uid, peer.pid as u32))
}

pub fn children(pid: u32) -> Vec<u32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().flat_map(str::parse).collect()
}
