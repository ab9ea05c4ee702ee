//! Keeps the values of `-D` flags, which may be secrets, out of stored text.

use std::borrow::Cow;

use bstr::ByteSlice;
use memchr::memmem;
use recut_cmdline::{DATE_MARKER, TIME_MARKER};

/// Replaces the body of each command-line macro by its digest and the macros that it names. That
/// is all that the slicer needs of it.
pub fn command_line_macros(text: &[u8]) -> Cow<'_, [u8]> {
    let mut edits = Vec::new();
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
                    stand_in(body, text),
                ));
            }
        } else if !line.starts_with(b"#") && !line.trim_ascii().is_empty() {
            break;
        }
        start += line.len();
    }
    let mut text = Cow::from(text);
    for (body, replacement) in edits.into_iter().rev() {
        text.to_mut().splice(body, replacement);
    }
    text
}

fn stand_in(body: &[u8], text: &[u8]) -> Vec<u8> {
    // Older baselines have one marker for all three macros. No baseline expands any of them.
    let hashed = body.replace(DATE_MARKER, TIME_MARKER);
    let mut stand_in = format!("0x{}", &blake3::hash(&hashed).to_hex()[..32]).into_bytes();
    let is_macro = |word: &&[u8]| {
        let definition = [b"\n#define ", *word].concat();
        let ends_name = |at: usize| matches!(text.get(at + definition.len()), Some(b' ' | b'('));
        !word.is_empty() && memmem::find_iter(text, &definition).any(ends_name)
    };
    if !body.starts_with(b"\"") {
        for word in body
            .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            .filter(is_macro)
        {
            stand_in.extend([b" ", word].concat());
        }
    }
    stand_in.push(b'\n');
    stand_in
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
