//! Compatibility with ccache and sccache: their flags, statistics and logs, for builds and scripts
//! that call recut by those names.

pub mod ccache;
mod flags;
pub mod sccache;

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;

use recut_protocol::{Answer, Command, Inventory};
use recut_settings::{Caller, Settings, Tool};

use crate::commands::daemon::{Daemon, out_of_turn};
use crate::commands::output::{self, Output};

const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Whether `recut FLAG` is to act as ccache or sccache would.
pub fn is_compat_flag(flag: &OsStr) -> bool {
    let is_shared = ["-h", "--help", "-V", "--version"]
        .iter()
        .any(|it| flag == *it);
    !is_shared && (flags::has(ccache::FLAGS, flag) || flags::has(sccache::FLAGS, flag))
}

pub fn caller(tool: Tool) -> Caller {
    with_server_variables(Caller::this_process(tool))
}

/// Adds the variables that sccache's server was started with.
pub fn with_server_variables(mut caller: Caller) -> Caller {
    if caller.tool == Tool::Sccache {
        sccache::server::restore_variables(&mut caller);
    }
    caller
}

pub fn run_flags(tool: Tool, words: &[OsString]) -> ExitCode {
    let is_sccaches =
        |word: &OsString| flags::has(sccache::FLAGS, word) && !flags::has(ccache::FLAGS, word);
    let mut out = Output::default();
    let (ended, failure) = match tool {
        Tool::Recut if !words.iter().any(is_sccaches) => {
            (ccache::run_flags(tool, words, &mut out), 1)
        }
        Tool::Ccache => (ccache::run_flags(tool, words, &mut out), 1),
        _ => (sccache::run_flags(tool, words, &mut out), 2),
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
pub fn missing_compiler_status(tool: Tool) -> ExitCode {
    ExitCode::from(match tool {
        Tool::Recut => 127,
        Tool::Ccache => 1,
        Tool::Sccache => 2,
    })
}

fn show_remarks(settings: &Settings) {
    settings.warnings.iter().for_each(warn);
}

fn warn(text: impl std::fmt::Display) {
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
