//! A compiler run of recut's own, which the user does not see.

use std::io;
use std::process::ExitStatus;
use std::time::Instant;

use bstr::BString;

use super::child::{Capture, Child};
use super::compiler::Compiler;
use super::response_file::shortened;
use crate::os::{self, SignalTrap};

/// Dropping it kills it.
pub struct SideRun {
    child: Child,
    /// This is a pipe, because with a file a full disk would lose warnings silently. A run that
    /// fills the pipe blocks until [`Self::finish`] reads it.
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
