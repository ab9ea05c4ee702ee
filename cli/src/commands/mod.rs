//! Everything that `recut` does other than launch a compiler.

mod arguments;
pub(crate) mod config;
pub(crate) mod daemon;
mod doctor;
mod manual;
pub(crate) mod output;
mod progress_bar;
mod report;
mod rung;
mod shims;
pub(crate) mod stats;
pub(crate) mod status;
mod top;
mod wait;
mod watch;
mod why;
pub(crate) mod wording;

use std::process::ExitCode;

use recut_protocol::Command;
use recut_settings::Settings;

use crate::os;
use arguments::Action;
pub use arguments::is_command;
use daemon::Daemon;
use output::Output;

pub fn run() -> ExitCode {
    let action = arguments::parse();
    let mut out = Output::default();
    let ended = perform(action, &mut out);
    let printed = out.print();
    printed.and(ended).unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::FAILURE
    })
}

fn perform(action: Action, out: &mut Output) -> anyhow::Result<ExitCode> {
    // Not every command needs settings that can be read.
    let daemon = || Daemon::find(Settings::load()?);
    match action {
        Action::Status { json } => return status::show(&daemon()?, json, out),
        Action::Doctor { dir } => return doctor::examine(&dir, out),
        Action::Stats { json, zero } => stats::show(&daemon()?, json, zero, out)?,
        Action::Why { file, json } => why::explain(&daemon()?, file.as_deref(), json, out)?,
        Action::Wait => wait::until_idle(&daemon()?)?,
        Action::Watch { dir } => watch::follow(&daemon()?, &dir, out)?,
        Action::Unwatch { dir } => watch::forget(&daemon()?, &dir, out)?,
        Action::Top => top::show(daemon()?)?,
        Action::Report { output } => report::write(&daemon()?, &output, out)?,
        Action::Start => status::start(&daemon()?, out)?,
        Action::Stop => daemon()?.stop()?,
        Action::Clear => drop(daemon()?.ask(Command::Clear)?),
        Action::Config => config::show(&Settings::load()?, out),
        Action::Shims(arguments) => shims::make(&arguments, out)?,
        Action::Completions { shell } => out.document(&arguments::completions(shell)),
        Action::Man => out.document(&manual::page()?),
    }
    Ok(ExitCode::SUCCESS)
}
