//! Waiting for input on Unix.

use std::fs::File;
use std::io::PipeReader;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Which of the files can be read without blocking. Returns early on a signal.
pub fn readable<const N: usize>(files: [Option<&File>; N], timeout: Duration) -> [bool; N] {
    let request = |file| PollFd::new(file, PollFlags::IN);
    let mut requests: Vec<_> = files.into_iter().flatten().map(request).collect();
    let _ = poll(&mut requests, Timespec::try_from(timeout).ok().as_ref());
    let mut answers = requests.iter().map(|it| !it.revents().is_empty());
    files.map(|file| file.is_some() && answers.next() == Some(true))
}

/// The pipe in the form that [`readable`] takes.
pub fn pipe_file(reader: PipeReader) -> File {
    OwnedFd::from(reader).into()
}
