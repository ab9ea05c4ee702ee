//! ccache's flags.

pub mod absolute_paths;
pub mod compile;
mod config;
mod counters;
pub mod log;
mod summary;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;

use anyhow::{Context, anyhow, bail, ensure};
use recut_protocol::{Answer, Command};
use recut_settings::Support::{Honoured, NotNeeded, Unsupported};
use recut_settings::{Caller, Settings, Tool, parse_duration};

use super::flags::{self, Flag};
use super::{OWN_VERSION, inventory, show_remarks};
use crate::commands::daemon::{Daemon, out_of_turn};
use crate::commands::output::Output;
use config::size;
use counters::Counters;
pub use counters::LINK;

/// The release whose flags and settings these are.
const VERSION: &str = "4.14";

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    Flag::new("show-stats", &[], Honoured, "Show the statistics").or('s'),
    Flag::new("print-stats", &[], Honoured, "Print the counters for a script"),
    Flag::new("show-log-stats", &[], Honoured, "Show the statistics of the stats_log file"),
    Flag::new("print-log-stats", &[], Honoured, "Print the counters of that file for a script"),
    Flag::new("format", &["FORMAT"], Honoured, "How counters are printed: tab or json"),
    Flag::new("verbose", &[], Honoured, "Show more statistics; twice for all").or('v'),
    Flag::new("zero-stats", &[], Honoured, "Reset the counters").or('z'),
    Flag::new("show-compression", &[], Honoured, "Show what compression saves").or('x'),
    Flag::new("show-config", &[], Honoured, "Show each setting and where it came from").or('p'),
    Flag::new("get-config", &["KEY"], Honoured, "Print one setting").or('k'),
    Flag::new("set-config", &["KEY=VALUE"], Honoured, "Write a setting to the settings file").or('o'),
    Flag::new("max-size", &["SIZE"], Honoured, "Write max_size: 10G, 25Gi, or 0 for no limit").or('M'),
    Flag::new("max-files", &["NUMBER"], Honoured, "Write max_files; 0 for no limit").or('F'),
    Flag::new("dir", &["PATH"], Honoured, "Use this cache folder").or('d'),
    Flag::new("config-path", &["PATH"], Honoured, "Use this settings file"),
    Flag::new("cleanup", &[], Honoured, "Evict down to the limits now").or('c'),
    Flag::new("evict-older-than", &["AGE"], Honoured, "Remove what has not been used for 30d, 600s or the like"),
    Flag::new("clear", &[], Honoured, "Remove every cached result").or('C'),
    Flag::new("hash-file", &["PATH"], Honoured, "Print 160 bits of a file's BLAKE3; - is standard input"),
    Flag::new("help", &[], Honoured, "Show this").or('h'),
    Flag::new("version", &[], Honoured, "Show the version of ccache that this stands in for").or('V'),
    Flag::new("print-version", &[], Honoured, "Print that version alone"),
    Flag::new("recompress", &["LEVEL"], NotNeeded, "").or('X'),
    Flag::new("threads", &["NUMBER"], NotNeeded, ""),
    Flag::new("recompress-threads", &["NUMBER"], NotNeeded, ""),
    Flag::new("stop-storage-helpers", &[], NotNeeded, ""),
    Flag::new("dry-run", &[], Unsupported, ""),
    Flag::new("evict-namespace", &["NAME"], Unsupported, ""),
    Flag::new("trim-dir", &["PATH"], Unsupported, ""),
    Flag::new("trim-max-size", &["SIZE"], Unsupported, ""),
    Flag::new("trim-method", &["METHOD"], Unsupported, ""),
    Flag::new("trim-recompress", &["LEVEL"], Unsupported, ""),
    Flag::new("checksum-file", &["PATH"], Unsupported, ""),
    Flag::new("extract-result", &["PATH"], Unsupported, ""),
    Flag::new("inspect", &["PATH"], Unsupported, ""),
];

fn parser(tool: Tool) -> clap::Command {
    let release = format!("ccache {VERSION}");
    flags::parser(tool, &release, "[KEY=VALUE]... COMPILER [ARGS]...", FLAGS)
}

/// The state set by flags such as `--dir` and `--verbose`, which change what the other flags do.
struct Session {
    caller: Caller,
    verbosity: usize,
    is_json: bool,
}

pub fn run_flags(tool: Tool, words: &[OsString], out: &mut Output) -> anyhow::Result<()> {
    let given = flags::read(parser(tool), FLAGS, words)?;
    ensure!(
        !given.is_empty(),
        "expected a compiler or a flag (see `ccache --help`)"
    );
    let mut session = Session {
        caller: Caller::this_process(tool),
        verbosity: 0,
        is_json: false,
    };
    for (flag, value) in &given {
        session.apply_modifier(flag, value)?;
    }
    for (flag, value) in &given {
        session.perform(flag, value, out)?;
    }
    Ok(())
}

