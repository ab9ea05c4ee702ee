//! The macros of a precompiled header, as the preprocessor's output shows them.

use blake3::{Hash, Hasher};
use bstr::ByteSlice;
use rustc_hash::FxHashSet;

use crate::preprocessed::{Marker, unescape};

/// A digest of all that the files of a precompiled header define and undefine in the output of
/// `-E -dD`. `None` unless they are read in one stretch, before any other file.
///
/// `-E` reads the header's text, not its precompiled form. If this is the same as when that was
/// made, the rest of the run still enters the files that the compile does.
///
/// `member` tells those `count` files apart by their spelled names.
pub fn macros_from(
    text: &[u8],
    source_is_member: bool,
    count: usize,
    member: impl Fn(&[u8]) -> Option<usize>,
) -> Option<Hash> {
    let mut digest = Hasher::new();
    let mut seen = FxHashSet::default();
    // For each open file, whether it is one of the header's.
    let mut open = vec![source_is_member];
    let (mut is_in_file, mut has_begun) = (true, false);
    for line in text.lines().filter(|line| line.starts_with(b"#")) {
        if let Some(marker) = line.strip_prefix(b"# ").and_then(Marker::parse) {
            is_in_file = marker.is_file();
            if marker.enters() {
                if is_in_file {
                    seen.insert(member(&unescape(marker.name))?);
                    // GCC reads that one unasked, ahead of the source.
                    has_begun |= !marker.name.ends_with(b"/stdc-predef.h");
                }
                open.push(is_in_file);
            } else if marker.returns() {
                open.pop();
            }
            match (has_begun && !open.contains(&true), seen.len() == count) {
                (true, true) => return Some(digest.finalize()),
                (true, false) if is_in_file => return None,
                _ => {}
            }
        } else if is_in_file
            && open.last() == Some(&true)
            && (line.starts_with(b"#define ") || line.starts_with(b"#undef "))
        {
            digest.update(line).update(b"\n");
        }
    }
    source_is_member.then(|| digest.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "#define A 1\n# 1 \"inner.h\" 1\n#undef B\n# 2 \"all.h\" 2\n";

    fn in_unit(before: &str, header: &str) -> Option<Hash> {
        let text = format!(
            "# 1 \"a.c\"\n{before}# 1 \"all.h\" 1\n{header}# 2 \"a.c\" 2\n#define LATER\n\
             # 1 \"other.h\" 1\n"
        );
        let member = |name: &[u8]| {
            ["all.h", "inner.h"]
                .iter()
                .position(|it| it.as_bytes() == name)
        };
        macros_from(text.as_bytes(), false, 2, member)
    }

    #[test]
    fn only_the_headers_own_macros_count() {
        let making = format!("# 1 \"<built-in>\"\n#define FLAG\n# 1 \"all.h\"\n{HEADER}");
        let made = macros_from(making.as_bytes(), true, 2, |_| Some(0));
        assert!(made.is_some());
        assert_eq!(in_unit("#define OWN\n", HEADER), made);
        assert_ne!(in_unit("", &format!("{HEADER}#define MORE\n")), made);
        assert_eq!(in_unit("# 1 \"other.h\" 1\n# 1 \"a.c\" 2\n", HEADER), None);
        let interrupted = "# 1 \"inner.h\" 1\n# 2 \"a.c\" 2\n";
        assert_eq!(in_unit(interrupted, "#define A 1\n"), None);
    }
}
