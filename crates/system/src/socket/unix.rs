//! Local sockets on Unix.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{io, mem};

use rustix::net::SocketAddrUnix;

#[cfg(target_os = "linux")]
use super::linux::{new_socket, peer};
#[cfg(target_os = "macos")]
use super::macos::{new_socket, peer};
use crate::errno::check;
use crate::host::user_id;

pub use std::os::unix::net::{UnixListener as Listener, UnixStream as Stream};

/// Connects to a socket of this user. Connecting, reading and writing each give up after
/// `timeout`, even if the listener is frozen and its queue is full.
pub fn connect(socket: &Path, timeout: Duration) -> io::Result<Stream> {
    let address = SocketAddrUnix::new(socket).map_err(|_| io::ErrorKind::InvalidFilename)?;
    let stream = Stream::from(new_socket()?);
    stream.set_write_timeout(Some(timeout))?;
    stream.set_read_timeout(Some(timeout))?;
    rustix::net::connect(&stream, &address)?;
    check_peer(&stream)?;
    Ok(stream)
}

/// The process id of the other end. Fails unless it belongs to this user.
pub fn check_peer(stream: &Stream) -> io::Result<u32> {
    match peer(stream)? {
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

/// Makes a socket a child's standard output. The child gets it back with [`output_socket`].
pub fn socket_as_output(stream: Stream) -> Stdio {
    OwnedFd::from(stream).into()
}

/// Standard output, if it is a socket.
pub fn output_socket() -> Option<Stream> {
    let stream = Stream::from(io::stdout().as_fd().try_clone_to_owned().ok()?);
    stream.local_addr().is_ok().then_some(stream)
}