impl Session {
    fn apply_modifier(&mut self, flag: &str, value: &OsStr) -> anyhow::Result<()> {
        match flag {
            "dir" => {
                self.caller.unset("RECUT_DIR");
                self.caller.set("CCACHE_DIR", value);
            }
            "config-path" if self.caller.tool == Tool::Recut => {
                self.caller.set("RECUT_CONFIG", value);
            }
            "config-path" => self.caller.set("CCACHE_CONFIGPATH", value),
            "verbose" => self.verbosity += 1,
            "format" if value == "tab" || value == "json" => self.is_json = value == "json",
            "format" => bail!("unknown format `{}`: expected tab or json", value.display()),
            _ => {}
        }
        Ok(())
    }

    fn perform(&self, flag: &str, value: &OsStr, out: &mut Output) -> anyhow::Result<()> {
        match flag {
            "show-stats" => {
                let daemon = self.daemon()?;
                show_remarks(&daemon.settings);
                let inventory = inventory(&daemon, self.verbosity > 0)?;
                summary::of_cache(&inventory, &daemon.settings, self.verbosity, out);
            }
            "print-stats" => {
                let daemon = self.daemon()?;
                let counters = Counters::of_cache(&inventory(&daemon, true)?, &daemon.settings);
                counters.print(self.is_json, out)?;
            }
            "show-log-stats" => {
                summary::of_log(&log::count(&self.settings()?)?, self.verbosity, out)
            }
            "print-log-stats" => log::count(&self.settings()?)?.print(self.is_json, out)?,
            "zero-stats" => {
                self.daemon()?.ask(Command::Stats { zero: true })?;
                out.line("Statistics zeroed");
            }
            "show-compression" => match self.daemon()?.ask(Command::Compression)? {
                Answer::Compression { stored, plain } => {
                    summary::of_compression(stored, plain, out)
                }
                _ => return Err(out_of_turn()),
            },
            "show-config" => {
                let settings = self.settings()?;
                show_remarks(&settings);
                config::lines(&settings).for_each(|line| out.line(line));
            }
            "get-config" => config::get(&self.settings()?, value, out)?,
            "set-config" => config::set(&self.caller, value)?,
            "max-size" => config::set_max_size(&self.caller, value, out)?,
            "max-files" => config::set_max_files(&self.caller, value, out)?,
            "cleanup" => self.evict(None, out)?,
            "evict-older-than" => self.evict(Some(value), out)?,
            "clear" => drop(self.daemon()?.ask(Command::Clear)?),
            "hash-file" => {
                let hash =
                    hash(value).with_context(|| format!("cannot read {}", value.display()))?;
                out.line(&hash.to_hex()[..40]);
            }
            "help" => out.document(&parser(self.caller.tool).render_help().to_string()),
            "version" => {
                out.line(format_args!("ccache version {VERSION}"));
                out.line(format_args!(
                    "This is recut {OWN_VERSION}, standing in for ccache."
                ));
            }
            "print-version" => out.line(VERSION),
            _ => {}
        }
        Ok(())
    }

    /// Read for each flag, as an earlier one may have changed them.
    fn settings(&self) -> anyhow::Result<Settings> {
        Ok(Settings::load_for(&self.caller)?)
    }

    fn daemon(&self) -> anyhow::Result<Daemon> {
        Daemon::find(self.settings()?)
    }

    fn evict(&self, age: Option<&OsStr>, out: &mut Output) -> anyhow::Result<()> {
        let parse = |age: &OsStr| {
            // A bare 30 that was meant as days would empty the cache.
            let has_unit = age.to_string_lossy().ends_with(char::is_alphabetic);
            let parsed = parse_duration(age).ok().filter(|_| has_unit);
            parsed
                .ok_or_else(|| anyhow!("invalid age `{}`: expected 30d or the like", age.display()))
        };
        let unused_for = age.map(parse).transpose()?;
        let Answer::Evicted { bytes, files } = self.daemon()?.ask(Command::Evict { unused_for })?
        else {
            return Err(out_of_turn());
        };
        out.line(format_args!("Removed data:  {}", size(bytes, true)));
        out.line(format_args!("Removed files: {files}"));
        Ok(())
    }
}

fn hash(path: &OsStr) -> io::Result<blake3::Hash> {
    let mut hasher = blake3::Hasher::new();
    match path == "-" {
        true => hasher.update_reader(io::stdin()),
        false => hasher.update_reader(File::open(path)?),
    }
    .map(|hasher| hasher.finalize())
}
