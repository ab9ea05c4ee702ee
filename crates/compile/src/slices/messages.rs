//! Reads the line numbers in a compiler's messages, and writes others in their place.

use std::ops::Range;

use bstr::{BString, ByteSlice};
use recut_slicer::Location;

use crate::colours::without_colour;

/// Compilers widen the margin of quoted lines for numbers from here on.
const WIDE_LINE_NUMBER: u32 = 10_000;
const BEFORE_A_PATH: [&str; 4] = ["In file included from ", "    from ", " at ", "\x1b["];
const BEFORE_A_PATH_IN_TEXT: [&str; 4] = ["(lambda at ", "(unnamed ", "(anonymous ", "<lambda at "];

/// Messages in English, in the usual format of GCC or Clang.
pub struct Messages<'a> {
    text: &'a [u8],
    locations: Vec<Location<'a>>,
    /// One for each location.
    numbers: Vec<Number>,
}

struct Number {
    span: Range<usize>,
    /// For a quoted line, the location that it is quoted for.
    quoted_for: Option<usize>,
}

impl<'a> Messages<'a> {
    /// `None` for another language or format.
    pub fn read(text: &'a [u8]) -> Option<Self> {
        let mut messages = Self {
            text,
            locations: Vec::new(),
            numbers: Vec::new(),
        };
        let (mut start, mut subject) = (0, None);
        for line in text.lines_with_terminator() {
            let margin = line.split_once_str(" |").map(|it| it.0);
            match margin.filter(|it| it.iter().all(|byte| b" +0123456789".contains(byte))) {
                Some(margin) => {
                    let digits = margin
                        .find_byteset(b"0123456789")
                        .map(|at| at..margin.len());
                    if let Some(digits) = digits {
                        let (file, _) = messages.locations[subject?];
                        messages.add(file, start + digits.start..start + digits.end, subject)?;
                    }
                }
                None => {
                    let first = messages.locations.len();
                    messages.read_line(start, line)?;
                    subject = Some(first)
                        .filter(|_| messages.locations.len() > first)
                        .or(subject);
                }
            }
            start += line.len();
        }
        let is_usual = !messages.locations.is_empty() && text.contains_str("warning: ");
        (text.is_empty() || is_usual).then_some(messages)
    }

    fn read_line(&mut self, start: usize, line: &'a [u8]) -> Option<()> {
        let mut searched = 0;
        for colon in line.find_iter(":") {
            let digits = line[colon + 1..]
                .iter()
                .take_while(|it| it.is_ascii_digit());
            let (end, before) = (
                colon + 1 + digits.count(),
                &line[searched.min(colon)..colon],
            );
            if end == colon + 1 {
                continue;
            }
            // Otherwise it is a column.
            if !before.is_empty() {
                let starts = BEFORE_A_PATH.iter().filter_map(|mark| {
                    let rest = before.rsplit_once_str(mark)?.1;
                    match mark.starts_with('\x1b') {
                        true => rest.get(rest.iter().position(u8::is_ascii_alphabetic)? + 1..),
                        false => Some(rest),
                    }
                });
                // Other positions in a message's text are the program's own words.
                let is_in_text = [": warning: ", ": note: "]
                    .iter()
                    .any(|it| without_colour(&line[..colon]).contains_str(it));
                if is_in_text
                    && !BEFORE_A_PATH_IN_TEXT
                        .iter()
                        .any(|it| before.contains_str(it))
                {
                    return None;
                }
                let file = starts.min_by_key(|it| it.len()).unwrap_or(before);
                self.add(file, start + colon + 1..start + end, None)?;
            }
            searched = end;
        }
        Some(())
    }

    fn add(&mut self, file: &'a [u8], span: Range<usize>, quoted_for: Option<usize>) -> Option<()> {
        let line = self.text[span.clone()].to_str().ok()?.parse().ok()?;
        self.locations.push((file, line));
        self.numbers.push(Number { span, quoted_for });
        Some(())
    }

    /// Every line that is named or quoted, in order.
    pub fn locations(&self) -> &[Location<'a>] {
        &self.locations
    }

    /// The text with a new line for each location. `None` if the compiler may lay it out otherwise.
    pub fn with_lines(&self, lines: &[u32], may_wrap: bool) -> Option<BString> {
        let shift = |at: usize| lines[at].wrapping_sub(self.locations[at].1);
        let (mut text, mut copied) = (BString::default(), 0);
        for (at, Number { span, quoted_for }) in self.numbers.iter().enumerate() {
            let (old, new) = (self.locations[at].1, lines[at].to_string());
            let is_wide = old.max(lines[at]) >= WIDE_LINE_NUMBER;
            let is_longer = new.len() != span.len();
            if is_longer && (may_wrap || is_wide)
                || quoted_for.is_some_and(|it| shift(it) != shift(at))
            {
                return None;
            }
            let start = match quoted_for {
                Some(_) => self.text[..span.start].trim_end_with(|it| it == ' ').len(),
                None => span.start,
            };
            let width = quoted_for.map_or(0, |_| span.end - start);
            text.extend_from_slice(&self.text[copied..start]);
            text.extend_from_slice(format!("{new:>width$}").as_bytes());
            copied = span.end;
        }
        text.extend_from_slice(&self.text[copied..]);
        Some(text)
    }
}

pub fn line_of(file: &[u8], line: u32) -> Option<&[u8]> {
    file.lines().nth(line.checked_sub(1)? as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WARNING: &str = "In file included from \x1b[01m\x1b[Ka.cc:1\x1b[m\x1b[K:\n\
        my dir/h.h: In function 'int f()':\n\
        my dir/h.h:9:3: warning: unused '(lambda at g.h:4:1)'\n    9 |   case a:1;\n      |   ^\n";

    #[test]
    fn lines_are_found_in_headings_texts_and_margins() {
        let messages = Messages::read(WARNING.as_bytes()).unwrap();
        let found = messages.locations().iter();
        let found: Vec<_> = found.map(|it| (it.0.to_str().unwrap(), it.1)).collect();
        let file = "my dir/h.h";
        assert_eq!(found, [("a.cc", 1), (file, 9), ("g.h", 4), (file, 9)]);
    }

    #[test]
    fn a_margin_keeps_its_width() {
        let messages = Messages::read(WARNING.as_bytes()).unwrap();
        let expected = WARNING.replace(":9:", ":12:").replace("    9 |", "   12 |");
        assert_eq!(
            messages.with_lines(&[1, 12, 4, 12], false).unwrap(),
            expected
        );
        assert_eq!(messages.with_lines(&[1, 12, 4, 12], true), None);
        assert_eq!(messages.with_lines(&[1, 12, 4, 13], false), None);
    }
}
