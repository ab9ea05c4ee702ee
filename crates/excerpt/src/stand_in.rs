//! A small unit that gives the same excerpt as a large one: the edited file alone, with each
//! `#include` replaced by what it did to the file's context.
//!
//! Like any unit's, its excerpt is used only if the two contexts turn out equal.

use bstr::ByteSlice;
use memchr::memmem;
use recut_syntax::Marker;
use recut_syntax::scan::{line_end, word_end};

use crate::inclusion::marker_within;
use crate::state::is_lasting_pragma;
use crate::{Obstacle, Site, Text};

const ENTER: &[u8] = b"# 1 \"recut-macros\" 1\n";

impl Text<'_> {
    /// The text has to be included, since some pragmas are not allowed in a main file.
    pub fn stand_in(&self, site: &Site) -> Result<Vec<u8>, Obstacle> {
        let (runs, edit) = (&site.inclusion.runs, site.edit);
        let source = edit.new_source.as_ref().ok_or(Obstacle::Directives)?;
        let mut text = directives(&self.bytes[..runs[0].span.start], site);
        // The flag for entering comes between the file's name and any other flags.
        let first = marker_within(runs[0].marker, 1);
        let (name, flags) = first.split_at(first.rfind_byte(b'"').map_or(0, |quote| quote + 1));
        text.extend([name, b" 1", flags, b"\n"].concat());

        let mut stretches = edit.new.stretches.iter().enumerate().skip(1).peekable();
        let mut returns = runs.iter().zip(&runs[1..]).peekable();
        for (line, next) in source.lines_with_terminator().zip(2..) {
            let Some((stretch, _)) = stretches.next_if(|it| it.1.first_line == next) else {
                text.extend(line);
                continue;
            };
            match returns.next_if(|it| it.1.first_stretch == stretch) {
                Some((left, run)) => {
                    text.extend(ENTER);
                    text.extend(directives(&self.bytes[left.span.end..run.span.start], site));
                    text.extend([format!("# {next}").as_bytes(), run.marker, b"\n"].concat());
                }
                // A directive keeps a macro's name from taking a parenthesis that follows it.
                None => text.extend(b"#\n"),
            }
        }
        Ok(text)
    }
}

/// Those lines of `output` that shape the site's context, apart from the compiler's own.
fn directives(output: &[u8], site: &Site) -> Vec<u8> {
    let mut text = Vec::new();
    let (mut marker, mut is_written, mut is_built_in) = (&b""[..], true, false);
    let (mut last_end, mut marker_of_code) = (0, None);
    let later = memmem::find_iter(output, "\n#").map(|newline| newline + 1);
    for start in std::iter::once(0).chain(later).chain([output.len()]) {
        if !output[last_end..start].trim_ascii().is_empty() {
            marker_of_code = Some(marker);
        }
        last_end = line_end(output, start);
        let line = &output[start..last_end];
        if let Some(parsed) = Marker::parse(line) {
            (marker, is_written) = (line, false);
            is_built_in = parsed.path().starts_with(b"<");
            continue;
        }
        let is_wanted = match line.strip_prefix(b"#define ") {
            Some(rest) => site.macros.contains(&rest[..word_end(rest, 0)]),
            None => line.starts_with(b"#undef ") || is_lasting_pragma(line),
        };
        if is_wanted && !is_built_in {
            // It says whether a macro is a system header's.
            if !std::mem::replace(&mut is_written, true) {
                text.extend([&marker_within(marker, 1)[..], b"\n"].concat());
            }
            text.extend([line, b"\n"].concat());
        }
    }
    // GCC marks a token as a system header's only if the token before it was not.
    if let Some(marker) = marker_of_code {
        text.extend([&marker_within(marker, 1)[..], b"\n;\n"].concat());
    }
    text
}
