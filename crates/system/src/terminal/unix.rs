//! Terminals on Unix.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::stdio::{dup2_stderr, stderr, stdin};
use rustix::termios::{OptionalActions, Winsize, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use super::TerminalWidths;

/// `None` unless standard error is a terminal.
pub fn terminal() -> Option<TerminalWidths> {
    let columns = |stream| tcgetwinsize(stream).ok().map(|size| size.ws_col);
    io::stderr().is_terminal().then(|| TerminalWidths {
        columns: columns(stderr()).unwrap_or(0),
        input_columns: columns(stdin()),
    })
}

/// A terminal that passes bytes through unchanged: the end to read and the end to write.
pub fn pseudo_terminal(rows: u16, columns: u16) -> io::Result<(File, OwnedFd)> {
    let reader = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&reader, FdFlags::CLOEXEC)?;
    grantpt(&reader)?;
    unlockpt(&reader)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let writer = rustix::fs::open(ptsname(&reader, Vec::new())?, flags, Mode::empty())?;

    let size = Winsize {
        ws_row: rows,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(&writer, size)?;
    let mut modes = tcgetattr(&writer)?;
    modes.make_raw();
    tcsetattr(&writer, OptionalActions::Now, &modes)?;
    Ok((reader.into(), writer))
}

/// A [`pseudo_terminal`] of the same size as the terminal on standard error.
pub fn pseudo_terminal_like_stderr() -> io::Result<(File, OwnedFd)> {
    let (rows, columns) = tcgetwinsize(stderr()).map_or((0, 0), |size| (size.ws_row, size.ws_col));
    pseudo_terminal(rows, columns)
}

/// Where keys come from, unbuffered so that it can be polled.
pub fn keyboard() -> io::Result<File> {
    match io::stdin().is_terminal() {
        true => Ok(io::stdin().as_fd().try_clone_to_owned()?.into()),
        false => File::open("/dev/tty"),
    }
}

pub fn copy_of_stderr() -> io::Result<File> {
    io::stderr().as_fd().try_clone_to_owned().map(File::from)
}

pub fn replace_stderr(with: &impl AsFd) {
    let _ = dup2_stderr(with);
}
