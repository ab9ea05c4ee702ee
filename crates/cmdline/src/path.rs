//! Parts of paths, as compilers see them.

use bstr::{BString, ByteSlice};

pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit_once_str("/").map_or(path, |(_, name)| name)
}

pub(crate) fn extension(path: &[u8]) -> &[u8] {
    let name = file_name(path);
    name.rfind_byte(b'.').map_or(&[], |dot| &name[dot..])
}

pub(crate) fn with_extension(path: &[u8], new: &str) -> BString {
    [&path[..path.len() - extension(path).len()], new.as_bytes()]
        .concat()
        .into()
}

pub(crate) fn default_output(source: &[u8]) -> BString {
    with_extension(file_name(source), ".o")
}
