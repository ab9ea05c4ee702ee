//! Turns nvcc's calls of the host compiler into ordinary calls that recut can analyse.

use std::collections::BTreeSet;
use std::fs;

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Call, Environment, Invocation, Role};
use recut_cuda::{Plan, Step, TEMPORARY, Tool, shell_line};
use recut_files::{Seen, View, join};
use recut_protocol::Script;
use recut_system as os;

/// A compile with the flags of `step`, and with `more`, in the environment that nvcc gives it.
pub fn host_call(
    view: &View,
    call: &Call,
    plan: &Plan,
    step: &Step,
    more: &[BString],
) -> Result<Call, Bypass> {
    let variable = |name: &str| plan.variable(name).or(call.environment.get(name));
    let environment = Environment::capture(|name| variable(name).map(Into::into))?;
    let (name, args) = (&step.words[0], &step.words[1..]);
    let compiling = |word: &BString| {
        if word == "-E" {
            "-c".into()
        } else {
            word.clone()
        }
    };
    let typed_args: Vec<_> = more.iter().chain(args).map(compiling).collect();
    let invocation = Invocation::parse(&typed_args)?;
    // Asked for through `-Xcompiler`, these would follow the temporary files or be lost on a hit.
    if invocation.depfile.is_some() {
        return Err(Bypass::UnsupportedDepfile);
    } else if invocation.values(Role::NamedOutput).next().is_some() {
        return Err(Bypass::SideOutput);
    }
    let folders: Vec<&[u8]> = match name.contains(&b'/') {
        true => vec![b""],
        false => environment.folders("PATH").collect(),
    };
    let is_program = |path: &BString| matches!(view.look(path).seen, Seen::File(file) if file.stamp.is_executable());
    let mut candidates = folders
        .iter()
        .map(|folder| join(&join(&call.folder, folder), name));
    Ok(Call {
        program: candidates.find(is_program).ok_or(Bypass::UnknownCompiler)?,
        program_name: name.clone(),
        invocation,
        typed_args,
        environment,
        ..call.clone()
    })
}

/// A run of the host compiler whose messages can be parsed.
pub fn quiet_script(host: &Call, args: &[BString], unset: &[&str]) -> Script {
    let command = shell_line([&host.program_name].into_iter().chain(args));
    let unset: String = unset.iter().map(|name| format!("unset {name}; ")).collect();
    Script {
        line: [unset.as_bytes(), b"LC_ALL=C ", &command].concat().into(),
        is_driver: false,
        may_use_terminal: false,
    }
}

/// `-include` flags for the headers that nvcc's generated files name. Those files are gone after
/// the compile, so they cannot be inputs themselves.
pub fn included_by_stub(plan: &Plan) -> Vec<BString> {
    let makers = plan
        .steps
        .iter()
        .filter(|step| step.tool != Tool::Preprocessor);
    let paths = makers.flat_map(|step| &step.words).filter_map(|word| {
        let path = word.strip_prefix(b"--embedded-fatbin=").unwrap_or(word);
        let is_generated = [".stub.c", ".fatbin.c", ".cudafe1.cpp"]
            .iter()
            .any(|it| path.ends_with_str(it));
        (is_generated && path.starts_with(b"/")).then_some(path)
    });
    let mut names = BTreeSet::new();
    for path in paths.collect::<BTreeSet<_>>() {
        let text = fs::read(os::path(path)).unwrap_or_default();
        let included = text
            .lines()
            .filter_map(|line| match line.strip_prefix(b"#include ")? {
                [b'"', name @ .., b'"'] | [b'<', name @ .., b'>'] => Some(BString::from(name)),
                _ => None,
            });
        names.extend(included.filter(|name| !name.contains_str(TEMPORARY)));
    }
    names
        .into_iter()
        .flat_map(|name| ["-include".into(), name])
        .collect()
}
