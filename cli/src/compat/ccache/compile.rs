//! What ccache's settings and counters add to a compile.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::process::Stdio;

use bstr::ByteSlice;
use recut_cmdline::{Bypass, Call};
use recut_settings::ccache::CompilerCheck;
use recut_settings::{Settings, Tool};

use super::counters::{LINK, UNCOUNTED};
use crate::launcher::{Compiler, Ending};
use crate::os;

/// Makes what `compiler_check` asks for part of the key.
pub fn check_compiler(settings: &mut Settings, compiler: &Compiler) -> Result<(), Bypass> {
    let mut identity = Vec::new();
    match CompilerCheck::from(settings.ccache.value("compiler_check")) {
        CompilerCheck::Nothing => return Ok(()),
        _ if settings.disable => return Ok(()),
        CompilerCheck::Text(text) => identity.extend(text),
        CompilerCheck::Commands(commands) => {
            for command in commands
                .split_str(";")
                .filter(|it| !it.trim_ascii().is_empty())
            {
                identity.extend(output_of(command, compiler).ok_or(Bypass::UnknownCompiler)?);
            }
        }
    }
    settings.namespace += &format!(" {}", blake3::hash(&identity));
    Ok(())
}

fn output_of(command: &[u8], compiler: &Compiler) -> Option<Vec<u8>> {
    let words = command.fields_with(|it| it.is_ascii_whitespace());
    let mut words = words.map(|word| match word {
        b"%compiler%" => compiler.program.as_path(),
        word => os::path(word),
    });
    // The command may reach the compiler through a link to recut, which must not run this check
    // again.
    let mut command = compiler.helper(words.next()?);
    command.args(words).stdin(Stdio::null());
    let output = command.output().ok().filter(|it| it.status.success())?;
    Some([output.stdout, output.stderr].concat())
}

/// A source may opt out with `ccache:disable` near its top.
pub fn check_source(settings: &Settings, call: &Call) -> Result<(), Bypass> {
    if settings.tool != Tool::Ccache {
        return Ok(());
    }
    let source = os::path(&call.invocation.source);
    match fs::metadata(source) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(Bypass::NoSource),
        Ok(found) if found.is_file() => {}
        // Reading a pipe would leave nothing for the compiler.
        _ => return Ok(()),
    }
    let mut top = [0; 4096];
    let length = File::open(source).and_then(|mut file| file.read(&mut top));
    match top[..length.unwrap_or(0)].contains_str("ccache:disable") {
        true => Err(Bypass::Disabled),
        false => Ok(()),
    }
}

/// ccache has finer counters than recut for some outcomes, such as `called_for_link`. For those,
/// returns recut's name of the outcome and ccache's.
pub fn finer_counter(
    ended: &Result<Ending, Bypass>,
    settings: &Settings,
    compiler: &Compiler,
) -> Option<(&'static str, &'static str)> {
    match ended {
        Ok(Ending::Compiled(status)) if !status.success() => Some(("compiled", failure(compiler))),
        Ok(Ending::Compiled(_)) if settings.recache => Some(("compiled", "recache")),
        Ok(_) => None,
        Err(Bypass::Disabled) if settings.disable => Some((Bypass::Disabled.name(), UNCOUNTED)),
        Err(reason) => Some((reason.name(), bypass(*reason, compiler.args)?)),
    }
}

fn failure(compiler: &Compiler) -> &'static str {
    let is_unwritable = compiler.invocation().is_ok_and(|invocation| {
        let output = Path::new(".").join(os::path(&invocation.output));
        !output.exists() && !output.parent().is_some_and(os::is_writable_folder)
    });
    match is_unwritable {
        true => "bad_output_file",
        false => "compile_failed",
    }
}

fn bypass(reason: Bypass, args: &[OsString]) -> Option<&'static str> {
    let has = |flags: &[&str]| args.iter().any(|arg| flags.iter().any(|flag| arg == flag));
    let is_operand = |arg: &OsString| !os::bytes(arg).starts_with(b"-");
    let is_set = |name| std::env::var_os(name).is_some();
    let takes_value = |arg: &OsString| {
        ["-I", "-D", "-U", "-o", "-x", "-MF"]
            .iter()
            .any(|it| arg == it)
    };
    Some(match reason {
        _ if args.last().is_some_and(takes_value) => "bad_compiler_arguments",
        Bypass::NotCompiling if has(&["-E"]) => "called_for_preprocessing",
        Bypass::NotCompiling if has(&["-c", "-S", "-M", "-MM", "-fsyntax-only"]) => return None,
        Bypass::NotCompiling if args.iter().any(is_operand) => LINK,
        Bypass::NotCompiling => "no_input_file",
        Bypass::SpecialOutput if has(&["-", "-o-"]) => "output_to_stdout",
        Bypass::UnsupportedDepfile
            if is_set("DEPENDENCIES_OUTPUT") || is_set("SUNPRO_DEPENDENCIES") =>
        {
            "unsupported_environment_variable"
        }
        _ => return None,
    })
}
