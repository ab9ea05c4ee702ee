//! Carrying out the daemon's steps.

use std::io::Read;
use std::process::ExitStatus;

use recut_cmdline::Call;
use recut_protocol::{Report, Step};

use super::compiler::Compiler;
use super::deliver::{Failure, deliver};
use super::{compile, scripts, trial};
use crate::os;

/// How a request that the daemon has counted ends.
pub enum Ending {
    Delivered,
    Compiled(ExitStatus),
    LeftToCompiler,
}

/// `None` if the daemon was lost before it had counted the request.
pub fn follow_steps<Daemon: Read>(
    mut step: Step,
    compiler: &Compiler,
    call: &Call,
    mut daemon: Daemon,
    exchange: impl Fn(&mut Daemon, &Report) -> Option<Step>,
) -> Option<Ending> {
    // How to end if the daemon says no more.
    let mut ending = None;
    loop {
        let report = match step {
            Step::Probe { args } => Report::Probed(compiler.probe(&args)),
            Step::Deliver(outputs) => match deliver(&call.invocation, &outputs, &mut daemon) {
                Ok(()) => return Some(Ending::Delivered),
                Err(Failure::DaemonLost) => return ending,
                Err(Failure::NotWritten) => {
                    ending = Some(Ending::LeftToCompiler);
                    Report::NotDelivered
                }
            },
            Step::Try { preprocess, trials } => {
                Report::Tried(trial::run(compiler, call, preprocess.as_ref(), &trials))
            }
            Step::Compile {
                preprocess,
                trials,
                diversion,
                side_outputs,
                is_prefixed,
            } => {
                let plan = preprocess.as_ref();
                let Ok((status, compiled)) = compile::compile(
                    compiler,
                    call,
                    plan,
                    &trials,
                    diversion,
                    side_outputs,
                    is_prefixed,
                ) else {
                    return Some(Ending::LeftToCompiler);
                };
                ending = Some(Ending::Compiled(status));
                Report::Compiled(Box::new(compiled))
            }
            Step::Run(batch) => Report::Ran(scripts::run(compiler, call, &batch)),
            Step::Bypass => return Some(Ending::LeftToCompiler),
            Step::Finish { warning } => {
                warning.into_iter().for_each(os::complain);
                return ending;
            }
        };
        match exchange(&mut daemon, &report) {
            Some(next) => step = next,
            None => return ending,
        }
    }
}
