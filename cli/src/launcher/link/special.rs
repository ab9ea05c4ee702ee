//! Devices and the kernel's files, which cannot be inputs of a stored link.

use std::path::Path;

use crate::os::{self, Operation};

/// What these hold tells a linker how many threads to start, or gives it a temporary name.
const HARMLESS_DEVICES: [&str; 5] = ["null", "zero", "random", "urandom", "tty"];
/// Through these, `/proc` leads to ordinary files or to the variables.
const WAYS_OUT_OF_PROC: [&str; 4] = ["fd", "cwd", "root", "environ"];

/// `None` for an ordinary path.
pub fn is_harmless_special(path: &Path, operation: Operation) -> Option<bool> {
    let is_look = matches!(operation, Operation::Look | Operation::LookForProgram);
    let is_named = |names: &[&str]| {
        path.iter()
            .any(|part| names.iter().any(|name| part == *name))
    };
    if path.starts_with("/proc") || path.starts_with("/sys") {
        // LLVM asks `/proc/self/fd` for the real path of a file that it has opened.
        Some(!is_named(&WAYS_OUT_OF_PROC) || is_look && is_named(&["fd"]))
    } else if path.starts_with("/dev") && !path.starts_with("/dev/shm") {
        Some(is_look || is_named(&HARMLESS_DEVICES))
    } else {
        // make's jobserver.
        os::bytes(path.file_name()?)
            .starts_with(b"GMfifo")
            .then_some(true)
    }
}
