//! Lines of shell that the daemon has the launcher run in place of nvcc.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;

use recut_cmdline::Call;
use recut_protocol::{Ran, Script, ScriptResult, Scripts};

use super::call;
use super::child::{Capture, Child};
use super::compile::captures;
use super::compiler::Compiler;
use crate::os::{self, SignalTrap};

pub fn run(compiler: &Compiler, call: &Call, batch: &Scripts) -> Ran {
    let started = os::timestamp_boundary();
    let trap = SignalTrap::set();
    let start = |script: &Script| -> io::Result<(Child, [Capture; 2])> {
        let mut command = compiler.helper("/bin/sh".as_ref());
        let variables = batch.variables.iter().filter(|_| !script.is_driver);
        command
            .arg("-c")
            .arg(os::path(&script.line))
            .envs(variables.map(|(name, value)| (os::path(name), os::path(value))));
        let is_on_terminal = script.may_use_terminal && call.terminal.is_some();
        if !is_on_terminal {
            command.stdin(Stdio::null());
        }
        let captures = captures(&mut command, is_on_terminal)?;
        Ok((Child::spawn(command)?, captures))
    };
    let mut waiting = batch.scripts.iter();
    let mut running: VecDeque<_> = waiting.by_ref().take(batch.at_once).map(start).collect();
    let mut results = Vec::new();
    while let Some(Ok((child, mut captures))) = running.pop_front() {
        let Some(status) = child.finish_or_die(&trap, &mut captures, None) else {
            break;
        };
        if trap.has_caught() || status.code().is_none() {
            break;
        }
        let [stdout, stderr] = captures.map(|capture| capture.bytes);
        results.push(ScriptResult {
            succeeded: status.success(),
            stdout,
            stderr,
        });
        running.extend(waiting.next().map(start));
    }
    drop(running);
    if !call::reads_the_same(call) {
        results.clear();
    }
    Ran {
        started,
        peak_memory: os::peak_memory_of_children(),
        results,
    }
}
