//! Describing the user's command for the daemon.

use std::env;
use std::time::UNIX_EPOCH;

use bstr::BString;
use recut_cmdline::{
    BASE_DIRS, Bypass, Call, Environment, Invocation, NOWHERE, Terminal, expand_files,
};
use recut_settings::Settings;

use super::compiler::Compiler;
use super::response_file::{fits_in_command, read};
use super::variables::variable;
use crate::os;

/// See [`variable`] for a call without settings.
pub fn describe(compiler: &Compiler, settings: Option<&Settings>) -> Result<Call, Bypass> {
    let typed_args = compiler.typed_args();
    let invocation = invocation(os::bytes(&compiler.program), &typed_args)?;
    let environment = Environment::capture_for(&invocation, |name| variable(name, settings))?;
    let depfile = invocation.depfile.iter().map(|depfile| &depfile.path);
    if !depfile
        .chain([&invocation.output])
        .all(|path| path == NOWHERE || os::is_replaceable(os::path(path)))
    {
        return Err(Bypass::SpecialOutput);
    }
    let (folder, logical_folder) = folders()?;
    apply_base_dirs(Call {
        program: os::bytes(&os::path(&folder).join(&compiler.program)).into(),
        program_name: os::bytes(&compiler.name).into(),
        typed_args,
        invocation,
        environment,
        logical_folder,
        folder,
        terminal: os::terminal().map(|widths| Terminal {
            columns: widths.columns,
            input_columns: widths.input_columns,
        }),
        day: day(),
    })
}

/// The real working folder, and `PWD` if that is another name for it.
pub fn folders() -> Result<(BString, BString), Bypass> {
    let folder = env::current_dir().map_err(|_| Bypass::SpecialInput)?;
    let logical_folder = env::var_os("PWD").filter(|claimed| {
        os::bytes(claimed).starts_with(b"/")
            && (*claimed == folder || os::identity(claimed.as_ref()) == os::identity(&folder))
    });
    let logical_folder = logical_folder.as_deref().unwrap_or(folder.as_os_str());
    Ok((os::bytes(&folder).into(), os::bytes(logical_folder).into()))
}

/// The local date, and the day in UTC for a compiler whose C library does not find the zone.
pub fn day() -> String {
    const SECONDS_IN_DAY: u64 = 24 * 60 * 60;
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("{} {}", os::local_time(now, c"%F%z"), now / SECONDS_IN_DAY)
}

/// Whether the daemon may write a command to disk, given a test for secrets among these variables.
pub fn may_be_stored(
    settings: &Settings,
    may_hold_secret: impl FnOnce(Vec<(&[u8], &[u8])>) -> bool,
) -> bool {
    settings.ahead.off_reason.is_none() && {
        let variables: Vec<_> = env::vars_os().collect();
        let pairs = variables
            .iter()
            .map(|(name, value)| (os::bytes(name), os::bytes(value)));
        !may_hold_secret(pairs.collect())
    }
}

/// Makes paths under `base_dir` relative. All later steps treat the rewritten command as the one
/// that the user typed.
fn apply_base_dirs(mut call: Call) -> Result<Call, Bypass> {
    let bases: Vec<_> = call.environment.folders(BASE_DIRS).collect();
    if bases.is_empty() || call.invocation.is_msvc_style {
        return Ok(call);
    }
    let identity = |path: &[u8]| os::identity(os::path(path));
    let is_same =
        |one: &[u8], other: &[u8]| identity(one).is_some_and(|it| identity(other) == Some(it));
    let args = expand_files(&call.program, &call.typed_args, &read)?;
    let relative = call.relative_args(&args, &bases, &is_same);
    if relative != args && (args == call.typed_args || fits_in_command(&relative)) {
        call.invocation = invocation(&call.program, &relative)?;
        call.typed_args = relative;
    }
    Ok(call)
}

/// Whether no response file has changed.
pub fn reads_the_same(call: &Call) -> bool {
    invocation(&call.program, &call.typed_args).as_ref() == Ok(&call.invocation)
}

pub fn invocation(program: &[u8], typed_args: &[BString]) -> Result<Invocation, Bypass> {
    Invocation::read(program, typed_args, &read)
}
