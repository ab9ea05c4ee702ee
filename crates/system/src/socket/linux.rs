//! Local sockets on Linux.

use std::io;
use std::os::fd::OwnedFd;

use rustix::event::PollFlags;
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType, send, socket_with};

use super::unix::{Stream, socket_option};
use crate::poll::has_event;

pub(super) fn new_socket() -> io::Result<OwnedFd> {
    let (family, kind) = (AddressFamily::UNIX, SocketType::STREAM);
    Ok(socket_with(family, kind, SocketFlags::CLOEXEC, None)?)
}

/// The user and the process at the other end.
pub(super) fn peer(stream: &Stream) -> io::Result<(u32, u32)> {
    // A peer in another PID namespace has the id 0, which the type in rustix cannot hold.
    // SAFETY: that is the option's type.
    let peer: libc::ucred = unsafe { socket_option(stream, libc::SOL_SOCKET, libc::SO_PEERCRED)? };
    Ok((peer.uid, peer.pid as u32))
}

/// Sends a few bytes if that can be done at once.
pub fn send_without_blocking(stream: &Stream, bytes: &[u8]) {
    let _ = send(stream, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
}

/// Whether the other end has gone away.
pub fn is_hung_up(stream: &Stream) -> bool {
    has_event(stream, PollFlags::RDHUP)
}
