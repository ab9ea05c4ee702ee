//! Remote storage: what a warm server saves, and what a sick one costs.

mod fresh;
mod outages;
mod proxy;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::caches::{Cache, Programs};
use crate::markdown::Targets;

/// Time a fresh machine with a warm remote beside ccache and sccache, and builds with a failing one
#[derive(Parser)]
pub struct Options {
    /// The cases to run [default: fresh and outages]
    cases: Vec<Case>,

    /// Timed builds per cache
    #[arg(long, default_value = "5")]
    builds: NonZeroUsize,

    /// Added to each round trip, in milliseconds
    #[arg(long, default_value = "20")]
    round_trip: u64,

    /// The sources of googletest
    #[arg(long, value_name = "DIR", default_value = "/usr/src/googletest")]
    googletest: PathBuf,

    /// The mode in which recut fills the server. Its slice hits are not uploaded.
    #[arg(long, default_value = "code", value_parser = ["code", "exact"])]
    fill_mode: String,

    /// Keep the filled server here, so that the next run need not fill it
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    /// Only fill the server, which takes a cold build for each cache
    Fill,
    /// googletest with its tests, with an empty local cache
    Fresh,
    /// Each server killed, frozen, answering with errors and damaged
    Outages,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let cases = match options.cases.as_slice() {
        [] => &[Case::Fresh, Case::Outages],
        chosen => chosen,
    };
    println!("## Remote storage\n");
    let mut targets = Targets::new();
    for case in cases {
        match case {
            Case::Fill => drop(fresh::Race::filled(options, programs)?),
            Case::Fresh => fresh::Race::filled(options, programs)?.run(&mut targets)?,
            Case::Outages => outages::run(programs, &mut targets)?,
        }
    }
    println!("{targets}");
    Ok(())
}

/// A cache, with the variables that give it a remote.
struct Connected {
    cache: Box<dyn Cache>,
    variables: Vec<(&'static str, String)>,
}

impl Cache for Connected {
    fn name(&self) -> &'static str {
        self.cache.name()
    }

    fn launcher(&self) -> &Path {
        self.cache.launcher()
    }

    fn select(&self, command: &mut Command) {
        self.cache.select(command);
        command.envs(self.variables.iter().cloned());
    }

    fn hits(&self) -> Result<u64> {
        self.cache.hits()
    }
}

impl Connected {
    fn ninja(&self, folder: &Path) -> Command {
        let mut ninja = Command::new("ninja");
        self.select(ninja.current_dir(folder));
        ninja
    }
}
