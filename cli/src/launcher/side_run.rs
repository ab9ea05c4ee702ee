//! A compiler run of recut's own, which the user does not see.

use std::process::ExitStatus;
use std::time::Instant;
use std::{fs, io};

use bstr::BString;
use recut_cmdline::{POSIX_QUOTING, render_response_file};

use super::child::{Capture, Child};
use super::compiler::Compiler;
use crate::os::{self, SignalTrap};

/// Arguments beyond this many bytes came from a response file, and go back into one.
const LONGEST_COMMAND: usize = 100_000;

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

/// Dropping it kills it.
pub struct SideRun {
    child: Child,
    /// Not a file, in which a full disk would lose warnings without a sign. A run that fills the
    /// pipe waits until it is finished.
    stderr: Capture,
}

impl SideRun {
    /// Its temporary files have names that start with `stem`.
    pub fn start(compiler: &Compiler, args: Vec<BString>, stem: &[u8]) -> io::Result<Self> {
        let args = shortened(args, stem)?;
        let (reader, writer) = io::pipe()?;
        let mut command = compiler.quiet_command(&args);
        command.stderr(writer);
        Ok(Self {
            child: Child::spawn(command)?,
            stderr: Capture::silent(os::pipe_file(reader)),
        })
    }

    /// Its status and standard error; `None` if it is still running at the deadline.
    pub fn finish(
        self,
        trap: &SignalTrap,
        deadline: Option<Instant>,
    ) -> Option<(ExitStatus, Vec<u8>)> {
        let mut captures = [Capture::closed(), self.stderr];
        let status = self.child.finish_or_die(trap, &mut captures, deadline)?;
        let [_, stderr] = captures;
        Some((status, stderr.bytes.into()))
    }
}
