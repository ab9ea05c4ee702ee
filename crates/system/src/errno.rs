//! Errors of `libc` calls.

use std::io;

/// Turns the -1 of a failed `libc` call into its error.
pub fn check(returned: libc::c_int) -> io::Result<libc::c_int> {
    if returned == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(returned)
    }
}
