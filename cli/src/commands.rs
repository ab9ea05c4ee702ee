//! Everything that `recut` does other than launch a compiler.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::{Parser, Subcommand};
use recut_protocol::{Answer, Command, Decision, Request, RuntimeDir, Stats};
use recut_settings::{Settings, format_size};

use crate::client::{self, Client, IfAbsent};
use crate::{os, why};

/// Kept beside [`Action`] so that launching a compiler need not build a parser.
const NAMES: [&str; 9] = [
    "stats", "why", "wait", "start", "stop", "status", "clear", "config", "help",
];

const AFTER_HELP: &str = "\
Examples:
  recut gcc -c main.c -o main.o
  cmake -DCMAKE_C_COMPILER_LAUNCHER=recut -DCMAKE_CXX_COMPILER_LAUNCHER=recut ..
  make CC='recut gcc' CXX='recut g++'

The daemon starts on first use. Settings come from RECUT_<KEY> variables, then from a TOML file;
`recut config` lists them.";

/// A build cache for C and C++ that recompiles only what uses a change.
#[derive(Parser)]
#[command(
    name = "recut",
    version,
    override_usage = "recut COMPILER [ARGS]...\n       recut <COMMAND>",
    after_help = AFTER_HELP
)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show how requests were answered
    Stats {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
        /// Reset the counters after showing them
        #[arg(long)]
        zero: bool,
    },
    /// Explain the last decision for a source file, or what the last build's compiles were for
    Why {
        /// A source file that was compiled through recut
        file: Option<PathBuf>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Wait until all earlier changes have been seen and background work is done
    Wait,
    /// Start the daemon
    Start,
    /// Stop the daemon; running compiles finish without it
    Stop,
    /// Show whether the daemon is running; exits with 1 if it is not
    Status,
    /// Remove every cached result
    Clear,
    /// Show each setting and where it came from
    Config,
}

pub fn is_command(word: &OsStr) -> bool {
    os::bytes(word).starts_with(b"-") || NAMES.iter().any(|name| word == *name)
}

