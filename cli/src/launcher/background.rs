//! The launcher that the daemon starts for work ahead of a build. It takes the same steps as any
//! other, but writes no output, and ends where another would become the compiler.

use std::ffi::OsString;
use std::process::ExitCode;

use recut_protocol::frame;
use serde::Serialize;

use super::call;
use super::compiler::Compiler;
use super::steps::follow_steps;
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
        follow_steps(first, &compiler, call, stream, |stream, report| {
            exchange(stream, report)
        });
    }
    ExitCode::SUCCESS
}

fn exchange(stream: &os::Stream, message: &impl Serialize) -> Option<recut_protocol::Step> {
    frame::write(stream, message).ok()?;
    frame::read(stream).ok()?
}
