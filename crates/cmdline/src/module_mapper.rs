//! The file in which a build system tells GCC where each module's interface is.

use bstr::{BString, ByteSlice};

use crate::Bypass;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MappedModule {
    pub name: BString,
    /// The unit writes its own module's file, and reads the others.
    pub path: BString,
}

/// Whether the value of `-fmodule-mapper=` names a file, rather than a program or a server.
pub(crate) fn is_file(value: &[u8]) -> bool {
    value.first().is_some_and(|it| !b"|<=".contains(it)) && value.find_byteset(b":?").is_none()
}

/// Reads the form that CMake writes. A header unit is refused, as `-E` may not see its macros.
pub(crate) fn parse(text: &[u8]) -> Result<Vec<MappedModule>, Bypass> {
    // GCC takes a carriage return for part of a name, and ignores a last line without its end.
    if text.contains(&b'\r') || text.last().is_some_and(|it| *it != b'\n') {
        return Err(Bypass::Modules);
    }
    let (mut root, mut modules) = (None, Vec::new());
    for line in text.lines().filter(|line| !line.is_empty()) {
        match line.split_once_str(" ").ok_or(Bypass::Modules)? {
            (_, [] | [b' ' | b'\t', ..]) => return Err(Bypass::Modules),
            (b"$root", folder) if root.is_none() => root = Some(folder),
            (name @ [b'A'..=b'Z' | b'a'..=b'z' | b'_', ..], path) => modules.push((name, path)),
            _ => return Err(Bypass::Modules),
        }
    }
    let locate = |(name, path): (&[u8], &[u8])| {
        let path = match root.ok_or(Bypass::Modules)? {
            folder if folder == b"." || path.starts_with(b"/") => path.into(),
            folder => [folder, b"/", path].concat().into(),
        };
        let name = name.into();
        Ok(MappedModule { name, path })
    };
    modules.into_iter().map(locate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_at_the_root() {
        let modules = parse(b"$root cmi\na:part a-part.gcm\nb /b.gcm\n").unwrap();
        let paths: Vec<_> = modules.iter().map(|it| &it.path).collect();
        assert_eq!(paths, ["cmi/a-part.gcm", "/b.gcm"]);
    }

    #[test]
    fn other_forms_are_refused() {
        for text in [
            "$root .\n./h.h h.gcm\n",
            "a a.gcm\n",
            "$root .\r\n",
            "$root .\na\n",
        ] {
            assert_eq!(parse(text.as_bytes()), Err(Bypass::Modules), "{text}");
        }
    }
}
