//! Terminals on Windows.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};

use windows_sys::Win32::System::Console::{
    GetConsoleScreenBufferInfo, STD_ERROR_HANDLE, SetStdHandle,
};

use super::TerminalWidths;

pub fn terminal() -> Option<TerminalWidths> {
    io::stderr().is_terminal().then(|| {
        let mut screen = Default::default();
        // SAFETY: `screen` is valid for writing.
        unsafe { GetConsoleScreenBufferInfo(io::stderr().as_raw_handle(), &mut screen) };
        TerminalWidths {
            columns: screen.dwSize.X as u16,
            input_columns: None,
        }
    })
}

/// A pseudoconsole redraws what it is given, and so cannot pass bytes through unchanged.
pub fn pseudo_terminal_like_stderr() -> io::Result<(File, OwnedHandle)> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Where keys come from, unbuffered so that it can be polled.
pub fn keyboard() -> io::Result<File> {
    File::open("CONIN$")
}

pub fn copy_of_stderr() -> io::Result<File> {
    io::stderr()
        .as_handle()
        .try_clone_to_owned()
        .map(File::from)
}

pub fn replace_stderr(with: &impl AsHandle) {
    let former = io::stderr().as_raw_handle();
    if let Ok(copy) = with.as_handle().try_clone_to_owned() {
        // SAFETY: nothing owns a standard handle, and the standard library looks it up at each use.
        unsafe {
            if SetStdHandle(STD_ERROR_HANDLE, copy.into_raw_handle()) != 0 && !former.is_null() {
                drop(OwnedHandle::from_raw_handle(former));
            }
        }
    }
}
