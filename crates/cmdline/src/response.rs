//! `@file` arguments.

use std::cell::Cell;

use bstr::BString;

use crate::Bypass;

const DEEPEST_NESTING: usize = 16;
const MOST_ARGUMENTS: usize = 100_000;
/// These two are for a whole command, as files may name each other many times over.
const MOST_FILES: usize = 1024;
pub const LARGEST_RESPONSE_FILES: usize = 16 << 20;

/// Runs `expand` with a `read` that fails once the command has exceeded the limits on the number
/// and size of its response files.
pub(crate) fn within_limits(
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
    expand: impl FnOnce(&dyn Fn(&[u8]) -> Option<Vec<u8>>) -> Option<Vec<BString>>,
) -> Result<Vec<BString>, Bypass> {
    let (files, bytes) = (Cell::new(0), Cell::new(0));
    let is_over = || files.get() > MOST_FILES || bytes.get() > LARGEST_RESPONSE_FILES;
    let expanded = expand(&|path| {
        let text = read(path)?;
        files.update(|files| files + 1);
        bytes.update(|bytes| bytes + text.len());
        (!is_over()).then_some(text)
    });
    match expanded {
        Some(args) if args.len() <= MOST_ARGUMENTS => Ok(args),
        None if !is_over() => Err(Bypass::ResponseFile),
        _ => Err(Bypass::CommandTooLong),
    }
}

/// Replaces each `@file` by the words in it. `read` gives the contents of a regular file.
pub fn expand_response_files(
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<Vec<BString>, Bypass> {
    expand_with(args, read, split)
}

pub(crate) fn expand_with(
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
    split: fn(&[u8]) -> Option<Vec<BString>>,
) -> Result<Vec<BString>, Bypass> {
    within_limits(read, |read| {
        let mut expanded = Vec::with_capacity(args.len());
        expand_into(&mut expanded, args, &|path| split(&read(path)?), 0)?;
        Some(expanded)
    })
}

fn expand_into(
    expanded: &mut Vec<BString>,
    args: &[BString],
    words_in: &impl Fn(&[u8]) -> Option<Vec<BString>>,
    depth: usize,
) -> Option<()> {
    for arg in args {
        match arg.strip_prefix(b"@") {
            _ if expanded.len() > MOST_ARGUMENTS => break,
            Some(_) if depth == DEEPEST_NESTING => return None,
            Some(path) => expand_into(expanded, &words_in(path)?, words_in, depth + 1)?,
            None => expanded.push(arg.clone()),
        }
    }
    Some(())
}

/// `None` for text that GCC and Clang may read differently.
fn split(text: &[u8]) -> Option<Vec<BString>> {
    if text.starts_with(b"\xef\xbb\xbf") || text.iter().any(|byte| b"\0\x0b\x0c".contains(byte)) {
        return None;
    }
    let words = split_quoted(text)?;
    words.iter().all(|word| !word.is_empty()).then_some(words)
}

/// Splits at white space outside quotes. A backslash escapes the next byte anywhere.
pub(crate) fn split_quoted(text: &[u8]) -> Option<Vec<BString>> {
    let mut words = Vec::new();
    let mut word: Option<BString> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.push(bytes.next()?),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// The text of a response file that expands to `args`.
pub fn render_response_file(args: &[BString]) -> Vec<u8> {
    let mut text = Vec::new();
    for arg in args {
        for &byte in arg.iter() {
            if byte.is_ascii_whitespace() || b"\\\"'".contains(&byte) {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    fn expand(line: &str) -> Result<Vec<BString>, Bypass> {
        expand_response_files(&words(line), &|path| match path {
            b"outer" => Some(b"-DA='x y' @inner\r\n\"q\\\"\"".to_vec()),
            b"inner" => Some(b"a\\ \xff".to_vec()),
            b"loop" => Some(b"@loop".to_vec()),
            b"open" => Some(b"'x".to_vec()),
            b"hollow" => Some(b"a '' b".to_vec()),
            _ => None,
        })
    }

    #[test]
    fn files_nest_and_quote() {
        let expected: [&[u8]; 4] = [b"-c", b"-DA=x y", b"a \xff", b"q\""];
        assert_eq!(expand("-c @outer").unwrap(), expected);
    }

    #[test]
    fn doubtful_files_are_refused() {
        for line in ["@loop", "@missing", "@open", "@hollow"] {
            assert_eq!(expand(line), Err(Bypass::ResponseFile), "{line}");
        }
    }

    #[test]
    fn rendering_round_trips() {
        let args = expand("@outer").unwrap();
        assert_eq!(split(&render_response_file(&args)), Some(args));
    }

    #[test]
    fn files_that_name_each_other_many_times_over_are_too_long() {
        for (program, flag) in [("gcc", "@"), ("clang-cl", "@"), ("nvcc", "-optf=")] {
            let read = |path: &[u8]| match path.len() {
                7 => Some(Vec::new()),
                depth => Some(
                    format!("{flag}{} ", "x".repeat(depth + 1))
                        .repeat(99)
                        .into(),
                ),
            };
            let expanded =
                crate::expand_files(program.as_bytes(), &words(&format!("{flag}x")), &read);
            assert_eq!(expanded, Err(Bypass::CommandTooLong), "{program}");
        }
    }
}
