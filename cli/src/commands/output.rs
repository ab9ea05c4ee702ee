//! Printing to standard output and error. File names and source text may hold escape sequences,
//! which must not reach the terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Context;
use serde_json::Value;

/// Control codes, and the marks that reorder or break a line.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// The text on one line, with each unprintable character spelled out, as in `\u{1b}`.
pub fn printable(text: impl Display) -> String {
    let mut shown = String::new();
    for c in text.to_string().chars() {
        match is_unprintable(c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// What a command will print on standard output.
#[derive(Default)]
pub struct Output(String);

impl Output {
    pub fn line(&mut self, text: impl Display) {
        self.0 += &printable(text);
        self.0.push('\n');
    }

    /// JSON's own rules would leave C1 and bidirectional controls as they are.
    pub fn json(&mut self, value: &Value) {
        for c in format!("{value:#}\n").chars() {
            match c != '\n' && is_unprintable(c) {
                true => self.0 += &format!("\\u{:04x}", c as u32),
                false => self.0.push(c),
            }
        }
    }

    /// For text that is recut's own, or has been escaped.
    pub fn document(&mut self, text: &str) {
        self.0 += text;
    }

    #[cfg(test)]
    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn print(self) -> anyhow::Result<()> {
        match io::stdout().write_all(self.0.as_bytes()) {
            // A reader that has gone away, like `head`, is no error.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }
}

/// Unlike `eprintln!`, this survives a closed pipe.
pub fn to_stderr(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

pub fn complain(error: &anyhow::Error) {
    to_stderr(format_args!("recut: {error:#}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "é\x1b[2J\u{9b}\u{202e}\n\x7f.c";

    #[test]
    fn controls_are_spelled_out_and_letters_are_not() {
        assert_eq!(printable(NAME), r"é\u{1b}[2J\u{9b}\u{202e}\n\u{7f}.c");
    }

    #[test]
    fn json_holds_no_control_and_still_means_the_same() {
        let mut out = Output::default();
        out.json(&NAME.into());
        assert!(!out.text().trim_end().contains(is_unprintable));
        assert_eq!(serde_json::from_str::<String>(out.text()).unwrap(), NAME);
    }
}
