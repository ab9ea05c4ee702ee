//! The README's chart and table, made from the page that is the home of every figure.

mod headlines;
mod page;
mod svg;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::files;
use page::Page;

const SOURCE: &str = "docs/benchmarks.md";
const CHART: &str = "docs/images/figures.svg";
const README: &str = "README.md";
const START: &str = "<!-- `scripts/bench chart` writes this part from docs/benchmarks.md. -->\n";
const END: &str = "<!-- End of that part. -->";

/// Write the README's chart and figures from the tables of docs/benchmarks.md
#[derive(clap::Args)]
pub struct Options {
    /// The checkout
    #[arg(default_value = ".")]
    root: PathBuf,

    /// Write nothing, and fail if either is out of date
    #[arg(long)]
    check: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let page = Page::parse(&files::read_text(&options.root.join(SOURCE))?);
    let comparisons = headlines::comparisons(&page).context(SOURCE)?;
    let table = headlines::table(&page, &comparisons).context(SOURCE)?;

    let readme = files::read_text(&options.root.join(README))?;
    let lacks = |mark: &str| format!("{README} lacks the line {}", mark.trim_end());
    let (before, rest) = readme.split_once(START).with_context(|| lacks(START))?;
    let (_, after) = rest.split_once(END).with_context(|| lacks(END))?;
    let image = format!("![Bar charts of the table below]({CHART})");
    let readme = format!("{before}{START}\n{image}\n\n{table}\n{END}{after}");

    for (name, text) in [(README, readme), (CHART, svg::draw(&comparisons))] {
        let path = options.root.join(name);
        if options.check {
            ensure!(
                files::read_text(&path)? == text,
                "{name} disagrees with {SOURCE}: run `scripts/bench chart`"
            );
        } else {
            files::write(&path, text)?;
        }
    }
    Ok(())
}
