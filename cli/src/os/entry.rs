//! The program's entry under glibc, in place of Rust's. That one reads `/proc/self/maps` and maps
//! a signal stack, only to name a stack overflow, which takes a twentieth of a hit's time.

use std::panic::catch_unwind;
use std::process::{self, ExitCode};

const PANICKED: u8 = 101;

#[unsafe(export_name = "main")]
extern "C" fn enter() -> libc::c_int {
    // SAFETY: no other thread runs, nothing owns a descriptor yet, and the path ends in a zero.
    unsafe {
        // Or else the first file that is opened would take the place of a closed one.
        for standard in 0..=2 {
            if libc::fcntl(standard, libc::F_GETFD) == -1
                && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) != standard
            {
                libc::abort();
            }
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
    let ended = catch_unwind(crate::main).unwrap_or(PANICKED.into());
    let code = (0..=u8::MAX).find(|&code| ExitCode::from(code) == ended);
    // Unlike a return, this flushes standard output.
    process::exit(code.unwrap_or(PANICKED).into())
}
