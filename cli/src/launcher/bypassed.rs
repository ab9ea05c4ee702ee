//! Describing a call that is not cached, so that `recut why` knows of it.

use std::time::Duration;

use bstr::BString;
use recut_cmdline::{Bypass, LinkProgram, expand_files, refused_flag, source_operands};
use recut_protocol::BypassedCall;

use super::compiler::Compiler;
use super::{call, link, response_file};
use crate::os;

/// `None` if it names no file, as `gcc --version` does.
pub fn describe(compiler: &Compiler, reason: Bypass, elapsed: Duration) -> Option<BypassedCall> {
    let (name, typed_args) = (os::bytes(&compiler.name), compiler.typed_args());
    let args = expand_files(name, &typed_args, &response_file::read).unwrap_or(typed_args);
    let named = args
        .windows(2)
        .rfind(|pair| pair[0] == "-o")
        .map(|pair| pair[1].clone());
    let linked = link::command(name, &args, &|_| None);
    let is_link = !matches!(linked, Err(Bypass::NotCompiling));
    let output = linked.ok().map(|it| it.output).or(named);
    let is_file = |name: &BString| os::path(name).is_file();
    let source = match (is_link, &output) {
        (true, Some(output)) => output.clone(),
        _ if matches!(
            LinkProgram::named(name),
            Some(LinkProgram::Make | LinkProgram::Helper)
        ) =>
        {
            return None;
        }
        _ => source_operands(&args).into_iter().find(is_file)?,
    };
    Some(BypassedCall {
        reason,
        flag: (reason != Bypass::NotCompiling)
            .then(|| refused_flag(name, &args, reason))
            .flatten(),
        is_link,
        output: output.unwrap_or_else(|| source.clone()),
        source: os::bytes(&os::resolve(os::path(&source))?).into(),
        folder: call::folders().ok()?.0,
        elapsed,
    })
}
