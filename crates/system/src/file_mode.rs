//! The one permission bit that a result remembers.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

/// Fails if the file exists. Its other permission bits come from the umask.
#[cfg(unix)]
pub fn create_output(path: &Path, is_executable: bool) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let mode = if is_executable { 0o777 } else { 0o666 };
    let mut options = File::options();
    options.write(true).create_new(true).mode(mode).open(path)
}

#[cfg(windows)]
pub fn create_output(path: &Path, _is_executable: bool) -> io::Result<File> {
    File::create_new(path)
}

#[cfg(unix)]
pub fn has_execute_bit(file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.mode() & 0o100 != 0
}

#[cfg(windows)]
pub fn has_execute_bit(_file: &Metadata) -> bool {
    false
}
