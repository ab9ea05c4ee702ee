use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use super::unix::{Stream, check, socket_option};

pub fn new_socket() -> io::Result<OwnedFd> {
    // SAFETY: the descriptor is new.
    unsafe {
        let new = OwnedFd::from_raw_fd(check(libc::socket(libc::AF_UNIX, libc::SOCK_STREAM, 0))?);
        check(libc::fcntl(
            new.as_raw_fd(),
            libc::F_SETFD,
            libc::FD_CLOEXEC,
        ))?;
        Ok(new)
    }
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

pub fn children(pid: u32) -> Vec<u32> {
    let mut list = [0_u32; 1024];
    let size = size_of_val(&list) as _;
    // SAFETY: the buffer is as long as stated.
    unsafe { libc::proc_listchildpids(pid as _, list.as_mut_ptr().cast(), size) };
    list.into_iter().take_while(|&child| child != 0).collect()
}
