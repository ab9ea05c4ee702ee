//! Waiting for input on Windows.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

/// Which of the pipes or consoles can be read without blocking.
pub fn readable<const N: usize>(files: [Option<&File>; N], timeout: Duration) -> [bool; N] {
    let began = Instant::now();
    loop {
        let ready = files.map(|file| file.is_some_and(has_input));
        if ready.contains(&true) || began.elapsed() >= timeout {
            return ready;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn has_input(file: &File) -> bool {
    let (handle, mut waiting, none) = (file.as_raw_handle(), 0, ptr::null_mut());
    // SAFETY: `waiting` is valid for writing, and the other pointers may be null.
    unsafe {
        match file.is_terminal() {
            true => WaitForSingleObject(handle, 0) != WAIT_TIMEOUT,
            // A read reports the end of a pipe that cannot be looked into.
            false => {
                PeekNamedPipe(handle, none, 0, none.cast(), &mut waiting, none.cast()) == 0
                    || waiting > 0
            }
        }
    }
}

pub fn pipe_file(reader: io::PipeReader) -> File {
    OwnedHandle::from(reader).into()
}
