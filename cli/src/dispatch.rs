//! Deciding from the program's name and arguments what this process is to do.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, fs};

use recut_protocol::BACKGROUND_FLAG;
use recut_settings::ccache::is_assignment;
use recut_settings::{Caller, Face};

use crate::launcher::wrapper;
use crate::{commands, compat, os};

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
        return Purpose::Compile(compat::caller(linked_face()), program, rest);
    };
    let is_flag = |word: &OsString| os::bytes(word).starts_with(b"-");
    match (face, rest) {
        (Face::Recut, [flag, words @ ..]) if flag == BACKGROUND_FLAG => {
            return Purpose::Background(words);
        }
        (Face::Recut, [flag, words @ ..]) if flag == wrapper::FLAG => {
            return Purpose::Wrapped(words);
        }
        (Face::Recut, [flag, ..]) if is_flag(flag) && compat::is_compat_flag(flag) => {
            return Purpose::Flags(face, rest);
        }
        (Face::Recut, [word, ..]) if commands::is_command(word) => return Purpose::Command,
        (Face::Recut, []) => return Purpose::Command,
        _ if rest.first().is_none_or(is_flag) => return Purpose::Flags(face, rest),
        _ => {}
    }
    let mut caller = compat::caller(face);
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
