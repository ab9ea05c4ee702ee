//! Keeps the values of `-D` flags, which may be secrets, out of stored text.

use std::borrow::Cow;
use std::cell::LazyCell;

use bstr::ByteSlice;
use memchr::memmem;
use recut_cmdline::{DATE_MARKER, TIME_MARKER};
use rustc_hash::FxHashSet;

/// Replaces the body of each command-line macro by its digest and the macros that it names. That
/// is all that the slicer needs of it.
pub fn command_line_macros(text: &[u8]) -> Cow<'_, [u8]> {
    let mut edits = Vec::new();
    let macros = LazyCell::new(|| macro_names(text));
    let mut on_command_line = false;
    let mut start = 0;
    for line in text.lines_with_terminator() {
        if line.starts_with(b"# ") {
            on_command_line = line.contains_str("\"<command");
        } else if let Some(definition) = line.strip_prefix(b"#define ") {
            let body = definition
                .split_once_str(" ")
                .map_or(&[][..], |(_, body)| body);
            if on_command_line && body.trim_ascii().len() > 1 {
                edits.push((
                    start + line.len() - body.len()..start + line.len(),
                    placeholder(body, |word| macros.contains(word)),
                ));
            }
        } else if !line.starts_with(b"#") && !line.trim_ascii().is_empty() {
            break;
        }
        start += line.len();
    }
    if edits.is_empty() {
        return text.into();
    }
    let (mut edited, mut copied) = (Vec::with_capacity(text.len() + 64 * edits.len()), 0);
    for (body, replacement) in edits {
        edited.extend_from_slice(&text[copied..body.start]);
        edited.extend(replacement);
        copied = body.end;
    }
    edited.extend_from_slice(&text[copied..]);
    edited.into()
}

fn macro_names(text: &[u8]) -> FxHashSet<&[u8]> {
    const START: &str = "\n#define ";
    let name = |at: usize| {
        let rest = &text[at + START.len()..];
        let end = memchr::memchr3(b' ', b'(', b'\n', rest)?;
        (end > 0 && rest[end] != b'\n').then(|| &rest[..end])
    };
    memmem::find_iter(text, START).filter_map(name).collect()
}

fn placeholder(body: &[u8], is_macro: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    // Older baselines have one marker for all three macros. No baseline expands any of them.
    let hashed = body.replace(DATE_MARKER, TIME_MARKER);
    let mut placeholder = format!("0x{}", &blake3::hash(&hashed).to_hex()[..32]).into_bytes();
    if !body.starts_with(b"\"") {
        for word in body
            .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            .filter(|word| is_macro(word))
        {
            placeholder.extend([b" ", word].concat());
        }
    }
    placeholder.push(b'\n');
    placeholder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_from_the_command_line_are_replaced() {
        let redact = |token: &str| {
            let text = format!(
                "# 0 \"<command-line>\"\n#define TOKEN {token} + LIMIT\n#define ON 1\n# 1 \"a.c\"\n#define LIMIT 100\nint x;\n"
            );
            String::from_utf8(command_line_macros(text.as_bytes()).into()).unwrap()
        };
        let redacted = redact("hunter2");
        assert!(!redacted.contains("hunter2"));
        assert!(
            redacted.ends_with(" LIMIT\n#define ON 1\n# 1 \"a.c\"\n#define LIMIT 100\nint x;\n")
        );
        assert_ne!(redacted, redact("hunter3"));
    }
}