pub fn run() -> ExitCode {
    let action = Arguments::parse().action;
    let mut report = String::new();
    let ended = perform(&action, &mut report);
    // A reader that has gone away, like `head`, is no error.
    let _ = std::io::stdout().write_all(report.as_bytes());
    ended.unwrap_or_else(|error| {
        os::complain(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn perform(action: &Action, report: &mut String) -> anyhow::Result<ExitCode> {
    let settings = Settings::load()?;
    let (command, if_absent) = match *action {
        Action::Config => return show_settings(&settings, report).map(|()| ExitCode::SUCCESS),
        Action::Stats { zero, .. } => (Command::Stats { zero }, IfAbsent::Start),
        Action::Why { ref file, .. } => {
            let real = |file: &PathBuf| {
                fs::canonicalize(file).with_context(|| format!("cannot find {}", file.display()))
            };
            let real = file.as_ref().map(real).transpose()?;
            let source = real.map(|path| os::bytes(&path).into());
            (Command::Why { source }, IfAbsent::Start)
        }
        Action::Start => (Command::Status, IfAbsent::Start),
        Action::Clear => (Command::Clear, IfAbsent::Start),
        Action::Status => (Command::Status, IfAbsent::Fail),
        Action::Wait => (Command::Wait, IfAbsent::Fail),
        Action::Stop => (Command::Stop, IfAbsent::Fail),
    };
    let runtime = RuntimeDir::for_cache(&settings.dir).context("cannot make a runtime folder")?;
    let answer = match Client::ask(&runtime, &settings, &Request::Command(command), if_absent) {
        Ok((_, answer)) => answer,
        Err(error) if client::is_absent(&error) && if_absent == IfAbsent::Fail => {
            if matches!(action, Action::Status) {
                writeln!(
                    report,
                    "The daemon is not running for {}.",
                    settings.dir.display()
                )?;
                return Ok(ExitCode::FAILURE);
            }
            return Ok(ExitCode::SUCCESS);
        }
        Err(error) => {
            let pid = fs::read_to_string(runtime.daemon_lock()).unwrap_or_else(|_| "none".into());
            bail!(
                "{error} (last process id: {}; log: {})",
                pid.trim(),
                runtime.log().display()
            );
        }
    };
    match answer {
        Answer::Stats {
            stats, cache_size, ..
        } if matches!(action, Action::Stats { json: true, .. }) => {
            let mut json = serde_json::to_value(stats)?;
            json["cache_size"] = cache_size.into();
            json["max_size"] = settings.max_size.into();
            writeln!(report, "{json:#}")?;
        }
        Answer::Stats {
            stats, cache_size, ..
        } => {
            show_stats(&stats, report)?;
            writeln!(
                report,
                "{:<28}{}",
                "cache size",
                fullness(cache_size, &settings)
            )?;
        }
        Answer::Status(status) => {
            writeln!(
                report,
                "The daemon is running.\npid       {}\nversion   {}",
                status.pid, status.version
            )?;
            writeln!(report, "uptime    {} s", status.uptime.as_secs())?;
            writeln!(
                report,
                "cache     {} ({})",
                settings.dir.display(),
                fullness(status.cache_size, &settings)
            )?;
            writeln!(
                report,
                "index     {}",
                status.index.unwrap_or_else(|| "none".into())
            )?;
            writeln!(
                report,
                "socket    {}\nlog       {}",
                runtime.socket().display(),
                runtime.log().display()
            )?;
            writeln!(
                report,
                "watching  {} paths for {} units",
                status.watched_paths, status.units
            )?;
        }
        Answer::Decisions(decisions) => explain(action, &decisions, report)?,
        Answer::Done if matches!(action, Action::Stop) => await_exit(&runtime)?,
        Answer::Done
        | Answer::Activity(_)
        | Answer::Progress(_)
        | Answer::Waited { .. }
        | Answer::Build(_)
        | Answer::Said(_) => {}
        Answer::Failed(problem) => bail!(problem),
    }
    Ok(ExitCode::SUCCESS)
}

fn explain(action: &Action, decisions: &[Decision], report: &mut String) -> anyhow::Result<()> {
    match (action, decisions) {
        (
            Action::Why {
                file: Some(file), ..
            },
            [],
        ) => bail!(
            "no compile of {} is on record; `recut stats` counts calls that were passed to the compiler unread",
            file.display()
        ),
        (
            Action::Why {
                file: Some(_),
                json: true,
            },
            [last],
        ) => writeln!(report, "{:#}", why::unit_json(last))?,
        (Action::Why { file: Some(_), .. }, [last]) => why::unit(last, report)?,
        (Action::Why { json: true, .. }, build) => {
            writeln!(report, "{:#}", why::build_json(build))?
        }
        (_, build) => why::build(build, report)?,
    }
    Ok(())
}

/// The daemon's lock is free once its process is gone.
fn await_exit(runtime: &RuntimeDir) -> anyhow::Result<()> {
    let lock = File::open(runtime.daemon_lock())?;
    let pid = || fs::read(runtime.daemon_lock()).ok();
    let (stopped, began) = (pid(), Instant::now());
    // A build that is running may already have started a successor.
    while lock.try_lock().is_err() && pid() == stopped {
        if began.elapsed() > Duration::from_secs(10) {
            bail!("the daemon has not exited");
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

fn fullness(size: u64, settings: &Settings) -> String {
    match settings.max_size {
        0 => format_size(size),
        limit => format!("{} of {}", format_size(size), format_size(limit)),
    }
}

fn show_stats(stats: &Stats, report: &mut String) -> anyhow::Result<()> {
    let mut row = |label: &str, count: u64| writeln!(report, "{label:<28}{count}");
    row("direct hits", stats.direct)?;
    row("slice hits", stats.slice)?;
    row("spliced", stats.spliced)?;
    row("compiled", stats.compiled)?;
    row("  to check unused code", stats.checking)?;
    row("  on precompiled includes", stats.precompiled)?;
    row("bypassed", stats.bypassed)?;
    for (reason, &count) in &stats.bypass_reasons {
        row(&format!("  {reason}"), count)?;
    }
    if stats.verify_mismatches > 0 {
        row("VERIFY MISMATCHES", stats.verify_mismatches)?;
    }
    Ok(())
}

fn show_settings(settings: &Settings, report: &mut String) -> anyhow::Result<()> {
    if let Some(file) = &settings.file {
        let remark = if file.exists() {
            ""
        } else {
            " (does not exist)"
        };
        writeln!(report, "# Settings file: {}{remark}", file.display())?;
    }
    for shown in &settings.shown {
        let assignment = format!("{} = {:?}", shown.key, shown.value);
        writeln!(report, "{assignment:<39} # {}", shown.origin)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_command_is_mistaken_for_a_compiler() {
        for action in Arguments::command().get_subcommands() {
            assert!(
                is_command(action.get_name().as_ref()),
                "{}",
                action.get_name()
            );
        }
        assert!(!is_command("gcc".as_ref()));
    }
}
