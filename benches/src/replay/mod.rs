//! Builds a stretch of a project's history, commit by commit, under each tool.

mod archive;
mod history;
mod pass;
pub mod recorder;
mod report;

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::Result;

use crate::caches::Programs;
use archive::Archive;
use history::{History, Selection};
use pass::{Pass, Recipe};

/// Build each commit of a git history plain, and under ccache, sccache and recut
///
/// The commands run through `sh` at the top of a private clone. In them, {launcher} (or
/// $BENCH_LAUNCHER) is the program to put before the compiler. The build must be incremental:
/// whatever it compiles after a checkout counts as a recompile.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    recipe: Recipe,

    /// The passes to make
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "plain,ccache,sccache,recut"
    )]
    tools: Vec<Tool>,

    /// Save all passes but recut's here, and use any that are here already
    #[arg(long, value_name = "DIR")]
    reference: Option<PathBuf>,

    /// Make the passes in --tools again, even if they are saved
    #[arg(long, requires = "reference")]
    refresh: bool,

    /// Keep pairs of objects that differ here [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    mismatches: Option<PathBuf>,

    /// The share of recompiles that recut should avoid, checking compiles counted as avoided
    #[arg(long, value_name = "PERCENT")]
    target: Option<f64>,

    /// List recut's compiles that gave the same object as before, with its reasons
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Tool {
    Plain,
    Ccache,
    Sccache,
    Recut,
}

impl Display for Tool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Plain => "plain",
            Self::Ccache => "ccache",
            Self::Sccache => "sccache",
            Self::Recut => "recut",
        })
    }
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let history = History::select(&options.selection)?;
    let archive = Archive::open(options.reference.as_deref(), &history, &options.recipe)?;
    let mut passes = Vec::new();
    for tool in [Tool::Plain, Tool::Ccache, Tool::Sccache, Tool::Recut] {
        let asked_for = options.tools.contains(&tool);
        match archive.load(tool)? {
            Some(saved) if !(asked_for && options.refresh) => passes.push((tool, saved)),
            _ if asked_for => {
                let pass = Pass::make(tool, programs, &history, &options.recipe, &archive)?;
                if tool != Tool::Recut {
                    archive.save(tool, &pass)?;
                }
                passes.push((tool, pass));
            }
            _ => {}
        }
    }
    report::print(options, &history, &passes, &archive)
}
