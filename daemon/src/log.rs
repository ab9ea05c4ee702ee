//! A log of bounded size: the current file and the one before it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use tracing::Level;

const LARGEST_FILE: u64 = 1 << 20;

/// `RECUT_LOG=debug` adds a line for every request.
pub fn start(path: PathBuf) {
    let level = std::env::var("RECUT_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    tracing_subscriber::fmt()
        .with_max_level(level.unwrap_or(Level::INFO))
        .with_target(false)
        .with_writer(Mutex::new(Log { path }))
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

struct Log {
    path: PathBuf,
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if fs::metadata(&self.path).is_ok_and(|file| file.len() >= LARGEST_FILE) {
            fs::rename(&self.path, self.path.with_extension("old"))?;
        }
        File::options()
            .append(true)
            .create(true)
            .open(&self.path)?
            .write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_files_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log {
            path: folder.path().join("log"),
        };
        for _ in 0..50 {
            log.write_all(&[b'x'; 1 << 17]).unwrap();
        }
        let files = fs::read_dir(folder.path()).unwrap();
        let size: u64 = files
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum();
        assert!(size <= 2 * LARGEST_FILE);
    }
}
