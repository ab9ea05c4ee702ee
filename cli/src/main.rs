//! `recut`: the compiler launcher, and the commands that talk to the daemon.

// See `os::entry`.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

mod causes;
mod client;
mod commands;
mod faces;
mod launcher;
mod os;

use std::ffi::OsString;
use std::process::ExitCode;

use faces::Purpose;

fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    match faces::purpose(&words) {
        Purpose::Compile(caller, compiler, args) => launcher::run(&caller, compiler, args),
        Purpose::Background(words) => launcher::background::run(words),
        Purpose::Wrapped(words) => launcher::wrapper::run_wrapped(words),
        Purpose::Flags(face, flags) => faces::obey(face, flags),
        Purpose::Command => commands::run(),
    }
}
