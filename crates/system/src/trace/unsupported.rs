//! For systems where a launcher cannot take a compiler's place.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitStatus};

use super::{Started, Verdict};

pub fn trace(_command: Command, _judge: impl FnMut(&Started) -> Verdict) -> Option<ExitStatus> {
    None
}

pub fn variables_of(_process: u32) -> Option<Vec<(OsString, OsString)>> {
    None
}

impl Started {
    pub fn become_launcher(&self, _words: &[OsString]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
