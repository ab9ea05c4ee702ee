//! What a unit's output does not show of its macros, and has to be read from its sources.

use bstr::ByteSlice;
use recut_slicer::scan::{is_word_byte, word_end};

#[derive(Default)]
pub struct Unseen {
    /// Its flags that may give a macro a value, one on each line.
    pub flags: Vec<u8>,
    /// See [`restored_macros`].
    pub restored: Vec<Vec<u8>>,
}

/// The macros that a text may restore with `pop_macro`. `None` if they could be any, or if it may
/// make the use of some name an error or a warning.
pub fn restored_macros(source: &[u8]) -> Option<Vec<Vec<u8>>> {
    let source = source.replace("\\\r\n", "").replace("\\\n", "");
    let has = |before: &[&str], word| follows(&source, before, word);
    let restricts_names = has(&["GCC", "clang", "(", "\"", ","], "poison")
        || has(&["clang"], "deprecated")
        || has(&["clang"], "final")
        || source.contains_str("restrict_expansion");
    let pastes_pragma = has(&["(", ","], "pop_")
        || ["pop_##", "pop_ ##"]
            .iter()
            .any(|it| source.contains_str(it))
        || has(&[""], "_macro")
        || has(&["##"], "macro");
    if restricts_names || pastes_pragma {
        return None;
    }
    let name_after = |at: usize| {
        let rest = source[at + "pop_macro".len()..].trim_ascii_start();
        let rest = rest.strip_prefix(b"(")?.trim_ascii_start();
        let rest = rest.strip_prefix(b"\\").unwrap_or(rest);
        let rest = rest.strip_prefix(b"\"")?;
        Some(rest[..word_end(rest, 0)].to_vec())
    };
    source.find_iter("pop_macro").map(name_after).collect()
}

/// Whether `word` stands after text with one of these endings, blanks apart.
fn follows(text: &[u8], endings: &[&str], word: &str) -> bool {
    text.find_iter(word).any(|at| {
        let is_whole = word_end(text, at) == at + word.len()
            && !text[..at].last().is_some_and(|&byte| is_word_byte(byte));
        let before = text[..at].trim_end_with(|it| it.is_ascii_whitespace());
        is_whole && endings.iter().any(|ending| before.ends_with_str(ending))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restored_macros_are_named() {
        let source =
            b"#pragma pop_macro ( \"A\")\n_Pragma(\"pop_macro(\\\"B\\\")\") // a poison value, the __A__ macro, and pop_*";
        let names = restored_macros(source);
        assert_eq!(names, Some(vec![b"A".to_vec(), b"B".to_vec()]));
    }

    #[test]
    fn pragmas_are_found_in_macros_and_in_pieces() {
        for source in [
            "#define POP(x) DO(pop_macro(#x))",
            "#define STACK(op, x) DO(op##_macro(#x))",
            "#define STACK(op, x) DO(op ## _ ## macro(#x))",
            "DO(CAT(pop_, macro)(\"M\"))",
            "#define POP(what) DO(pop_ ## what)",
            "DO(GCC poison bad)",
            "GCC_PRAGMA(poison bad)",
            "_Pragma(\n\"clang deprecated(M)\")",
        ] {
            assert_eq!(restored_macros(source.as_bytes()), None, "{source}");
        }
    }
}
