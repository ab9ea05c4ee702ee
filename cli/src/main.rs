//! `recut`: the compiler launcher, and the commands that talk to the daemon.

mod client;
mod commands;
mod launcher;
mod os;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    let name_at = |position: usize| {
        let name = words
            .get(position)
            .and_then(|word| Path::new(word).file_name());
        name.map_or(&[][..], os::bytes)
    };
    let own_words = match (name_at(0).starts_with(b"recut"), name_at(1) == b"recut") {
        // A link to recut under another name stands for the compiler of that name.
        (false, _) => 0,
        (true, false) => 1,
        // The launcher was set both in the build system and in `CC`.
        (true, true) => 2,
    };
    match &words[own_words..] {
        [flag, rest @ ..] if own_words == 1 && flag == recut_protocol::BACKGROUND_FLAG => {
            launcher::background::run(rest)
        }
        [compiler, args @ ..] if own_words != 1 || !commands::is_command(compiler) => {
            launcher::run(compiler, args)
        }
        _ => commands::run(),
    }
}
