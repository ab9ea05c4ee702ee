//! Tables of another tool's flags, and reading a command line by one.

use std::ffi::{OsStr, OsString};

use anyhow::bail;
use clap::builder::OsStringValueParser;
use clap::{Arg, ArgAction};
use recut_settings::{Support, Tool};

use super::OWN_VERSION;
use crate::os;

pub struct Flag {
    pub long: &'static str,
    pub short: Option<char>,
    pub support: Support,
    /// The names of its values.
    values: &'static [&'static str],
    help: &'static str,
}

impl Flag {
    pub const fn new(
        long: &'static str,
        values: &'static [&'static str],
        support: Support,
        help: &'static str,
    ) -> Self {
        Self {
            long,
            short: None,
            support,
            values,
            help,
        }
    }

    pub const fn or(mut self, short: char) -> Self {
        self.short = Some(short);
        self
    }

    fn argument(&self) -> Arg {
        let help = match self.support {
            Support::Honoured => self.help,
            Support::NotNeeded => "Accepted, and not needed",
            Support::Unsupported => "Unsupported",
        };
        let argument = Arg::new(self.long)
            .long(self.long)
            .short(self.short)
            .help(help)
            .action(ArgAction::Append)
            .value_parser(OsStringValueParser::new())
            .num_args(self.values.len());
        match self.values {
            // Flags are carried out in the order given. With a value, each use of this one has an
            // index to sort by.
            [] => argument.default_missing_value(""),
            names => argument.value_names(names).allow_negative_numbers(true),
        }
    }
}

/// Whether `word` begins with one of the flags, spelled in full.
pub fn has(table: &[Flag], word: &OsStr) -> bool {
    table.iter().any(|flag| match os::bytes(word) {
        [b'-', b'-', long @ ..] => {
            long.split(|&it| it == b'=').next() == Some(flag.long.as_bytes())
        }
        [b'-', short, ..] => flag.short == Some(char::from(*short)),
        _ => false,
    })
}

/// `compiling` is the usage of a call that names a compiler.
pub fn parser(tool: Tool, release: &str, compiling: &str, table: &[Flag]) -> clap::Command {
    let name = tool.name();
    clap::Command::new(name)
        .about(format!("recut {OWN_VERSION}, with the flags of {release}"))
        .override_usage(format!("{name} OPTIONS...\n       {name} {compiling}"))
        .no_binary_name(true)
        .disable_help_flag(true)
        .infer_long_args(true)
        .args(table.iter().map(Flag::argument))
}

/// The long name and the value of each flag, in the order given. An unsupported one is an error.
pub fn read(
    parser: clap::Command,
    table: &[Flag],
    words: &[OsString],
) -> anyhow::Result<Vec<(&'static str, OsString)>> {
    let matches = parser.try_get_matches_from(words)?;
    let mut given = Vec::new();
    for flag in table {
        let Some(places) = matches.indices_of(flag.long) else {
            continue;
        };
        if flag.support == Support::Unsupported {
            bail!("--{} is unsupported; nothing has been done", flag.long);
        }
        let values = matches
            .get_many::<OsString>(flag.long)
            .into_iter()
            .flatten();
        given.extend(places.zip(values.map(|value| (flag.long, value.clone()))));
    }
    given.sort();
    Ok(given.into_iter().map(|(_, flag)| flag).collect())
}
