//! `recut`: the compiler launcher, and the commands that talk to the daemon.

// See `enter`.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

mod bypasses;
mod causes;
mod client;
mod commands;
mod compat;
mod dispatch;
mod launch;
mod launcher;
mod obstacles;

use std::ffi::OsString;
use std::process::ExitCode;

use dispatch::Action;
use recut_system as os;

fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    match dispatch::action(&words) {
        Action::Compile(caller, compiler, args) => launch::run(&caller, compiler, args),
        Action::Background(words) => launcher::background::run(words),
        Action::BackgroundLink => launcher::background::run_link(),
        Action::Wrapped(words) => launch::run_wrapped(words),
        Action::Flags(tool, flags) => compat::run_flags(tool, flags),
        Action::Command => commands::run(),
    }
}

/// The program's entry under glibc. Rust's own start-up would add a twentieth to the time of a hit.
#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
#[unsafe(export_name = "main")]
extern "C" fn enter() -> std::ffi::c_int {
    // SAFETY: nothing has run yet.
    unsafe { os::run_main(main) }
}
