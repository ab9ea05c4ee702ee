//! What a traced command did to files, and what work ahead shows it in place of the build's.

use std::time::SystemTime;

use bstr::BString;
use recut_cmdline::Bypass;
use serde::{Deserialize, Serialize};

/// Paths are absolute, but otherwise as the command spelled them. Its temporary files are left out.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Accesses {
    pub looked_up: Vec<Lookup>,
    pub written: Vec<WrittenFile>,
    /// It did something that a stored result could not repeat.
    pub refusal: Option<Bypass>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Lookup {
    pub path: BString,
    /// Something was there when the command first asked.
    pub was_found: bool,
    pub uses: Uses,
}

/// With none of these, only whether the path exists has mattered.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Uses {
    pub is_read: bool,
    pub is_listed: bool,
    /// Whether it may be executed has mattered.
    pub is_tried_as_program: bool,
    pub is_run: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WrittenFile {
    /// As the command named it.
    pub name: BString,
    /// Where its bytes are.
    pub path: BString,
    /// Its length and mtime when the command had ended.
    pub version: (u64, SystemTime),
}

/// Files that a command sees in place of those on disk. All that it writes goes to `folder`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Overlay {
    /// From a real path to the file that stands in for it, and may only be read.
    pub inputs: Vec<(BString, BString)>,
    /// The real path of the main output, and its place in `folder`.
    pub output: (BString, BString),
    /// The real paths of all that may be executed or loaded.
    pub approved: Vec<BString>,
    pub folder: BString,
}
