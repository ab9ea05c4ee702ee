//! A file in which launchers count without a daemon, one [`Note`] a line. The daemon adds them to
//! its statistics later.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::time::Duration;

use recut_cmdline::Bypass;

use crate::{Dialect, RuntimeDir};

/// With no daemon to empty the file, counting stops here.
const LARGEST_FILE: u64 = 4 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Note {
    /// The reason's name.
    Bypass(String),
    /// One for [`crate::Details::refinements`].
    Refinement(String, String),
    /// A compile that the daemon has counted has failed.
    Failure(Dialect),
}

impl From<Bypass> for Note {
    fn from(reason: Bypass) -> Self {
        Self::Bypass(reason.name().to_owned())
    }
}

pub fn append(runtime: &RuntimeDir, notes: &[Note]) -> io::Result<()> {
    if notes.is_empty() {
        return Ok(());
    }
    let line = |note: &Note| match note {
        Note::Bypass(reason) => format!("{reason}\n"),
        Note::Refinement(own, finer) => format!("{own} {finer}\n"),
        Note::Failure(dialect) => format!("failed {} {}\n", dialect.language, dialect.compiler),
    };
    let mut file = OpenOptions::new()
        .append(true)
        .create(true)
        .open(runtime.spill())?;
    lock_briefly(|| file.try_lock_shared().is_ok());
    if file.metadata()?.len() < LARGEST_FILE {
        file.write_all(notes.iter().map(line).collect::<String>().as_bytes())?;
    }
    Ok(())
}

/// Empties the file and returns the notes that were in it.
pub fn take(runtime: &RuntimeDir) -> io::Result<Vec<Note>> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .open(runtime.spill())?;
    lock_briefly(|| file.try_lock().is_ok());
    let mut text = Vec::new();
    if file.read_to_end(&mut text)? > 0 {
        file.set_len(0)?;
    }
    let note = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [own, finer] => Note::Refinement(own.to_owned(), finer.to_owned()),
        ["failed", language, compiler] => Note::Failure(Dialect {
            language: language.to_owned(),
            compiler: compiler.to_owned(),
        }),
        _ => Note::Bypass(line.to_owned()),
    };
    Ok(String::from_utf8_lossy(&text).lines().map(note).collect())
}

/// Losing a count is better than waiting for a frozen process.
fn lock_briefly(try_lock: impl Fn() -> bool) {
    for _ in 0..20 {
        if try_lock() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_note_is_taken_once() {
        let folder = tempfile::tempdir().unwrap();
        let runtime = RuntimeDir::at(folder.path().into());
        let refinement = Note::Refinement("not_compiling".into(), "called_for_link".into());
        let failure = Note::Failure(Dialect::of(b"/opt/nvcc", b"kernel.cu"));
        let notes = [Bypass::NotCompiling.into(), refinement, failure];
        append(&runtime, &notes[..2]).unwrap();
        append(&runtime, &notes[2..]).unwrap();
        assert_eq!(take(&runtime).unwrap(), notes);
        assert!(take(&runtime).unwrap().is_empty());
    }
}
