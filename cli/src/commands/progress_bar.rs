//! A bar on standard error, if that is a terminal.
//!
//! indicatif calls `pow`, which would make every start of the launcher load libm.

use std::io::{self, Write};

use recut_protocol::Progress;

use super::wording;
use crate::os;

const CELLS: usize = 20;
const ERASE_REST_OF_LINE: &str = "\x1b[K";

/// Erases itself when dropped.
#[derive(Default)]
pub struct ProgressBar {
    is_drawn: bool,
}

impl ProgressBar {
    pub fn show(&mut self, progress: Progress) {
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        let Some(terminal) = os::terminal().filter(|_| progress.left > 0 && !is_dumb) else {
            return;
        };
        let filled = "=".repeat(CELLS * progress.done / (progress.done + progress.left));
        let mut line = format!("[{filled:<CELLS$}] {}", wording::progress(progress));
        // A line that wraps could not be drawn over.
        if let Some(room) = terminal.columns.checked_sub(1) {
            line.truncate(room.into());
        }
        draw(&line);
        self.is_drawn = true;
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.is_drawn {
            draw("");
        }
    }
}

fn draw(line: &str) {
    let _ = io::stderr().write_all(format!("\r{line}{ERASE_REST_OF_LINE}").as_bytes());
}
