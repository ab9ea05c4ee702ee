//! A small unit that gives the same excerpt as a large one: the edited file alone, with each
//! `#include` replaced by what it did to the file's context.
//!
//! Nothing rests on this being right. Its excerpt is used only if the contexts turn out equal.

use bstr::ByteSlice;
use memchr::memmem;
use recut_syntax::Marker;
use recut_syntax::scan::{line_end, word_end};

use crate::inclusion::marker_within;
use crate::state::is_lasting_pragma;
use crate::{Site, Text};

const ENTER: &[u8] = b"# 1 \"recut-macros\" 1\n";

impl Text<'_> {
    /// The text has to be included, since some pragmas are not allowed in a main file.
    pub fn stand_in(&self, site: &Site) -> Vec<u8> {
        let (runs, edit) = (&site.inclusion.runs, site.edit);
        let mut text = directives(&self.bytes[..runs[0].span.start], site);
        // The flag for entering comes between the file's name and any other flags.
        let first = marker_within(runs[0].marker, 1);
        let (name, flags) = first.split_at(first.rfind_byte(b'"').map_or(0, |quote| quote + 1));
        text.extend([name, b" 1", flags, b"\n"].concat());

        let mut stretches = edit.new.stretches.iter().enumerate().skip(1).peekable();
        let mut returns = runs.iter().zip(&runs[1..]).peekable();
        for (line, next) in edit.new_source.lines_with_terminator().zip(2..) {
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
        text
    }
}

/// Those lines of `output` that shape the site's context, apart from the compiler's own.
fn directives(output: &[u8], site: &Site) -> Vec<u8> {
    let mut text = Vec::new();
    let (mut marker, mut is_built_in) = (None, false);
    let later = memmem::find_iter(output, "\n#").map(|newline| newline + 1);
    for start in std::iter::once(0).chain(later) {
        let line = &output[start..line_end(output, start)];
        if let Some(parsed) = Marker::parse(line) {
            (marker, is_built_in) = (Some(line), parsed.path().starts_with(b"<"));
            continue;
        }
        let is_wanted = match line.strip_prefix(b"#define ") {
            Some(rest) => site.macros.contains(&rest[..word_end(rest, 0)]),
            None => line.starts_with(b"#undef ") || is_lasting_pragma(line),
        };
        if is_wanted && !is_built_in {
            // It says whether a macro is a system header's.
            if let Some(marker) = marker.take() {
                text.extend([&marker_within(marker, 1)[..], b"\n"].concat());
            }
            text.extend([line, b"\n"].concat());
        }
    }
    text
}
