//! The program's entry point on Linux.

use std::panic::catch_unwind;
use std::process::{self, ExitCode};

const PANICKED: u8 = 101;

/// Does the part of Rust's start-up that recut needs, runs `main` and exits.
///
/// # Safety
///
/// It must be the first thing that the C function `main` of a `#![no_main]` program does.
pub unsafe fn run_main(main: fn() -> ExitCode) -> ! {
    // SAFETY: no other thread runs, nothing owns a descriptor yet, and the path ends in a zero.
    unsafe {
        // If a standard stream were left closed, the first file to be opened would take its place.
        // rustix has no calls for descriptors that may not be open.
        for standard in 0..=2 {
            if libc::fcntl(standard, libc::F_GETFD) == -1
                && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) != standard
            {
                libc::abort();
            }
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
    let ended = catch_unwind(main).unwrap_or(PANICKED.into());
    let code = (0..=u8::MAX).find(|&code| ExitCode::from(code) == ended);
    // Unlike a return, this flushes standard output.
    process::exit(code.unwrap_or(PANICKED).into())
}
