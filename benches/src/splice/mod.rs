//! Differential testing of splice mode: seeded function edits, each built, linked and run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;

use crate::caches::{Cache, Programs, Recut, Rung};
use crate::files::{self, Folder};
use crate::function_edits::{self, Statements, kind_of};
use crate::markdown::{Table, share};
use crate::process;

/// Edits that may be tried for each one that has to build.
const ATTEMPTS: usize = 4;

/// Edit a project's functions at random in splice mode, and compare each program with the plain one
///
/// The commands run through `sh` at the top of a private copy. In them, {launcher} is the program
/// to put before the compiler, and $SOURCE is the file that was edited. The build must be
/// incremental. Edited functions announce themselves by an x86-64 system call.
#[derive(clap::Args)]
pub struct Options {
    /// The top folder of a project
    project: PathBuf,

    /// The units to edit, relative to the project
    #[arg(required = true)]
    sources: Vec<PathBuf>,

    /// Run once, before the first build
    #[arg(long, value_name = "COMMAND")]
    configure: Option<String>,

    /// Run for each edit, with and without recut
    #[arg(long, value_name = "COMMAND")]
    build: String,

    /// Run after each build. Its exit status and stdout must be the same both ways.
    #[arg(long, value_name = "COMMAND")]
    run: String,

    /// Must succeed at the end, when each unit has the object of its last edit
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,

    /// Compared edits for each unit
    #[arg(long, default_value_t = 5)]
    edits: usize,

    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// The `prepare_above` setting [default: recut's own]
    #[arg(long, value_name = "TIME")]
    prepare_above: Option<String>,

    /// Work here, and leave the edited project behind
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

struct Campaign<'a> {
    options: &'a Options,
    folder: &'a Path,
    recut: Recut,
    random: Rng,
    made: usize,
    spliced: u64,
    /// Edits after which some edited function was seen to run.
    observed: u64,
    refusals: BTreeMap<String, u64>,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let folder = Folder::kept_or_scratch(options.keep.as_deref())?;
    let mut campaign = Campaign {
        options,
        folder: &folder.path,
        recut: programs.recut()?,
        random: Rng::with_seed(options.seed),
        made: 0,
        spliced: 0,
        observed: 0,
        refusals: BTreeMap::new(),
    };
    let threshold = options
        .prepare_above
        .as_ref()
        .map(|time| format!("prepare_above = {time:?}"));
    campaign.recut.configure(&format!(
        "mode = 'splice'\n{}",
        threshold.unwrap_or_default()
    ))?;
    files::make_empty(&campaign.tree())?;
    files::copy_tree(&options.project, &campaign.tree())?;
    for command in options.configure.iter().chain([&options.build]) {
        process::run(&mut campaign.shell(command, "".as_ref())?)?;
    }
    let mut spliced_units = 0;
    for source in &options.sources {
        spliced_units += u64::from(campaign.edit_unit(source)?);
    }

    let mut reasons: Vec<_> = campaign.refusals.iter().collect();
    reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let mut table = Table::new(&["Edits", "Not spliced because"]);
    reasons
        .iter()
        .for_each(|(reason, count)| table.row(&[count, reason]));
    let (spliced, all) = (
        campaign.spliced,
        campaign.spliced + campaign.refusals.values().sum::<u64>(),
    );
    println!(
        "## Function edits with seed {}\n\n{all} edits, {spliced} spliced ({}), none behaved differently. \
         An edited function was seen to run after {}.\n\n{table}",
        options.seed,
        share(spliced, all),
        campaign.observed
    );
    if let Some(test) = &options.test {
        process::run(&mut campaign.shell(test, "".as_ref())?)?;
        println!(
            "The tests pass with {spliced_units} of {} units spliced.",
            options.sources.len()
        );
    }
    Ok(())
}

impl Campaign<'_> {
    fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    fn shell(&self, script: &str, source: &Path) -> Result<Command> {
        let launcher = self.recut.launcher().to_string_lossy();
        let script = script.replace("{launcher}", &shlex::try_quote(&launcher)?);
        let mut command = Command::new("sh");
        self.recut.select(&mut command);
        let script = format!(
            "exec {}>>\"$0\"; {script}",
            function_edits::TRACE_DESCRIPTOR
        );
        command.arg("-c").arg(script).arg(self.folder.join("trace"));
        command.env("SOURCE", source).current_dir(self.tree());
        Ok(command)
    }

    /// Writes the text, and says whether it builds.
    fn build(&self, source: &Path, text: &str, is_plain: bool) -> Result<Output> {
        files::write(&self.tree().join(source), text)?;
        let mut build = self.shell(&self.options.build, source)?;
        process::capture(build.env("RECUT_DISABLE", is_plain.to_string()))
    }

    /// The exit status, stdout, and the edits that ran.
    fn observe(&self, source: &Path) -> Result<(Option<i32>, String, Vec<String>)> {
        let output = process::capture(&mut self.shell(&self.options.run, source)?)?;
        let trace = files::take(&self.folder.join("trace"))?.unwrap_or_default();
        let mut ran: Vec<_> = String::from_utf8_lossy(&trace)
            .lines()
            .map(String::from)
            .collect();
        ran.sort();
        Ok((
            output.status.code(),
            String::from_utf8_lossy(&output.stdout).into(),
            ran,
        ))
    }

    /// Returns whether the unit's last object is a spliced one. The first edit is only the
    /// daemon's cue.
    fn edit_unit(&mut self, source: &Path) -> Result<bool> {
        let mut text = files::read_text(&self.tree().join(source))?;
        let (mut done, mut is_spliced) = (0, false);
        for _ in 0..ATTEMPTS * (self.options.edits + 1) {
            self.made += 1;
            let edited = function_edits::edit(
                &text,
                self.made,
                Statements::Announcing,
                |_, _| true,
                &mut self.random,
            );
            let Some(edited) = edited.filter(|_| done <= self.options.edits) else {
                break;
            };
            let expected = match done {
                0 => None,
                _ => Some((
                    self.build(source, &edited, true)?.status,
                    self.observe(source)?,
                )),
            };
            let built = self.build(source, &edited, false)?;
            let name = format!("edit {} of {}", self.made, source.display());
            if expected
                .as_ref()
                .is_some_and(|(plain, _)| plain.success() != built.status.success())
            {
                let said =
                    String::from_utf8_lossy(&[built.stdout, built.stderr].concat()).into_owned();
                bail!("{name} builds only one way:\n{said}");
            }
            if !built.status.success() {
                ensure!(
                    self.build(source, &text, false)?.status.success(),
                    "undoing {name} fails"
                );
                continue;
            }
            let decision = self.recut.why(&self.tree().join(source))?;
            eprintln!("{name}: {decision} because {}", decision.reason);
            self.recut.wait()?;
            text = edited;
            // The edit is in a region that is not compiled, or it undid the last one.
            if decision.reused() {
                continue;
            }
            done += 1;
            if let Some((_, expected)) = expected {
                let actual = self.observe(source)?;
                ensure!(
                    actual == expected,
                    "{name} behaves differently:\n{expected:?}\n{actual:?}"
                );
                self.observed += u64::from(!actual.2.is_empty());
                is_spliced = decision.rung == Rung::Spliced;
                match is_spliced {
                    true => self.spliced += 1,
                    false => *self.refusals.entry(kind_of(&decision.reason)).or_default() += 1,
                }
            }
        }
        Ok(is_spliced)
    }
}
