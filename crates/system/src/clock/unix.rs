//! Clocks on Unix.

use std::ffi::CStr;
use std::mem;

/// `format` is that of `strftime`.
pub fn local_time(seconds: u64, format: &CStr) -> String {
    let mut text = [0_u8; 64];
    // SAFETY: all zeroes is a valid `tm`, and the buffer is as long as stated.
    let length = unsafe {
        let mut time: libc::tm = mem::zeroed();
        libc::localtime_r(&(seconds as libc::time_t), &mut time);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &time)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
