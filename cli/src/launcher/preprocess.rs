//! The preprocessor run from which the daemon learns a unit's inputs.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Instant;

use bstr::BString;
use recut_cmdline::{Invocation, PreprocessPlan, SearchPath, render_response_file};
use recut_protocol::Preprocessed;

use super::child::{Capture, Child};
use super::compiler::Compiler;
use crate::os::{self, SignalTrap};

/// Arguments beyond this many bytes came from a response file, and go back into one.
const LONGEST_COMMAND: usize = 100_000;

/// A running preprocessor. Dropping it kills it.
pub struct Preprocessor {
    child: Child,
    /// A file, because nobody reads a pipe while the compiler runs.
    stderr: PathBuf,
}

impl Preprocessor {
    pub fn start(
        compiler: &Compiler,
        invocation: &Invocation,
        plan: &PreprocessPlan,
    ) -> io::Result<Self> {
        let beside_output =
            |suffix: &str| BString::from([&plan.output, suffix.as_bytes()].concat());
        let mut args = plan.args(invocation);
        if args.iter().map(|arg| arg.len() + 1).sum::<usize>() > LONGEST_COMMAND {
            let path = beside_output(".args");
            fs::write(os::path(&path), render_response_file(&args))?;
            args = vec![[b"@", path.as_slice()].concat().into()];
        }
        let stderr = os::path(&beside_output(".stderr")).to_owned();
        let mut command = compiler.quiet_command(&args);
        command.stderr(File::create(&stderr)?);
        Ok(Self {
            child: Child::spawn(command)?,
            stderr,
        })
    }

    /// `None` if it fails, or is still running at the deadline.
    pub fn finish(self, trap: &SignalTrap, deadline: Option<Instant>) -> Option<Preprocessed> {
        let status = self.child.finish_or_die(
            trap,
            &mut [Capture::closed(), Capture::closed()],
            deadline,
        )?;
        let stderr = fs::read(self.stderr).ok().filter(|_| status.success())?;
        let (search_path, diagnostics) = SearchPath::split_from(&stderr)?;
        Some(Preprocessed {
            search_path,
            diagnostics,
        })
    }
}
