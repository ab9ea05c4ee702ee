//! The launcher that the daemon starts for work ahead of a build. It takes the same steps as any
//! other, but writes no output, and ends where another would become the compiler.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::SystemTime;

use bstr::BString;
use recut_cmdline::LinkCall;
use recut_protocol::{Overlay, frame};
use serde::Serialize;

use super::call;
use super::compiler::Compiler;
use super::link::Link;
use super::steps::{Job, follow_steps};
use crate::os;

/// `words` are the program, its name and its arguments.
pub fn run(words: &[OsString]) -> ExitCode {
    let (Some(stream), [program, name, args @ ..]) = (os::output_socket(), words) else {
        os::complain("only the daemon starts a launcher in the background");
        return ExitCode::FAILURE;
    };
    let compiler = Compiler::at(program.into(), name.clone(), args);
    let described = call::describe(&compiler, None);
    if let (Some(first), Ok(call)) = (exchange(&stream, &described), &described) {
        follow_steps(
            first,
            &compiler,
            Job::Compile(call),
            stream,
            |stream, report| exchange(stream, report),
        );
    }
    ExitCode::SUCCESS
}

pub fn run_link() -> ExitCode {
    let Some(stream) = os::output_socket() else {
        os::complain("only the daemon starts a launcher in the background");
        return ExitCode::FAILURE;
    };
    let Ok(Some((call, overlay))) = frame::read::<(LinkCall, Overlay)>(&stream) else {
        return ExitCode::FAILURE;
    };
    let word = |word: &BString| os::path(word).as_os_str().to_owned();
    let args: Vec<_> = call.typed_args.iter().map(word).collect();
    let compiler = Compiler::at(word(&call.program).into(), word(&call.program_name), &args);
    let link = Link {
        call: &call,
        overlay: Some(&overlay),
        described: SystemTime::now(),
    };
    if let Ok(Some(first)) = frame::read(&stream) {
        follow_steps(
            first,
            &compiler,
            Job::Link(&link),
            stream,
            |stream, report| exchange(stream, report),
        );
    }
    ExitCode::SUCCESS
}

fn exchange(stream: &os::Stream, message: &impl Serialize) -> Option<recut_protocol::Step> {
    frame::write(stream, message).ok()?;
    frame::read(stream).ok()?
}
