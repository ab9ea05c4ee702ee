//! recut under the names `ccache` and `sccache`.

pub mod ccache;
mod flags;
pub mod sccache;
pub mod shims;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use recut_protocol::{Answer, BACKGROUND_FLAG, Command, Inventory};
use recut_settings::ccache::is_assignment;
use recut_settings::{Caller, Face, Settings};

use crate::commands::daemon::{Daemon, out_of_turn};
use crate::commands::output::{self, Output};
use crate::launcher::wrapper;
use crate::{commands, os};

const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

pub enum Purpose<'a> {
    Compile(Caller, &'a OsStr, &'a [OsString]),
    Background(&'a [OsString]),
    /// A compile that a wrapper has started.
    Wrapped(&'a [OsString]),
    /// Flags of ccache or sccache.
    Flags(Face, &'a [OsString]),
    Command,
}

/// What the words of this process's command line ask for. This builds no parser.
pub fn purpose(words: &[OsString]) -> Purpose<'_> {
    let Some((program, mut rest)) = words.split_first() else {
        return Purpose::Command;
    };
    let name = file_name(program);
    let is_recut = os::bytes(name).starts_with(b"recut");
    let Some(face) = is_recut.then_some(Face::Recut).or(Face::named(name)) else {
        // A link under another name stands for the compiler of that name.
        return Purpose::Compile(caller(linked_face()), program, rest);
    };
    let is_flag = |word: &OsString| os::bytes(word).starts_with(b"-");
    match (face, rest) {
        (Face::Recut, [flag, words @ ..]) if flag == BACKGROUND_FLAG => {
            return Purpose::Background(words);
        }
        (Face::Recut, [flag, words @ ..]) if flag == wrapper::FLAG => {
            return Purpose::Wrapped(words);
        }
        (Face::Recut, [flag, ..]) if is_flag(flag) && is_borrowed(flag) => {
            return Purpose::Flags(face, rest);
        }
        (Face::Recut, [word, ..]) if commands::is_command(word) => return Purpose::Command,
        (Face::Recut, []) => return Purpose::Command,
        _ if rest.first().is_none_or(is_flag) => return Purpose::Flags(face, rest),
        _ => {}
    }
    let mut caller = caller(face);
    // The launcher may be set both in the build system and in `CC`.
    while let [word, after @ ..] = rest
        && !after.is_empty()
    {
        if face != Face::Sccache && is_assignment(word) {
            caller.assignments.push(word.clone());
        } else if !is_launcher(word, face) {
            break;
        }
        rest = after;
    }
    Purpose::Compile(caller, &rest[0], &rest[1..])
}

fn file_name(word: &OsStr) -> &OsStr {
    Path::new(word).file_name().unwrap_or_default()
}

/// A link to the `ccache` link is ccache's masquerade, and reads its files.
fn linked_face() -> Face {
    let target = os::executed_path().and_then(|path| fs::read_link(path).ok());
    let face = target.and_then(|target| Face::named(target.file_name()?));
    face.unwrap_or(Face::Recut)
}

fn is_borrowed(flag: &OsStr) -> bool {
    let is_shared = ["-h", "--help", "-V", "--version"]
        .iter()
        .any(|it| flag == *it);
    !is_shared && (flags::has(ccache::FLAGS, flag) || flags::has(sccache::FLAGS, flag))
}

/// Whether `word` is recut once more. A real ccache behind `recut` is left to run.
fn is_launcher(word: &OsStr, face: Face) -> bool {
    match Face::named(file_name(word)) {
        None => false,
        Some(named) if named == face || named == Face::Recut => true,
        Some(_) if os::names_folder(word) => os::is_own_program(word.as_ref()),
        Some(_) => os::programs_on_path(word, &env::var_os("PATH").unwrap_or_default())
            .next()
            .is_some_and(|path| os::is_own_program(&path)),
    }
}

fn caller(face: Face) -> Caller {
    recalling(Caller::this_process(face))
}

/// Adds the variables that sccache's server was started with.
pub fn recalling(mut caller: Caller) -> Caller {
    if caller.face == Face::Sccache {
        sccache::server::recall(&mut caller);
    }
    caller
}

pub fn obey(face: Face, words: &[OsString]) -> ExitCode {
    let is_sccaches =
        |word: &OsString| flags::has(sccache::FLAGS, word) && !flags::has(ccache::FLAGS, word);
    let mut out = Output::default();
    let (ended, failure) = match face {
        Face::Recut if !words.iter().any(is_sccaches) => (ccache::obey(face, words, &mut out), 1),
        Face::Ccache => (ccache::obey(face, words, &mut out), 1),
        _ => (sccache::obey(face, words, &mut out), 2),
    };
    match out.print().and(ended) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            match error.downcast_ref::<clap::Error>() {
                Some(usage) => usage.to_string().lines().for_each(output::to_stderr),
                None => output::complain(&error),
            }
            ExitCode::from(failure)
        }
    }
}

/// For a call that names no compiler which can be found.
pub fn missing_compiler_status(face: Face) -> ExitCode {
    ExitCode::from(match face {
        Face::Recut => 127,
        Face::Ccache => 1,
        Face::Sccache => 2,
    })
}

fn show_remarks(settings: &Settings) {
    settings.remarks.iter().for_each(remark);
}

fn remark(text: impl std::fmt::Display) {
    output::to_stderr(format_args!("recut: {text}"));
}

fn inventory(daemon: &Daemon, count_files: bool) -> anyhow::Result<Inventory> {
    match daemon.ask(Command::Inventory { count_files })? {
        Answer::Inventory(inventory) => Ok(*inventory),
        _ => Err(out_of_turn()),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use recut_settings::Support;

    use super::*;

    #[test]
    fn the_manual_lists_every_flag_and_setting_as_the_code_treats_it() {
        let mut listed = BTreeSet::new();
        for row in include_str!("../../../docs/ccache.md").lines() {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            let ["", tool @ ("ccache" | "sccache"), names, support, ..] = cells[..] else {
                continue;
            };
            let support = match support {
                "honoured" => Support::Honoured,
                "not needed" => Support::NotNeeded,
                "unsupported" => Support::Unsupported,
                other => panic!("`{other}` in {row}"),
            };
            let quoted = names.split('`').skip(1).step_by(2);
            listed.extend(quoted.map(|name| (tool, name.to_owned(), support)));
        }

        let mut known = BTreeSet::new();
        for (tool, flags) in [("ccache", ccache::FLAGS), ("sccache", sccache::FLAGS)] {
            for flag in flags {
                known.insert((tool, format!("--{}", flag.long), flag.support));
                known.extend(flag.short.map(|it| (tool, format!("-{it}"), flag.support)));
            }
        }
        for key in recut_settings::ccache::KEYS {
            known.insert(("ccache", key.name.to_owned(), key.support));
            known.insert(("ccache", format!("CCACHE_{}", key.variable), key.support));
        }
        for setting in recut_settings::sccache::SETTINGS {
            known.insert(("sccache", setting.name.to_owned(), setting.support));
        }
        let differences: Vec<_> = listed.symmetric_difference(&known).collect();
        assert!(differences.is_empty(), "{differences:#?}");
    }
}
