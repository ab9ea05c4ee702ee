//! What the output of `-E -dD` shows about a compile's inputs.

use bstr::{BString, ByteSlice};
use memchr::memmem;
use recut_cmdline::{Bypass, DATE_MARKER, Language, TIME_MARKER};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::assembly::{asm_reads_file, reads_file};
use crate::directives::{HeaderName, split_word, words};

/// The files in line markers, each once, as the compiler spelled them.
#[derive(Debug, Default)]
pub struct MarkedFiles {
    pub entered: Vec<BString>,
    /// The files in all other markers, including those that only `#line` names.
    pub mentioned: Vec<BString>,
}

/// A line marker.
pub struct Marker<'a> {
    /// The number of the next line.
    pub line: u32,
    /// Still escaped.
    pub name: &'a [u8],
    flags: &'a [u8],
}

impl<'a> Marker<'a> {
    /// Takes what follows `# `.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (number, rest) = line.split_once_str(" \"")?;
        let (name, flags) = rest.rsplit_once_str("\"")?;
        let is_marker = number.iter().all(u8::is_ascii_digit);
        let line = number.to_str().ok().and_then(|it| it.parse().ok());
        is_marker.then_some(Self {
            line: line.unwrap_or(u32::MAX),
            name,
            flags,
        })
    }

    /// Not `<built-in>` or the like.
    pub fn is_file(&self) -> bool {
        !(self.name.starts_with(b"<") && self.name.ends_with(b">"))
    }

    pub fn enters(&self) -> bool {
        matches!(self.flags, b" 1" | [b' ', b'1', b' ', ..])
    }

    pub fn is_system(&self) -> bool {
        self.flags.contains(&b'3')
    }

    pub fn returns(&self) -> bool {
        matches!(self.flags, b" 2" | [b' ', b'2', b' ', ..])
    }
}

pub fn marked_files(text: &[u8]) -> MarkedFiles {
    let mut files = MarkedFiles::default();
    let mut seen = FxHashSet::default();
    for marker in lines_starting_with(text, "\n# ").filter_map(Marker::parse) {
        let (name, is_entry) = (marker.name, marker.enters());
        if marker.is_file() && seen.insert((name, is_entry)) {
            if is_entry {
                &mut files.entered
            } else {
                &mut files.mentioned
            }
            .push(unescape(name));
        }
    }
    files
}

/// The source, and the files that only `#line` names.
pub fn unentered_files(text: &[u8]) -> Vec<BString> {
    let MarkedFiles {
        entered,
        mut mentioned,
    } = marked_files(text);
    let entered: FxHashSet<_> = entered.into_iter().collect();
    mentioned.retain(|name| !entered.contains(name));
    mentioned
}

/// The text after each `#define `.
pub fn definitions(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines_starting_with(text, "\n#define ")
}

/// The rest of each line after `start`, which begins with a line break.
pub fn lines_starting_with<'a>(
    text: &'a [u8],
    start: &'static str,
) -> impl Iterator<Item = &'a [u8]> {
    memmem::find_iter(text, start).filter_map(move |at| text[at + start.len()..].lines().next())
}

pub fn expands_date(text: &[u8]) -> bool {
    outside_definitions(text, DATE_MARKER).next().is_some()
}

/// Fails if the result depends on the time of day, or on files that only the assembler reads.
pub fn check_self_contained(text: &[u8], language: Language) -> Result<(), Bypass> {
    recut_budget::within(text.len(), || find_outside_inputs(text, language))
        .unwrap_or(Err(Bypass::TextTooIntricate))
}

fn find_outside_inputs(text: &[u8], language: Language) -> Result<(), Bypass> {
    if outside_definitions(text, TIME_MARKER).next().is_some() {
        return Err(Bypass::TimeMacro);
    }
    let includes = match language {
        Language::Assembly => text
            .lines()
            .any(|line| !line.starts_with(b"#") && reads_file(line)),
        _ => outside_definitions(text, "asm").any(|at| asm_reads_file(text, at)),
    };
    if includes {
        Err(Bypass::AssemblerInclude)
    } else {
        Ok(())
    }
}

