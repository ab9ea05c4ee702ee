//! The real compile: the user's command untouched, with its output shown as it comes and kept.

use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use bstr::BString;
use recut_cmdline::{Call, PreprocessPlan};
use recut_protocol::{
    Compiled, Diversion, Ending, LARGEST_DEPFILE, LARGEST_OUTPUTS, Outputs, TrialPlan,
};

use super::call;
use super::child::{Capture, Child};
use super::compiler::Compiler;
use super::preprocess::Preprocessor;
use super::response_file::shortened;
use super::side_outputs::SideOutputs;
use super::trial::Trials;
use crate::os::{self, SignalTrap};

/// The runs beside a compile do part of its work. One that outlasts it by this much is stuck.
const GRACE: Duration = Duration::from_secs(5);

/// distcc and icecream write their own messages to this descriptor, so that no hit repeats them.
const PREFIX_MESSAGES: &str = "UNCACHED_ERR_FD";

/// Runs the preprocessor, given a plan, and the trials at the same time.
pub fn compile(
    compiler: &Compiler,
    call: &Call,
    plan: Option<&PreprocessPlan>,
    trials: &[TrialPlan],
    diversion: Option<Diversion>,
    side_outputs: Vec<BString>,
    is_prefixed: bool,
) -> io::Result<(ExitStatus, Compiled)> {
    let mut command = match compiler.prefixed_command().filter(|_| is_prefixed) {
        Some(mut command) => {
            os::hand_down(&mut command, PREFIX_MESSAGES, os::copy_of_stderr()?);
            command
        }
        None => compiler.command(),
    };
    let mut captures = captures(&mut command, call.terminal.is_some())?;
    let (object, depfile) = match diversion {
        Some(diversion) => {
            let args = shortened(diversion.args, &diversion.object)?;
            command.args(args.iter().map(|arg| os::path(arg)));
            (diversion.object, diversion.depfile)
        }
        None => {
            command.args(call.typed_args.iter().map(|arg| os::path(arg)));
            captures[0].echo_to(io::stdout());
            captures[1].echo_to(io::stderr());
            let depfile = call.invocation.depfile.as_ref();
            let depfile = depfile.map(|depfile| depfile.path.clone());
            (call.invocation.output.clone(), depfile)
        }
    };

    let side_outputs = SideOutputs::before_compile(side_outputs);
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
    let ending = if is_interrupted || !call::reads_the_same(call) {
        Ending::Disturbed
    } else if status.success() && are_too_large(&object, depfile.as_ref(), &side_outputs) {
        Ending::OutputTooLarge
    } else if status.success() {
        read_outputs(&object, depfile.as_ref(), side_outputs, captures)
            .map_or(Ending::OutputUnreadable, Ending::Succeeded)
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
            started,
            duration,
            peak_memory: os::peak_memory_of_children(),
            is_same_day: call::day() == call.day,
            ending,
            preprocessed,
            trials,
        },
    ))
}

pub fn captures(command: &mut Command, is_on_terminal: bool) -> io::Result<[Capture; 2]> {
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer): (_, Stdio) = match is_on_terminal {
        true => os::pseudo_terminal().map(|(reader, writer)| (reader, writer.into()))?,
        false => io::pipe().map(|(reader, writer)| (os::pipe_file(reader), writer.into()))?,
    };
    command.stdout(stdout_writer).stderr(stderr_writer);
    Ok([os::pipe_file(stdout), stderr].map(Capture::silent))
}

fn are_too_large(object: &BString, depfile: Option<&BString>, side_outputs: &SideOutputs) -> bool {
    let size = |path: &BString| fs::metadata(os::path(path)).map_or(0, |it| it.len());
    let depfile = depfile.map_or(0, size);
    let others: u64 = side_outputs.paths().map(size).sum();
    depfile > LARGEST_DEPFILE || size(object) + depfile + others > LARGEST_OUTPUTS
}

fn read_outputs(
    object: &BString,
    depfile: Option<&BString>,
    side_outputs: SideOutputs,
    [stdout, stderr]: [Capture; 2],
) -> io::Result<Outputs> {
    let read = |path: &BString| fs::read(os::path(path)).map(Into::into);
    Ok(Outputs {
        object: read(object)?,
        depfile: depfile.map(read).transpose()?,
        others: side_outputs.read()?,
        stdout: stdout.bytes,
        stderr: stderr.bytes,
    })
}
