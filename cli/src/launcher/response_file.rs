//! Reading and writing the files that `@file` arguments name.

use std::fs;
use std::io::{self, Read};

use bstr::BString;
use recut_cmdline::{LARGEST_RESPONSE_FILES, POSIX_QUOTING, render_response_file};

use crate::os;

/// Arguments beyond this many bytes came from a response file, and go back into one.
const LONGEST_COMMAND: usize = 100_000;

pub fn read(path: &[u8]) -> Option<Vec<u8>> {
    // Only a regular file is read: reading a pipe would leave nothing for the compiler.
    let path = os::path(path);
    let file = path.is_file().then(|| fs::File::open(path).ok())??;
    let mut text = Vec::new();
    let too_much = LARGEST_RESPONSE_FILES as u64 + 1;
    file.take(too_much).read_to_end(&mut text).ok()?;
    Some(text)
}

pub fn fits_in_command(args: &[BString]) -> bool {
    args.iter().map(|arg| arg.len() + 1).sum::<usize>() <= LONGEST_COMMAND
}

/// The same arguments, if need be in a response file whose name starts with `stem`.
pub fn shortened(args: Vec<BString>, stem: &[u8]) -> io::Result<Vec<BString>> {
    if fits_in_command(&args) {
        return Ok(args);
    }
    let path = [stem, b".args"].concat();
    fs::write(os::path(&path), render_response_file(&args))?;
    let quoting = args.into_iter().take(1).filter(|arg| arg == POSIX_QUOTING);
    let file = [b"@", path.as_slice()].concat().into();
    Ok(quoting.chain([file]).collect())
}
