//! Which files a compiler's messages are about.

use std::ops::RangeInclusive;

use bstr::ByteSlice;
use recut_slicer::Location;

use super::messages::Messages;
use crate::outputs::CompileOutputs;

/// Whether the messages mention this file. In doubt they do: any file of that name counts, and so
/// does a name that may have been escaped.
pub fn name_file(outputs: &CompileOutputs, path: &[u8]) -> bool {
    let name = path.rsplit_str("/").next().unwrap_or(path);
    let is_plain = name
        .iter()
        .all(|byte| (b' '..=b'~').contains(byte) && *byte != b'\\');
    let starts_name = |text: &[u8], at: usize| {
        // A colour code ends in a letter.
        let before = &text[..at];
        !before.last().is_some_and(u8::is_ascii_alphanumeric)
            || before.rfind_byte(0x1b).is_some_and(|code| at - code < 16)
    };
    [&outputs.stdout, &outputs.stderr].iter().any(|text| {
        !text.is_empty() && (!is_plain || text.find_iter(name).any(|at| starts_name(text, at)))
    })
}

/// Whether the messages may depend on unused declarations, as "did you mean" does, and GCC's
/// numbering of `auto` parameters.
pub fn suggest_names(outputs: &CompileOutputs) -> bool {
    [
        "did you mean",
        "implicit-function-declaration",
        "absolute-value",
        "auto:",
        "+#include",
        "is declared in header",
    ]
    .iter()
    .any(|hint| outputs.stderr.contains_str(hint))
}

/// Whether one of them may be on these lines of the file.
pub fn name_lines(outputs: &CompileOutputs, path: &[u8], lines: &RangeInclusive<u32>) -> bool {
    let name = path.rsplit_str("/").next().unwrap_or(path);
    let is_within = |it: &Location| it.0.ends_with(name) && lines.contains(&it.1);
    let is_elsewhere = |messages: Messages| {
        let all = messages.locations();
        outputs.stdout.is_empty() && all.iter().any(|it| it.0 == path) && !all.iter().any(is_within)
    };
    name_file(outputs, path) && !Messages::read(&outputs.stderr).is_some_and(is_elsewhere)
}

/// Whether GCC may have given one for an instantiation as it made code of it. The order of those
/// follows the first uses, even in unused code, and no trial shows them.
pub fn are_of_optimiser(outputs: &CompileOutputs) -> bool {
    let is_heading = |line: &[u8]| {
        line.contains_str("inlined from")
            || line.contains_str("[with ")
                && line.contains_str("In ")
                && !line.contains_str("In instantiation")
    };
    outputs.stderr.lines().any(is_heading)
}

pub fn are_empty(outputs: &CompileOutputs) -> bool {
    outputs.stdout.is_empty() && outputs.stderr.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_with_or_without_colour() {
        let names = |stderr: &str, path: &str| {
            name_file(
                &CompileOutputs {
                    stderr: stderr.into(),
                    ..CompileOutputs::default()
                },
                path.as_bytes(),
            )
        };
        assert!(names("src/io.h:3:1: warning", "../src/io.h"));
        assert!(names("\x1b[01m\x1b[Kio.h:3:1:", "io.h"));
        assert!(names("a.c:1: warning", "caf\u{e9}.h"));
        assert!(!names("stdio.h:3:1: warning", "io.h"));
        assert!(!names("", "caf\u{e9}.h"));
    }
}
