//! Deciding from the program's name and arguments what this process is to do.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, fs};

use recut_protocol::{BACKGROUND_FLAG, BACKGROUND_LINK_FLAG};
use recut_settings::ccache::is_assignment;
use recut_settings::{Caller, Tool};

use crate::launcher::wrapper;
use crate::{commands, compat, os};

pub enum Action<'a> {
    Compile(Caller, &'a OsStr, &'a [OsString]),
    Background(&'a [OsString]),
    BackgroundLink,
    /// A compile that a wrapper has started.
    Wrapped(&'a [OsString]),
    /// Flags of ccache or sccache.
    Flags(Tool, &'a [OsString]),
    Command,
}

/// What the words of this process's command line ask for. This builds no parser.
pub fn action(words: &[OsString]) -> Action<'_> {
    let Some((program, mut rest)) = words.split_first() else {
        return Action::Command;
    };
    let name = file_name(program);
    let is_recut = os::bytes(name).starts_with(b"recut");
    let Some(tool) = is_recut.then_some(Tool::Recut).or(Tool::named(name)) else {
        // A link under another name stands for the compiler of that name.
        return Action::Compile(compat::caller(linked_tool()), program, rest);
    };
    let is_flag = |word: &OsString| os::bytes(word).starts_with(b"-");
    match (tool, rest) {
        (Tool::Recut, [flag, words @ ..]) if flag == BACKGROUND_FLAG => {
            return Action::Background(words);
        }
        (Tool::Recut, [flag]) if flag == BACKGROUND_LINK_FLAG => return Action::BackgroundLink,
        (Tool::Recut, [flag, words @ ..]) if flag == wrapper::FLAG => {
            return Action::Wrapped(words);
        }
        (Tool::Recut, [flag, ..]) if is_flag(flag) && compat::is_compat_flag(flag) => {
            return Action::Flags(tool, rest);
        }
        (Tool::Recut, [word, ..]) if commands::is_command(word) => return Action::Command,
        (Tool::Recut, []) => return Action::Command,
        _ if rest.first().is_none_or(is_flag) => return Action::Flags(tool, rest),
        _ => {}
    }
    let mut caller = compat::caller(tool);
    // The launcher may be set both in the build system and in `CC`.
    while let [word, after @ ..] = rest
        && !after.is_empty()
    {
        if tool != Tool::Sccache && is_assignment(word) {
            caller.assignments.push(word.clone());
        } else if !is_launcher(word, tool) {
            break;
        }
        rest = after;
    }
    Action::Compile(caller, &rest[0], &rest[1..])
}

fn file_name(word: &OsStr) -> &OsStr {
    Path::new(word).file_name().unwrap_or_default()
}

/// A link such as `gcc -> ccache -> recut` is ccache's masquerade mode, and reads ccache's settings
/// files.
fn linked_tool() -> Tool {
    let target = os::executed_path().and_then(|path| fs::read_link(path).ok());
    let tool = target.and_then(|target| Tool::named(target.file_name()?));
    tool.unwrap_or(Tool::Recut)
}

/// Whether `word` names recut again, as in `recut recut gcc`. A real ccache after `recut` does not
/// count, and is run.
fn is_launcher(word: &OsStr, tool: Tool) -> bool {
    match Tool::named(file_name(word)) {
        None => false,
        Some(named) if named == tool || named == Tool::Recut => true,
        Some(_) if os::names_folder(word) => os::is_own_program(word.as_ref()),
        Some(_) => os::programs_on_path(word, &env::var_os("PATH").unwrap_or_default())
            .next()
            .is_some_and(|path| os::is_own_program(&path)),
    }
}
