//! Paths as bytes.

use bstr::BString;

/// `path` as seen from the absolute `folder`.
pub fn join(folder: &[u8], path: &[u8]) -> BString {
    match (folder.ends_with(b"/"), path.starts_with(b"/")) {
        (_, true) => path.into(),
        (true, false) => [folder, path].concat().into(),
        (false, false) => [folder, b"/", path].concat().into(),
    }
}

/// An absolute path without its last component.
pub fn parent(path: &[u8]) -> &[u8] {
    &path[..memchr::memrchr(b'/', path).unwrap_or(0).max(1)]
}
