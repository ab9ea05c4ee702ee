//! Describing a link for the daemon.

use std::cell::RefCell;
use std::env;
use std::fs::{self, File};
use std::io::Read;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{
    Bypass, Jobserver, LinkCall, LinkCommand, LinkKind, LinkProgram, LinkVariables, NOWHERE,
};
use recut_settings::Settings;

use crate::launcher::call::folders;
use crate::launcher::compiler::Compiler;
use crate::launcher::response_file;
use crate::launcher::variables::variable;
use crate::os;

/// `read` gives the text of a response file.
pub fn command(
    program: &[u8],
    typed_args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<LinkCommand, Bypass> {
    let program = LinkProgram::named(program).ok_or(Bypass::NotCompiling)?;
    let command = LinkCommand::parse(program, typed_args, read)?;
    // Builds try out linker flags in this way.
    (command.output != NOWHERE)
        .then_some(command)
        .ok_or(Bypass::NotCompiling)
}

pub fn describe(compiler: &Compiler, settings: &Settings) -> Result<LinkCall, Bypass> {
    let (typed_args, response_files) = (compiler.typed_args(), RefCell::new(Vec::new()));
    let read = |name: &[u8]| {
        let text = response_file::read(name)?;
        response_files
            .borrow_mut()
            .push((name.into(), text.clone().into()));
        Some(text)
    };
    let LinkCommand {
        kind,
        output,
        compares_times,
    } = command(os::bytes(&compiler.name), &typed_args, &read)?;
    // Nothing says that a prefix leaves a link on this host, where it can be traced.
    if !compiler.prefix.is_empty() {
        return Err(Bypass::NotCompiling);
    }
    refuse_wrapper(compiler)?;
    if !os::is_replaceable(os::path(&output)) {
        return Err(Bypass::SpecialOutput);
    }
    if compares_times && os::path(&output).exists() {
        return Err(Bypass::Unrepeatable);
    }
    // Under such a umask, the output would not show whether it is meant to be executable.
    if os::umask() & 0o100 != 0 || !os::is_writable_folder(&env::temp_dir()) {
        return Err(Bypass::UnsupportedEnvironment);
    }
    let (folder, logical_folder) = folders()?;
    Ok(LinkCall {
        program: os::bytes(&os::path(&folder).join(&compiler.program)).into(),
        program_name: os::bytes(&compiler.name).into(),
        typed_args,
        response_files: response_files.into_inner(),
        kind,
        earlier: (kind != LinkKind::Binary)
            .then(|| digest(&output))
            .transpose()?
            .flatten(),
        output,
        variables: LinkVariables::capture(|name| variable(name, Some(settings)))?,
        folder,
        logical_folder,
        is_on_terminal: os::terminal().is_some(),
        jobserver: jobserver(),
    })
}

fn jobserver() -> Jobserver {
    let Some(flags) = env::var_os("MAKEFLAGS") else {
        return Jobserver::Unset;
    };
    let flags = flags.to_string_lossy();
    let mut options = flags
        .split(' ')
        .filter_map(|it| it.strip_prefix("--jobserver-"));
    let Some((_, place)) = options.next_back().and_then(|it| it.split_once('=')) else {
        return Jobserver::Unnamed;
    };
    let is_open = match place.strip_prefix("fifo:") {
        Some(path) => os::is_pipe(path.as_ref()),
        None => (place.split(',')).all(|it| os::is_pipe(format!("/dev/fd/{it}").as_ref())),
    };
    match is_open {
        true => Jobserver::Open,
        false => Jobserver::Closed,
    }
}

/// A wrapper may read any variable. The driver that it starts can still be cached.
fn refuse_wrapper(compiler: &Compiler) -> Result<(), Bypass> {
    let (real, mut magic) = (
        fs::canonicalize(&compiler.program).unwrap_or_default(),
        [0; 4],
    );
    let _ = File::open(&real).and_then(|mut file| file.read_exact(&mut magic));
    match (
        LinkProgram::named(os::bytes(&real)),
        LinkProgram::named(os::bytes(&compiler.name)),
    ) {
        (Some(_), _) if magic == *b"\x7fELF" => Ok(()),
        (_, Some(LinkProgram::Driver)) => Err(Bypass::Wrapper),
        _ => Err(Bypass::WrappedTool),
    }
}

/// `None` if the archive is yet to be made.
fn digest(archive: &[u8]) -> Result<Option<Hash>, Bypass> {
    let hash = || {
        let file = File::open(os::path(archive))?;
        std::io::Result::Ok(blake3::Hasher::new().update_reader(file)?.finalize())
    };
    os::path(archive)
        .exists()
        .then(hash)
        .transpose()
        .or(Err(Bypass::SpecialOutput))
}
