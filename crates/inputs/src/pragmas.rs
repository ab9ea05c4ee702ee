//! Pragmas that a compile obeys and the preprocessor alone only prints.

use bstr::ByteSlice;
use memchr::memmem;
use recut_cmdline::{Bypass, Family, Language, Probe};

use crate::directives::{normalize, words};
use crate::preprocessed::{
    MarkedFiles, Marker, lines_starting_with, marked_files, reachable_words,
};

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

/// The words of pragmas, which may be expanded only when those are obeyed.
pub fn unexpanded_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines_starting_with(text, "\n#pragma ")
        .filter(|line| !LITERAL.iter().any(|start| line.starts_with_str(start)))
        .flat_map(words)
}

pub fn check(text: &[u8]) -> Result<(), Bypass> {
    let operands = reachable_words(text, unexpanded_words(text));
    let has = |name: &str| operands.contains(name.as_bytes());
    if has("__DATE__") || has("__TIME__") || has("__TIMESTAMP__") {
        Err(Bypass::TimeMacro)
    } else if has("__COUNTER__") {
        Err(Bypass::PragmaTarget)
    } else {
        Ok(())
    }
}

/// Whether a compile defines macros that are missing from `text`.
pub fn hide_macros(text: &[u8], probe: &Probe) -> bool {
    /// From this version on, `-E` obeys these pragmas too.
    const OBEYING_GCC: u32 = 14;
    let is_gcc_c = probe.family == Family::Gcc && probe.language == Language::C;
    is_gcc_c && probe.major_version < OBEYING_GCC && redefine_macros(text)
}

/// Whether there is only `#pragma GCC optimize`, and no file from there on can reach a macro that
/// it sets. `read` gives a file by its name in the line markers.
pub fn define_only_unused_macros(text: &[u8], read: impl Fn(&[u8]) -> Option<Vec<u8>>) -> bool {
    /// Parts of the names. A pasted word may be any of them.
    const MACROS: [&str; 7] = [
        "##",
        "OPTIMIZE",
        "_MATH_",
        "NO_INLINE",
        "SNAN",
        "SIGNED_ZEROS",
        "IEC_559",
    ];
    let are_unused = || {
        let first = text.find("\n#pragma GCC optimize")?;
        let from = text[..first].rfind("\n# ").unwrap_or(0);
        let MarkedFiles { entered, mentioned } = marked_files(&text[from..]);
        let sources = entered.iter().chain(&mentioned).map(|name| read(name));
        let sources: Vec<_> = sources.collect::<Option<_>>()?;
        let sources: Vec<_> = sources.iter().map(|it| normalize(it)).collect();
        let reached = reachable_words(text, sources.iter().flat_map(|it| words(it)));
        let is_set = |word: &&[u8]| MACROS.iter().any(|it| word.contains_str(it));
        Some(!reached.iter().any(is_set))
    };
    !text.contains_str("\n#pragma GCC target") && are_unused() == Some(true)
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
