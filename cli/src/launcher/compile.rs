//! The real compile: the user's command untouched, with its output shown as it comes and kept.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use recut_cmdline::Call;
use recut_protocol::{Compiled, Ending, Outputs, SideRuns, Tried, UserCommand};

use super::call;
use super::child::{Capture, Child};
use super::compiler::Compiler;
use super::outputs::ExpectedOutputs;
use super::preprocess::Preprocessor;
use super::response_file::shortened;
use super::trial::Trials;
use crate::os::{self, SignalTrap};

/// The runs beside a compile do part of its work. One that outlasts it by this much is stuck.
const GRACE: Duration = Duration::from_secs(5);

/// distcc and icecream write their own messages to this descriptor, so that no hit repeats them.
const PREFIX_MESSAGES: &str = "UNCACHED_ERR_FD";

/// The side runs start at the same time.
pub fn compile(
    compiler: &Compiler,
    call: &Call,
    user_command: UserCommand,
    SideRuns { preprocess, trials }: SideRuns,
) -> io::Result<(ExitStatus, Compiled)> {
    let UserCommand {
        redirection,
        side_outputs,
        removed,
        is_prefixed,
    } = user_command;
    let mut command = match compiler.prefixed_command().filter(|_| is_prefixed) {
        Some(mut command) => {
            os::pass_descriptor(&mut command, PREFIX_MESSAGES, os::copy_of_stderr()?);
            command
        }
        None => compiler.command(),
    };
    let mut captures = captures(&mut command, call.terminal.is_some())?;
    let (object, depfile) = match redirection {
        Some(redirection) => {
            let args = shortened(redirection.args, &redirection.object)?;
            command.args(args.iter().map(|arg| os::path(arg)));
            (redirection.object, redirection.depfile)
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

    let expected = ExpectedOutputs::before_compile(object, depfile, side_outputs, removed);
    let started = os::timestamp_boundary();
    let clock = Instant::now();
    let trap = SignalTrap::set();
    let mut child = Child::spawn(command)?;
    let preprocessor = preprocess
        .and_then(|plan| Preprocessor::start(compiler, &call.invocation, &plan, started).ok());
    let trials = Trials::start(compiler, &trials);
    let status = child.finish(&trap, &mut captures, None)?;
    let duration = clock.elapsed();

    let is_interrupted = child.signalled.is_some() || status.code().is_none();
    let ending = if is_interrupted || !call::reads_the_same(call) {
        Ending::Disturbed
    } else if status.success() && expected.are_too_large() {
        Ending::OutputTooLarge
    } else if status.success() {
        let [stdout, stderr] = captures.map(|capture| capture.bytes);
        match expected.read() {
            Ok(files) => Ending::Succeeded(Outputs {
                files,
                stdout,
                stderr,
            }),
            Err(_) => Ending::OutputUnreadable,
        }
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
            tried: Tried {
                preprocessed,
                trials,
                ..Tried::default()
            },
        },
    ))
}

pub fn captures(command: &mut Command, is_on_terminal: bool) -> io::Result<[Capture; 2]> {
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer): (_, Stdio) = match is_on_terminal {
        true => {
            os::pseudo_terminal_like_stderr().map(|(reader, writer)| (reader, writer.into()))?
        }
        false => io::pipe().map(|(reader, writer)| (os::pipe_file(reader), writer.into()))?,
    };
    command.stdout(stdout_writer).stderr(stderr_writer);
    Ok([os::pipe_file(stdout), stderr].map(Capture::silent))
}
