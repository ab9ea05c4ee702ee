//! Clocks on Windows.

use std::ffi::{CStr, c_char};
use std::mem;
use std::time::{Duration, SystemTime};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::SystemInformation::GetSystemTimeAsFileTime;

/// `format` is that of `strftime`.
pub fn local_time(seconds: u64, format: &CStr) -> String {
    unsafe extern "C" {
        fn strftime(text: *mut u8, size: usize, format: *const c_char, time: &libc::tm) -> usize;
    }
    let mut text = [0_u8; 128];
    // SAFETY: all zeroes is a valid `tm`, and the buffer is as long as stated.
    let length = unsafe {
        let mut time: libc::tm = mem::zeroed();
        libc::localtime_s(&mut time, &(seconds as libc::time_t));
        strftime(text.as_mut_ptr(), text.len(), format.as_ptr(), &time)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

/// The clock that stamps files.
pub fn file_clock() -> SystemTime {
    const FROM_1601_TO_1970: Duration = Duration::from_secs(11_644_473_600);
    let mut now = FILETIME::default();
    // SAFETY: `now` is valid for writing.
    unsafe { GetSystemTimeAsFileTime(&mut now) };
    let ticks = u64::from(now.dwHighDateTime) << 32 | u64::from(now.dwLowDateTime);
    SystemTime::UNIX_EPOCH + Duration::from_micros(ticks / 10).saturating_sub(FROM_1601_TO_1970)
}
