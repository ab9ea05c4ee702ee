//! Carrying out the daemon's steps.

use std::io::Read;
use std::process::ExitStatus;

use recut_cmdline::{Bypass, Call};
use recut_protocol::{Outcome, Report, SideRuns, Step};

use super::compiler::Compiler;
use super::deliver::{Failure, deliver};
use super::{compile, scripts, trial};
use crate::os;

/// A request that the daemon has counted.
pub struct Ended {
    pub ending: Ending,
    pub outcome: Outcome,
}

/// What is left for the launcher to do.
pub enum Ending {
    Delivered,
    Compiled(ExitStatus),
    LeftToCompiler,
    /// The compiler is a wrapper, and the request has not been counted.
    Wrapper,
}

/// `None` if the daemon was lost before it had counted the request.
pub fn follow_steps<Daemon: Read>(
    mut step: Step,
    compiler: &Compiler,
    call: &Call,
    mut daemon: Daemon,
    exchange: impl Fn(&mut Daemon, &Report) -> Option<Step>,
) -> Option<Ended> {
    let ended = |ending, outcome| Some(Ended { ending, outcome });
    // How to end if the daemon says no more.
    let mut last: Option<Ended> = None;
    loop {
        let report = match step {
            Step::Probe { args } => Report::Probed(compiler.probe(&args)),
            Step::Deliver(outputs, outcome) => {
                match deliver(&call.invocation, &outputs, &mut daemon) {
                    Ok(()) => return ended(Ending::Delivered, outcome),
                    Err(Failure::DaemonLost) => return last,
                    Err(Failure::NotWritten) => {
                        last = ended(Ending::LeftToCompiler, outcome);
                        Report::NotDelivered
                    }
                }
            }
            Step::Try(SideRuns { preprocess, trials }) => {
                Report::Tried(trial::run(compiler, call, preprocess.as_ref(), &trials))
            }
            Step::Compile(command, side_runs) => {
                let Ok((status, compiled)) = compile::compile(compiler, call, command, side_runs)
                else {
                    return ended(Ending::LeftToCompiler, Outcome::Compiled);
                };
                last = ended(Ending::Compiled(status), Outcome::Compiled);
                Report::Compiled(Box::new(compiled))
            }
            Step::Run(batch) => Report::Ran(scripts::run(compiler, call, &batch)),
            Step::Trace => return ended(Ending::Wrapper, Outcome::Bypassed(Bypass::Wrapper)),
            Step::Bypass(outcome) => return ended(Ending::LeftToCompiler, outcome),
            Step::Finish { warning, outcome } => {
                warning.into_iter().for_each(os::complain);
                return ended(last?.ending, outcome);
            }
        };
        match exchange(&mut daemon, &report) {
            Some(next) => step = next,
            None => return last,
        }
    }
}
