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
    let is_recut = |word: &OsString| {
        Path::new(word)
            .file_name()
            .is_some_and(|name| os::bytes(name).starts_with(b"recut"))
    };
    // A link to recut under another name stands for the compiler of that name.
    let own_words = words
        .iter()
        .take(2)
        .take_while(|word| is_recut(word))
        .count();
    match &words[own_words..] {
        [compiler, args @ ..] if own_words != 1 || !commands::is_command(compiler) => {
            launcher::run(compiler, args)
        }
        _ => commands::run(),
    }
}
