//! The operating-system calls of this crate.

use std::path::Path;

/// Gives a file or folder the permissions of one made under `umask`.
#[cfg(unix)]
pub fn apply_umask(path: &Path, umask: u32) {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    let mode = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => 0o777 & !umask | found.permissions().mode() & 0o7000,
        Ok(found) if found.is_file() => 0o666 & !umask,
        _ => return,
    };
    let _ = fs::set_permissions(path, Permissions::from_mode(mode));
}

/// New files inherit their folder's access list instead.
#[cfg(windows)]
pub fn apply_umask(_path: &Path, _umask: u32) {}
