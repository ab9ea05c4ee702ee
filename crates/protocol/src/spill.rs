//! Bypasses that launchers count without a daemon: one reason's name a line.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::time::Duration;

use recut_cmdline::Bypass;

use crate::RuntimeDir;

/// With no daemon to empty the file, counting stops here.
const LARGEST_FILE: u64 = 4 << 20;

pub fn append(runtime: &RuntimeDir, reason: Bypass) -> io::Result<()> {
    let mut file = OpenOptions::new()
        .append(true)
        .create(true)
        .open(runtime.spill())?;
    lock_briefly(|| file.try_lock_shared().is_ok());
    if file.metadata()?.len() < LARGEST_FILE {
        file.write_all(format!("{}\n", reason.name()).as_bytes())?;
    }
    Ok(())
}

/// Empties the file and returns the reasons that were in it.
pub fn take(runtime: &RuntimeDir) -> io::Result<Vec<String>> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .open(runtime.spill())?;
    lock_briefly(|| file.try_lock().is_ok());
    let mut text = Vec::new();
    if file.read_to_end(&mut text)? > 0 {
        file.set_len(0)?;
    }
    Ok(String::from_utf8_lossy(&text)
        .lines()
        .map(str::to_owned)
        .collect())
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
    fn each_bypass_is_taken_once() {
        let folder = tempfile::tempdir().unwrap();
        let runtime = RuntimeDir::at(folder.path().into());
        append(&runtime, Bypass::NotCompiling).unwrap();
        append(&runtime, Bypass::Coverage).unwrap();
        assert_eq!(take(&runtime).unwrap(), ["not_compiling", "coverage"]);
        assert!(take(&runtime).unwrap().is_empty());
    }
}
