//! A sample of a real project's commands, under the plain compiler, ccache and recut.

mod edit;
mod report;
mod runner;
mod sample;
mod unit;

use std::path::PathBuf;

use anyhow::{Result, ensure};

pub use self::sample::shuffled_units;
pub use self::unit::Unit;
use crate::caches::Programs;
use edit::Edit;
use report::Report;
use runner::Runner;
use sample::Sample;

const COLD: &str = "cold";
const WARM: &str = "warm";

/// Build a sample of a configured tree: cold, warm, and after each of a list of edits
///
/// The edits are made in the tree itself, and undone. Objects go to a temporary folder.
#[derive(clap::Args)]
pub struct Options {
    /// The checkout. Patches are applied here, and commands that regenerate files run here.
    tree: PathBuf,

    /// [default: build/compile_commands.json in the tree]
    #[arg(long, value_name = "FILE")]
    compile_commands: Option<PathBuf>,

    /// Chooses the sample
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// How many units to draw. Those that an edit names come on top.
    #[arg(long, value_name = "COUNT", default_value_t = 30)]
    sample: usize,

    /// A JSON list of edits
    ///
    /// Each has a "name" and a "patch", whose path starts at this file's folder. It may have
    /// "regenerate", a shell command that runs after the patch is applied and after it is undone,
    /// and "units", the ends of the paths of sources that its stage must compile.
    #[arg(long, value_name = "FILE")]
    edits: Option<PathBuf>,

    /// Time the edits on only the first so many units of the sample [default: all]
    #[arg(long, value_name = "COUNT")]
    edit_sample: Option<usize>,

    /// `cold`, `warm` or the names of edits [default: all]
    ///
    /// The units that the chosen stages need are always built cold first.
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    stages: Vec<String>,

    /// How many units to work on at once
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
}

impl Options {
    fn has_stage(&self, name: &str) -> bool {
        self.stages.is_empty() || self.stages.iter().any(|stage| stage == name)
    }

    fn chosen_edits(&self) -> Result<Vec<Edit>> {
        let mut edits = match &self.edits {
            Some(list) => Edit::read_list(list, &self.tree)?,
            None => Vec::new(),
        };
        for stage in &self.stages {
            ensure!(
                stage == COLD || stage == WARM || edits.iter().any(|edit| edit.name == *stage),
                "`{stage}` is not `{COLD}`, `{WARM}` or the name of an edit"
            );
        }
        edits.retain(|edit| self.has_stage(&edit.name));
        Ok(edits)
    }
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let edits = options.chosen_edits()?;
    let edit_sample = options.edit_sample.unwrap_or(usize::MAX);
    let size = match options.has_stage(COLD) || options.has_stage(WARM) {
        true => options.sample,
        false => options.sample.min(edit_sample),
    };
    let database = options.compile_commands.clone();
    let database = database.unwrap_or_else(|| options.tree.join("build/compile_commands.json"));
    let runner = Runner::new(programs, options.jobs.into())?;
    let mut report = Report::new(options.tree.canonicalize()?);

    let (sample, cold) = Sample::build_cold(&runner, &database, options.seed, size, &edits)?;
    report.cold(&cold);
    if options.has_stage(WARM) {
        report.warm(&runner.run_caches(&cold.results)?);
    }
    for edit in &edits {
        let candidates = sample.for_edit(edit, edit_sample);
        let inputs = candidates.iter().map(|unit| unit.input_times());
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let applied = edit.apply(&options.tree)?;
        let stale = candidates.iter().zip(&inputs);
        let stale = stale.filter(|(_, inputs)| inputs.have_changed());
        let stale: Vec<_> = stale.map(|(unit, _)| (*unit).clone()).collect();
        report.edit(&edit.name, candidates.len(), &runner.run_all(&stale)?)?;
        applied.undo()?;

        // Each edit starts from a build of the unedited tree, not from the edit before it.
        let mut originals = cold.results.clone();
        originals.retain(|result| stale.contains(&result.unit));
        report.check(
            &format!("{} undone", edit.name),
            &runner.run_caches(&originals)?,
        );
    }
    report.finish(runner.footprints()?)
}