/// `start`, and every word that macros may expand those to. `##` stands for a pasted one.
pub fn reachable_words<'a>(
    text: &'a [u8],
    start: impl Iterator<Item = &'a [u8]>,
) -> FxHashSet<&'a [u8]> {
    let mut reached: FxHashSet<_> = start.collect();
    let mut pending: Vec<_> = reached.iter().copied().collect();
    if pending.is_empty() {
        return reached;
    }
    let mut bodies = FxHashMap::<_, Vec<_>>::default();
    for (name, body) in definitions(text).map(split_word) {
        bodies.entry(name).or_default().push(body);
    }
    while let Some(word) = pending.pop() {
        for body in bodies.get(word).into_iter().flatten() {
            let pasted = body.contains_str("##").then_some(&b"##"[..]);
            pending.extend(
                words(body)
                    .chain(pasted)
                    .filter(|word| reached.insert(word)),
            );
        }
    }
    reached
}

/// From the output of `-dI`: each name that was included, after that of the file which did so,
/// still escaped.
pub fn obeyed_includes(text: &[u8]) -> Vec<(&[u8], HeaderName)> {
    let (mut includer, mut found) = (&b""[..], Vec::new());
    for line in lines_starting_with(text, "\n#") {
        if let Some(marker) = line.strip_prefix(b" ").and_then(Marker::parse) {
            includer = marker.name;
        } else if let (b"include" | b"include_next" | b"import", rest) = split_word(line) {
            let name = HeaderName::parse(rest.trim_ascii_start());
            found.extend(name.map(|(name, _)| (includer, name)));
        }
    }
    found
}

pub fn outside_definitions<'a>(
    text: &'a [u8],
    needle: &'a (impl AsRef<[u8]> + ?Sized),
) -> impl Iterator<Item = usize> {
    let (mut line_start, mut searched) = (0, 0);
    memmem::find_iter(text, needle).filter(move |&at| {
        if let Some(end) = text[searched..at].rfind_byte(b'\n') {
            line_start = searched + end + 1;
        }
        searched = at;
        !text[line_start..].starts_with(b"#define ")
    })
}

pub fn unescape(mut text: &[u8]) -> BString {
    let number = |digits: &[u8], radix, most| {
        let values = digits
            .iter()
            .take(most)
            .map_while(|&digit| char::from(digit).to_digit(radix));
        values.fold((0_u8, 0), |(sum, count), value| {
            (
                sum.wrapping_mul(radix as u8).wrapping_add(value as u8),
                count + 1,
            )
        })
    };
    let mut value = BString::default();
    loop {
        let (byte, length) = match text {
            [] => return value,
            [b'\\', b'0'..=b'7', ..] => {
                let (byte, digits) = number(&text[1..], 8, 3);
                (byte, digits + 1)
            }
            [b'\\', b'x', digits @ ..] => {
                let (byte, digits) = number(digits, 16, usize::MAX);
                (byte, digits + 2)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        value.push(byte);
        text = &text[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_markers_with_flag_one_enter_a_file() {
        let text = b"# 1 \"a.c\"\n# 1 \"<built-in>\" 1\n# 1 \"q\\\"\\377.h\" 1 3\n# 9 \"a.y\"\n# 2 \"a.c\" 2\n";
        let files = marked_files(text);
        assert_eq!(files.entered, [b"q\"\xff.h"]);
        assert_eq!(files.mentioned, ["a.y", "a.c"]);
    }

    #[test]
    fn assembler_includes_are_found_across_pieces() {
        for text in [
            "__asm__(\".incbin \\\"x\\\"\");",
            "asm volatile (\"nop\\n.inc\"\n# 4 \"a.c\"\n \"BIN x\");",
            "asm(\"\\x2e\\151nclude x\");",
            "asm(R\"x(.incbin \")\")x\");",
        ] {
            assert_eq!(
                check_self_contained(text.as_bytes(), Language::C),
                Err(Bypass::AssemblerInclude),
                "{text}"
            );
        }
        assert!(check_self_contained(b"a: .INCBIN \"x\"", Language::Assembly).is_err());
    }

    #[test]
    fn mentions_are_not_uses() {
        let text = format!(
            "\n#define __DATE__ \"{TIME_MARKER}\"\n#define BIN asm(\".incbin x\")\n\
             int f(void) asm(\"g\"); int n = s.include; char *plasma = \".incbin\";"
        );
        assert_eq!(check_self_contained(text.as_bytes(), Language::C), Ok(()));
        let used = format!("{text}\nchar *date = \"{TIME_MARKER}\";");
        assert_eq!(
            check_self_contained(used.as_bytes(), Language::C),
            Err(Bypass::TimeMacro)
        );
    }

    #[test]
    fn a_text_that_takes_quadratic_time_is_refused() {
        let text = "asm(R\"(".repeat(20_000);
        assert_eq!(
            check_self_contained(text.as_bytes(), Language::C),
            Err(Bypass::TextTooIntricate)
        );
    }
}
