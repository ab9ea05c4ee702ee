//! Carrying out the daemon's steps.

use std::io::Read;
use std::process::ExitStatus;

use recut_cmdline::{Bypass, Call};
use recut_protocol::{Outcome, Report, SideRuns, Step};

use super::compiler::Compiler;
use super::deliver::{Destinations, Failure, deliver};
use super::link::{self, Link};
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

#[derive(Clone, Copy)]
pub enum Job<'a> {
    Compile(&'a Call),
    Link(&'a Link<'a>),
}

impl<'a> Job<'a> {
    fn destinations(self) -> Destinations<'a> {
        match self {
            Self::Compile(call) => Destinations::of(&call.invocation),
            Self::Link(link) => Destinations {
                main: &link.call.output,
                depfile: None,
                is_updated: link.call.earlier.is_some(),
            },
        }
    }
}

/// `None` if the daemon was lost before it had counted the request.
pub fn follow_steps<Daemon: Read>(
    mut step: Step,
    compiler: &Compiler,
    job: Job,
    mut daemon: Daemon,
    exchange: impl Fn(&mut Daemon, &Report) -> Option<Step>,
) -> Option<Ended> {
    let ended = |ending, outcome| Some(Ended { ending, outcome });
    // How to end if the daemon says no more.
    let mut last: Option<Ended> = None;
    loop {
        let report = match (step, job) {
            (Step::Probe { args }, _) => Report::Probed(compiler.probe(&args)),
            (Step::Deliver(outputs, outcome), _) => {
                match deliver(&job.destinations(), &outputs, &mut daemon) {
                    Ok(()) => return ended(Ending::Delivered, outcome),
                    Err(Failure::DaemonLost) => return last,
                    Err(Failure::NotWritten) => {
                        last = ended(Ending::LeftToCompiler, outcome);
                        Report::NotDelivered
                    }
                }
            }
            (Step::Try(SideRuns { preprocess, trials }), Job::Compile(call)) => {
                Report::Tried(trial::run(compiler, call, preprocess.as_ref(), &trials))
            }
            (Step::Compile(command, side_runs), _) => {
                let ran = match job {
                    Job::Compile(call) => compile::compile(compiler, call, command, side_runs),
                    Job::Link(link) => link::run(compiler, link),
                };
                let Ok((status, compiled)) = ran else {
                    return ended(Ending::LeftToCompiler, Outcome::Compiled);
                };
                last = ended(Ending::Compiled(status), Outcome::Compiled);
                Report::Compiled(Box::new(compiled))
            }
            (Step::Run(batch), Job::Compile(call)) => {
                Report::Ran(scripts::run(compiler, call, &batch))
            }
            (Step::Try(_) | Step::Run(_), Job::Link(_)) => return last,
            (Step::Trace, _) => return ended(Ending::Wrapper, Outcome::Bypassed(Bypass::Wrapper)),
            (Step::Bypass(outcome), _) => return ended(Ending::LeftToCompiler, outcome),
            (Step::Finish { warning, outcome }, _) => {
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
