//! Caching behind a wrapper, such as `mpicc`.
//!
//! Nothing tells what a wrapper reads, writes or prints, so it runs on every request, with the
//! user's own command. When it starts a compiler, a second launcher takes that process's place and
//! treats the compiler's command like any other.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{self, ExitStatus};

use bstr::ByteSlice;
use recut_cmdline::{Bypass, Invocation};
use recut_protocol::ENTERED_VARIABLE;
use recut_settings::Caller;

use super::compiler::Compiler;
use super::{link, response_file};
use crate::os::{self, Started, Verdict};

/// `recut --wrapped PID TOOL ASSIGNMENTS… -- PROGRAM NAME ARGS…` starts the second launcher. `PID`
/// is the launcher that the user started.
pub const FLAG: &str = "--wrapped";

/// Parts of a compiler driver's file name, as in `x86_64-linux-gnu-g++-12`.
const DRIVERS: [&str; 9] = [
    "cc", "c++", "gcc", "g++", "xgcc", "xg++", "clang", "clang++", "nvcc",
];
/// A process has only one tracer, so these are left to themselves.
const TRACERS: [&str; 6] = ["strace", "ltrace", "gdb", "lldb", "rr", "proot"];
/// Symbols and libraries of other programs that trace. LeakSanitizer, which is part of
/// AddressSanitizer, traces its own process at the end, and fails it if it cannot.
const SIGNS_OF_TRACING: [&str; 5] = [
    "\0ptrace\0",
    "\0__asan_init\0",
    "\0__lsan_",
    "\0libasan.so",
    "\0liblsan.so",
];
/// The names of a program's dynamic symbols are near its start.
const MOST_BYTES_SEARCHED: u64 = 16 << 20;

pub struct Traced {
    pub status: ExitStatus,
    /// A second launcher has counted the request.
    pub has_compiled: bool,
}

/// Runs the wrapper to its end. `None` if it cannot be traced, and then it has not run.
pub fn run(caller: &Caller, wrapper: &Compiler) -> Option<Traced> {
    let first_launcher = wrapper.first_launcher.unwrap_or_else(process::id);
    let id = first_launcher.to_string();
    let mut leading = Vec::from(["recut", FLAG, &id, caller.tool.name()].map(OsString::from));
    leading.extend(caller.assignments.iter().cloned());
    leading.push("--".into());

    let mut command = wrapper.command();
    command.args(wrapper.args);
    let (mut is_first, mut has_compiled) = (true, false);
    let status = os::trace(command, |started| {
        let is_wrapper = std::mem::take(&mut is_first);
        if is_wrapper || !has_name_among(&started.executable, &DRIVERS) {
            match can_be_followed(started) {
                true => Verdict::Follow,
                false => Verdict::Release,
            }
        } else if is_request(started) {
            let words = [&leading[..], &[started.program.clone().into()]].concat();
            has_compiled |= started.become_launcher(&words).is_ok();
            Verdict::Release
        } else {
            Verdict::Release
        }
    })?;
    Some(Traced {
        status,
        has_compiled,
    })
}

fn can_be_followed(started: &Started) -> bool {
    let variable = |name: &str| {
        let found = started.variables.iter().find(|it| it.0 == name);
        found.map_or(&b""[..], |it| os::bytes(&it.1))
    };
    let program = &started.executable;
    if os::is_own_program(program) || program.ends_with("recut") {
        // If the wrapper has dropped this variable, recut makes a request of its own. A launcher in
        // the place of its compiler would wait for that request for ever.
        return !variable(ENTERED_VARIABLE).is_empty();
    }
    let is_preloaded = |name: &&str| variable("LD_PRELOAD").contains_str(name);
    !["asan", "lsan"].iter().any(is_preloaded) && !may_trace(program)
}

fn may_trace(program: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(program).and_then(|it| it.take(MOST_BYTES_SEARCHED).read_to_end(&mut start));
    has_name_among(program, &TRACERS) || SIGNS_OF_TRACING.iter().any(|it| start.contains_str(it))
}

fn has_name_among(program: &Path, names: &[&str]) -> bool {
    let name = program.file_name().and_then(OsStr::to_str);
    name.is_some_and(|name| name.split(['-', '.']).any(|part| names.contains(&part)))
}

/// A wrapper may also ask its compiler for a version, or preprocess.
fn is_request(started: &Started) -> bool {
    let args = started.args.iter().map(|arg| os::bytes(arg).into());
    let read = |path: &[u8]| response_file::read(os::bytes(&started.folder.join(os::path(path))));
    let args: Vec<_> = args.collect();
    let invocation = Invocation::read(os::bytes(&started.program), &args, &read);
    !matches!(invocation, Err(Bypass::NotCompiling | Bypass::NoSource))
        || link::command(os::bytes(&started.program), &args, &read).is_ok()
}
