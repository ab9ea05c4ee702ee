//! The real compile: the user's command untouched, with its output shown as it comes and kept.

use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use recut_cmdline::{Call, Invocation, PreprocessPlan};
use recut_protocol::{Compiled, Ending, Outputs, TrialPlan};

use super::call;
use super::child::{Capture, Child};
use super::compiler::Compiler;
use super::preprocess::Preprocessor;
use super::trial::Trials;
use crate::os::{self, SignalTrap};

/// The runs beside a compile do part of its work. One that outlasts it by this much is stuck.
const GRACE: Duration = Duration::from_secs(5);

/// Runs the preprocessor, given a plan, and the trials at the same time.
pub fn compile(
    compiler: &Compiler,
    call: &Call,
    plan: Option<&PreprocessPlan>,
    trials: &[TrialPlan],
) -> io::Result<(ExitStatus, Compiled)> {
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer): (_, Stdio) = match call.terminal {
        Some(_) => os::pseudo_terminal().map(|(reader, writer)| (reader, writer.into()))?,
        None => io::pipe().map(|(reader, writer)| (os::pipe_file(reader), writer.into()))?,
    };
    let mut captures = [
        Capture::echoed(os::pipe_file(stdout), io::stdout()),
        Capture::echoed(stderr, io::stderr()),
    ];
    let mut command = compiler.command();
    command
        .args(compiler.args)
        .stdout(stdout_writer)
        .stderr(stderr_writer);

    let started = os::timestamp_boundary();
    let clock = Instant::now();
    let trap = SignalTrap::set();
    let mut child = Child::spawn(command)?;
    let preprocessor =
        plan.and_then(|plan| Preprocessor::start(compiler, &call.invocation, plan, started).ok());
    let trials = Trials::start(compiler, trials);
    let status = child.finish(&trap, &mut captures, None)?;
    let duration = clock.elapsed();

    let is_interrupted = child.signalled.is_some() || status.code().is_none();
    let ending = if is_interrupted || call::invocation(compiler).as_ref() != Ok(&call.invocation) {
        Ending::Disturbed
    } else if status.success() {
        read_outputs(&call.invocation, captures).map_or(Ending::OutputUnreadable, Ending::Succeeded)
    } else {
        Ending::Failed
    };
    let succeeded = matches!(ending, Ending::Succeeded(_));
    let deadline = Some(Instant::now() + duration + GRACE);
    let preprocessed = preprocessor
        .filter(|_| succeeded)
        .and_then(|preprocessor| preprocessor.finish(&trap, deadline));
    let trials = if succeeded {
        trials.finish(&trap, deadline)
    } else {
        Vec::new()
    };
    Ok((
        status,
        Compiled {
            duration,
            ending,
            preprocessed,
            trials,
        },
    ))
}

fn read_outputs(invocation: &Invocation, [stdout, stderr]: [Capture; 2]) -> io::Result<Outputs> {
    let read = |path: &[u8]| fs::read(os::path(path)).map(Into::into);
    Ok(Outputs {
        object: read(&invocation.output)?,
        depfile: invocation
            .depfile
            .as_ref()
            .map(|depfile| read(&depfile.path))
            .transpose()?,
        stdout: stdout.bytes,
        stderr: stderr.bytes,
    })
}
