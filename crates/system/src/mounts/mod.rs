//! Which file system holds a path.

#[cfg(target_os = "linux")]
mod linux;

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

#[cfg(target_os = "linux")]
pub use linux::*;

use crate::paths::path;

pub struct Mount {
    pub point: PathBuf,
    /// Such as `ext4` or `fuse.sshfs`.
    pub file_system: String,
}

/// The mount that holds this real path. Only Linux has the table.
pub fn mount_of(real: &Path) -> Option<Mount> {
    mount_in(&fs::read("/proc/self/mounts").ok()?, real)
}

fn mount_in(table: &[u8], real: &Path) -> Option<Mount> {
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split_str(" ").skip(1);
        let escapes = [
            ("\\040", " "),
            ("\\011", "\t"),
            ("\\012", "\n"),
            ("\\134", "\\"),
        ];
        let unescape = |text: Vec<u8>, (code, plain)| text.replace(code, plain);
        let point = escapes.into_iter().fold(fields.next()?.to_vec(), unescape);
        Some(Mount {
            point: path(&point).to_owned(),
            file_system: fields.next()?.to_str_lossy().into_owned(),
        })
    });
    // Of several mounts on one point, the last hides the others.
    mounts
        .filter(|mount| real.starts_with(&mount.point))
        .max_by_key(|mount| mount.point.components().count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_and_latest_mount_holds_a_path() {
        let table = b"a /my\\040src autofs rw 0 0\nb / ext4 rw 0 0\nc /my\\040src nfs4 rw 0 0\n";
        let file_system = |path: &str| mount_in(table, path.as_ref()).unwrap().file_system;
        assert_eq!(file_system("/my src/a"), "nfs4");
        assert_eq!(file_system("/my srcs"), "ext4");
    }
}
