//! Pragmas that a compile obeys and the preprocessor alone only prints.

use bstr::ByteSlice;
use memchr::memmem;
use recut_cmdline::{Bypass, Family, Language, Probe};

use crate::directives::words;
use crate::preprocessed::{Marker, lines_starting_with, reachable_words};

/// The commonest pragmas, none of which expands a macro.
const LITERAL: [&str; 8] = [
    "GCC diagnostic",
    "clang diagnostic",
    "GCC visibility",
    "GCC system_header",
    "clang system_header",
    "GCC target",
    "GCC push_options",
    "GCC pop_options",
];

pub fn check(text: &[u8], probe: &Probe) -> Result<(), Bypass> {
    let is_gcc_c = probe.family == Family::Gcc && probe.language == Language::C;
    if is_gcc_c && redefine_macros(text) {
        return Err(Bypass::PragmaTarget);
    }
    // Operands may be expanded only when the pragma is obeyed.
    let pragmas = lines_starting_with(text, "\n#pragma ")
        .filter(|line| !LITERAL.iter().any(|start| line.starts_with_str(start)));
    let operands = reachable_words(text, pragmas.flat_map(words));
    let has = |name: &str| operands.contains(name.as_bytes());
    if has("__DATE__") || has("__TIME__") || has("__TIMESTAMP__") {
        Err(Bypass::TimeMacro)
    } else if has("__COUNTER__") {
        Err(Bypass::PragmaTarget)
    } else {
        Ok(())
    }
}

/// When GCC parses `#pragma GCC target` or `optimize`, it defines macros such as `__AVX2__`. Its
/// `-E` run may not, and then shows other text and other headers.
///
/// Its own headers of intrinsics restore all macros, provided that an x86 unit starts with SSE2.
pub fn redefine_macros(text: &[u8]) -> bool {
    let defines = |name: &str| text.contains_str(format!("\n#define {name} "));
    let lacks_sse2 = || !defines("__SSE2__") && (defines("__x86_64__") || defines("__i386__"));
    let (mut last, mut is_seen) = (0, false);
    for at in memmem::find_iter(text, "\n#pragma GCC ") {
        let pragma = &text[at + "\n#pragma GCC ".len()..];
        if !pragma.starts_with(b"target") && !pragma.starts_with(b"optimize") {
            continue;
        }
        // Without a marker since the last such pragma, it is in that one's header.
        let is_own = match text[last..at].rfind("\n# ") {
            Some(start) => text[last + start + 3..]
                .lines()
                .next()
                .is_some_and(is_own_header),
            None => is_seen,
        };
        if !is_own {
            return true;
        }
        (last, is_seen) = (at, true);
    }
    is_seen && lacks_sse2()
}

fn is_own_header(line: &[u8]) -> bool {
    let name = Marker::parse(line).map_or(&b""[..], |marker| marker.name);
    let (folder, file) = name.rsplit_once_str("/").unwrap_or_default();
    let is_intrinsics =
        file.ends_with(b"intrin.h") || file.starts_with(b"arm_") || file == b"mm3dnow.h";
    is_intrinsics
        && folder.contains_str("/gcc")
        && folder.ends_with(b"/include")
        && line.ends_with(b" 3 4")
}
