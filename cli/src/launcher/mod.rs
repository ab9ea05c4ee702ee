//! `recut COMPILER ARGS…`: does what the daemon says, and whenever in doubt becomes the compiler.
//!
//! This runs thousands of times in a build. On a direct hit it starts no thread or process.

pub mod background;
mod call;
mod child;
mod compile;
mod compiler;
mod deliver;
mod preprocess;
mod side_outputs;
mod side_run;
mod steps;
mod trial;
mod variables;

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;

use recut_cmdline::Bypass;
use recut_protocol::{Report, Request, RuntimeDir, spill};
use recut_settings::Settings;

use crate::client::{Client, IfAbsent};
use crate::os;
use compiler::Compiler;
use steps::{Ending, follow_steps};
pub use variables::variable;

pub fn run(name: &OsStr, args: &[OsString]) -> ExitCode {
    let Some(compiler) = Compiler::find(name, args) else {
        os::complain(format_args!(
            "{}: no such compiler or command (see `recut --help`)",
            name.display()
        ));
        return ExitCode::from(127);
    };
    if compiler.is_nested() {
        return compiler.take_over();
    }
    let settings = match Settings::load() {
        Ok(settings) => settings,
        Err(error) => {
            os::complain(format_args!("{error}; compiling without the cache"));
            return compiler.take_over();
        }
    };
    let Ok(runtime) = RuntimeDir::for_cache(&settings.dir) else {
        return compiler.take_over();
    };
    match launch(&compiler, &settings, &runtime) {
        Ok(Ending::Delivered) => ExitCode::SUCCESS,
        Ok(Ending::Compiled(status)) => os::mirror(status),
        Ok(Ending::LeftToCompiler) => compiler.take_over(),
        Err(reason) => {
            let _ = spill::append(&runtime, reason);
            compiler.take_over()
        }
    }
}

/// Fails with a bypass that is still to be counted.
fn launch(
    compiler: &Compiler,
    settings: &Settings,
    runtime: &RuntimeDir,
) -> Result<Ending, Bypass> {
    if settings.disable {
        return Err(Bypass::Disabled);
    }
    let call = call::describe(compiler, Some(settings))?;
    let request = Request::Compile {
        call: Box::new(call.clone()),
        may_be_stored: settings.ahead.objection.is_none() && !call::may_hold_secret(&call),
    };
    let (mut client, first) = Client::ask(runtime, settings, &request, IfAbsent::Start)
        .map_err(|_| Bypass::DaemonUnavailable)?;
    let exchange = |report: &Report| client.send(report).and_then(|()| client.receive()).ok();
    follow_steps(first, compiler, &call, exchange).ok_or(Bypass::DaemonUnavailable)
}
