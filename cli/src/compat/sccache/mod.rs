//! sccache's flags.

pub mod rust;
pub mod server;
mod stats;
mod text;

use std::ffi::OsString;

use anyhow::bail;
use recut_protocol::Command;
use recut_settings::Support::{Honoured, Unsupported};
use recut_settings::{Caller, Settings, Tool};

use super::flags::{self, Flag};
use super::{OWN_VERSION, caller, inventory, show_remarks};
use crate::commands::daemon::Daemon;
use crate::commands::output::{self, Output};
use crate::os;
use stats::{Grouping, Report};

/// The release whose flags and settings these are.
const VERSION: &str = "0.19.0";

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    Flag::new("show-stats", &[], Honoured, "Show the statistics").or('s'),
    Flag::new("show-adv-stats", &[], Honoured, "Show them for each kind of compiler"),
    Flag::new("stats-format", &["FORMAT"], Honoured, "How they are shown: text or json"),
    Flag::new("zero-stats", &[], Honoured, "Reset the counters").or('z'),
    Flag::new("start-server", &[], Honoured, "Start the daemon; later calls get these settings"),
    Flag::new("stop-server", &[], Honoured, "Show the statistics, reset them and stop the daemon"),
    Flag::new("dist-status", &[], Honoured, "Say that compiles are not distributed"),
    Flag::new("help", &[], Honoured, "Show this").or('h'),
    Flag::new("version", &[], Honoured, "Show the version of sccache that this stands in for").or('V'),
    Flag::new("dist-auth", &[], Unsupported, ""),
    Flag::new("package-toolchain", &["PROGRAM", "ARCHIVE"], Unsupported, ""),
    Flag::new("debug-preprocessor-cache", &[], Unsupported, ""),
];

fn parser(tool: Tool) -> clap::Command {
    let release = format!("sccache {VERSION}");
    flags::parser(tool, &release, "COMPILER [ARGS]...", FLAGS)
}

pub fn run_flags(tool: Tool, words: &[OsString], out: &mut Output) -> anyhow::Result<()> {
    let mut given = flags::read(parser(tool), FLAGS, words)?;
    let mut is_json = false;
    for (_, format) in given.extract_if(.., |(flag, _)| *flag == "stats-format") {
        is_json = match format.to_str() {
            Some("text") => false,
            Some("json") => true,
            _ => bail!(
                "unknown format `{}`: expected text or json",
                format.display()
            ),
        };
    }
    let caller = caller(tool);
    if given.is_empty() {
        if caller
            .non_empty("SCCACHE_START_SERVER")
            .is_none_or(|it| it != "1")
        {
            bail!("expected a compiler or a flag (see `sccache --help`)");
        }
        given.push(("start-server", OsString::new()));
    }
    for (flag, _) in given {
        perform(flag, &caller, is_json, out)?;
    }
    Ok(())
}

fn perform(flag: &str, caller: &Caller, is_json: bool, out: &mut Output) -> anyhow::Result<()> {
    let daemon = || Daemon::find(Settings::load_for(caller)?);
    let show = |daemon: &Daemon, grouping, out: &mut Output| {
        show_remarks(&daemon.settings);
        let inventory = inventory(daemon, false)?;
        let report = Report::new(&inventory, &daemon.settings);
        match is_json {
            true => out.line(serde_json::to_string(&report)?),
            false => report.print(grouping, out),
        }
        anyhow::Ok(())
    };
    match flag {
        "show-stats" => show(&daemon()?, Grouping::Language, out)?,
        "show-adv-stats" => show(&daemon()?, Grouping::Compiler, out)?,
        "zero-stats" => {
            daemon()?.ask(Command::Stats { zero: true })?;
            output::to_stderr("Statistics zeroed.");
        }
        "start-server" => {
            let daemon = daemon()?;
            show_remarks(&daemon.settings);
            out.line("sccache: Starting the server...");
            // Scripts print this file when the build ends.
            log_error(caller, "");
            daemon.ask(Command::Start)?;
            server::save_variables(caller, &daemon.runtime)?;
            let socket = daemon.runtime.socket();
            out.line(format_args!(
                "sccache: Listening on address {}",
                socket.display()
            ));
        }
        "stop-server" => {
            let daemon = daemon()?;
            if !is_json {
                out.line("Stopping sccache server...");
            }
            show(&daemon, Grouping::Language, out)?;
            // sccache loses its counters when its server stops, so they are reset here too.
            daemon.ask(Command::Stats { zero: true })?;
            daemon.stop()?;
            server::forget_variables(caller);
        }
        "dist-status" => out.line(r#"{"Disabled":"disabled"}"#),
        "help" => out.document(&parser(caller.tool).render_help().to_string()),
        "version" => {
            out.line(format_args!("sccache {VERSION}"));
            out.line(format_args!(
                "This is recut {OWN_VERSION}, standing in for sccache."
            ));
        }
        _ => {}
    }
    Ok(())
}

/// Adds to the `SCCACHE_ERROR_LOG` file, if there is one.
pub fn log_error(caller: &Caller, text: &str) {
    if let Some(path) = caller.non_empty("SCCACHE_ERROR_LOG") {
        os::append(path.as_ref(), text);
    }
}
