//! Paths as bytes, handled without asking the file system.

pub fn is_absolute(path: &[u8]) -> bool {
    path.starts_with(b"/")
}

pub fn join(folder: &[u8], path: &[u8]) -> Vec<u8> {
    if folder.is_empty() || is_absolute(path) {
        return path.to_vec();
    }
    [folder, b"/", path].concat()
}

/// Drops `.` and doubled slashes, and cancels `..` against the name before it.
pub fn normalize(path: &[u8]) -> Vec<u8> {
    let mut parts: Vec<&[u8]> = Vec::new();
    for part in path.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." if parts.last().is_some_and(|last| *last != b"..") => drop(parts.pop()),
            b".." if is_absolute(path) => {}
            _ => parts.push(part),
        }
    }
    let root: &[u8] = if is_absolute(path) { b"/" } else { b"" };
    [root, &parts.join(&b'/')].concat()
}
