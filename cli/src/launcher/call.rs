//! Describing the user's command for the daemon.

use std::{env, fs};

use bstr::BString;
use recut_cmdline::{Bypass, Call, Environment, Invocation, expand_response_files};

use super::compiler::Compiler;
use crate::os;

pub fn describe(compiler: &Compiler) -> Result<Call, Bypass> {
    let invocation = invocation(compiler)?;
    let environment =
        Environment::capture(|name| env::var_os(name).map(|value| os::bytes(&value).into()))?;
    let depfile = invocation.depfile.iter().map(|depfile| &depfile.path);
    if !depfile
        .chain([&invocation.output])
        .all(|path| os::is_replaceable(os::path(path)))
    {
        return Err(Bypass::SpecialOutput);
    }
    let folder = env::current_dir().map_err(|_| Bypass::SpecialInput)?;
    let logical_folder = env::var_os("PWD").filter(|claimed| {
        os::bytes(claimed).starts_with(b"/")
            && (*claimed == folder || os::identity(claimed.as_ref()) == os::identity(&folder))
    });
    Ok(Call {
        program: os::bytes(&folder.join(&compiler.program)).into(),
        program_name: os::bytes(&compiler.name).into(),
        typed_args: typed_args(compiler),
        invocation,
        environment,
        logical_folder: os::bytes(logical_folder.as_deref().unwrap_or(folder.as_os_str())).into(),
        folder: os::bytes(&folder).into(),
        terminal: os::terminal(),
    })
}

pub fn may_hold_secret(call: &Call) -> bool {
    let variables: Vec<_> = env::vars_os().collect();
    let variables = variables.iter();
    let variables = variables.map(|(name, value)| (os::bytes(name), os::bytes(value)));
    call.invocation.may_hold_secret(variables)
}

/// The command as it would be read now.
pub fn invocation(compiler: &Compiler) -> Result<Invocation, Bypass> {
    // Reading a pipe would leave nothing for the compiler.
    let read = |path: &[u8]| {
        os::path(path)
            .is_file()
            .then(|| fs::read(os::path(path)).ok())?
    };
    Invocation::parse(&expand_response_files(&typed_args(compiler), &read)?)
}

fn typed_args(compiler: &Compiler) -> Vec<BString> {
    compiler
        .args
        .iter()
        .map(|arg| os::bytes(arg).into())
        .collect()
}
