//! Differential testing of compiles by function: seeded edits to a real project's sources and
//! headers, each compared with the plain compiler.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;
use recut_object::Verdict;

use crate::caches::{Cache, Programs, Recut, Rung};
use crate::function_edits::{self, Statements};
use crate::markdown::{Table, share};
use crate::tree::{Unit, shuffled_units};
use crate::{files, process};

/// Edit functions in the sources and headers of an unoptimised build, and compare with the plain compiler
///
/// The tree is edited in place, and restored at the end. Edits add up, and do not change what the
/// program does. Each object, message and exit status must be the plain compiler's.
#[derive(clap::Args)]
pub struct Options {
    /// The top folder of a configured project. Only files in it are edited.
    tree: PathBuf,

    /// The compilation database, relative to the tree
    #[arg(long, default_value = "build/compile_commands.json")]
    database: PathBuf,

    /// How many units to draw
    #[arg(long, default_value_t = 10)]
    units: usize,

    /// Edits for each unit
    #[arg(long, default_value_t = 10)]
    edits: usize,

    /// The percentage of edits that go to a header
    #[arg(long, default_value_t = 30)]
    in_headers: u8,

    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// The `functions_above` setting [default: recut's own]
    #[arg(long, value_name = "TIME")]
    functions_above: Option<String>,

    /// Run through `sh` with all edits in place, and must succeed. {launcher} is recut.
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
}

/// The files as they were, which are written back when this is dropped.
#[derive(Default)]
struct Originals(BTreeMap<PathBuf, String>);

impl Drop for Originals {
    fn drop(&mut self) {
        for (path, text) in &self.0 {
            if let Err(error) = files::write(path, text) {
                eprintln!("{error:#}");
            }
        }
    }
}

/// The edits that changed code which their unit uses.
#[derive(Default)]
struct Tally {
    edits: u64,
    plain_time: f64,
    recut_time: f64,
}

struct Campaign<'a> {
    options: &'a Options,
    tree: PathBuf,
    recut: Recut,
    random: Rng,
    originals: Originals,
    made: usize,
    spliced: Tally,
    /// By the reason, and by whether functions were compiled first.
    refusals: BTreeMap<(String, bool), Tally>,
    size_ratios: Vec<f64>,
    faults: Vec<String>,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let (outputs, tree) = (files::scratch()?, options.tree.canonicalize()?);
    let units = shuffled_units(&tree.join(&options.database), options.seed, outputs.path())?;
    let mut campaign = Campaign {
        options,
        tree,
        recut: programs.recut()?,
        random: Rng::with_seed(options.seed),
        originals: Originals::default(),
        made: 0,
        spliced: Tally::default(),
        refusals: BTreeMap::new(),
        size_ratios: Vec::new(),
        faults: Vec::new(),
    };
    let threshold =
        (options.functions_above.as_ref()).map(|time| format!("functions_above = {time:?}"));
    (campaign.recut).configure(&format!(
        "prepare = false\n{}",
        threshold.unwrap_or_default()
    ))?;
    for unit in units.iter().take(options.units) {
        campaign.edit_unit(unit)?;
    }
    campaign.report();
    ensure!(campaign.faults.is_empty(), "{}", campaign.faults.join("\n"));
    ensure!(
        campaign.spliced.edits > 0,
        "no edit was compiled by function"
    );
    options
        .test
        .as_ref()
        .map_or(Ok(()), |test| campaign.test(test))
}

impl Campaign<'_> {
    fn edit_unit(&mut self, unit: &Unit) -> Result<()> {
        if !unit.compile(Some(&self.recut))?.succeeded {
            eprintln!("{} does not compile", unit.source.display());
            return Ok(());
        }
        let symbols = recut_object::symbols(&files::read(&unit.object())?)?;
        let defined = symbols.iter().filter(|it| it.defined);
        let defined: String = defined
            .map(|it| String::from_utf8_lossy(&it.name) + "\n")
            .collect();
        let mut headers = unit.input_times()?.into_paths();
        headers.retain(|path| path.starts_with(&self.tree) && *path != unit.source);
        for _ in 0..self.options.edits {
            self.random.shuffle(&mut headers);
            let is_in_header = self.random.u8(..100) < self.options.in_headers;
            let candidates = headers.iter().filter(|_| is_in_header);
            for path in candidates.chain([&unit.source]) {
                if self.edit_file(unit, path, &defined)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Returns whether the file has a function that the object may hold.
    fn edit_file(&mut self, unit: &Unit, path: &Path, defined: &str) -> Result<bool> {
        let text = files::read_text(path)?;
        let statements = Statements::Ordinary {
            is_cxx: files::is_cxx(&unit.source),
        };
        let is_wanted = |owner: Option<&str>, name: &str| {
            let mangled = |name: &str| format!("{}{name}", name.len());
            path == unit.source
                || defined.contains(&(owner.map(mangled).unwrap_or_default() + &mangled(name)))
        };
        let Some(edited) = function_edits::edit(
            &text,
            self.made + 1,
            statements,
            is_wanted,
            &mut self.random,
        ) else {
            return Ok(false);
        };
        self.made += 1;
        self.originals.0.entry(path.into()).or_insert(text.clone());
        files::write(path, edited)?;
        let plain = unit.compile(None)?;
        let expected = files::take(&unit.object())?;
        let cached = unit.compile(Some(&self.recut))?;
        let decision = self.recut.why(&unit.source)?;
        let name = format!(
            "edit {} of {} for {}",
            self.made,
            path.display(),
            unit.source.display()
        );
        eprintln!(
            "{name}: {:.2} s, {:.2} s, {decision} because {}",
            plain.wall, cached.wall, decision.reason
        );
        if (plain.succeeded, &plain.messages) != (cached.succeeded, &cached.messages) {
            self.faults
                .push(format!("{name}: the messages or the status differ"));
        }
        let Some((expected, actual)) = expected.zip(files::take(&unit.object())?) else {
            return files::write(path, text).map(|()| true);
        };
        if let Verdict::Different(how) = recut_object::compare(&expected, &actual) {
            eprintln!("{name}: DIFFERENT: {how}");
            self.faults.push(format!("{name}: {how}"));
        }
        let tally = match decision.rung {
            Rung::Spliced => {
                self.size_ratios
                    .push(actual.len() as f64 / expected.len() as f64);
                &mut self.spliced
            }
            Rung::Compiled if !decision.checking => {
                let kind = (
                    function_edits::kind_of(&decision.reason),
                    decision.trials > 0,
                );
                self.refusals.entry(kind).or_default()
            }
            _ => return Ok(true),
        };
        tally.edits += 1;
        tally.plain_time += plain.wall;
        tally.recut_time += cached.wall;
        // A warning that the edit brought in would keep all later edits from being counted fairly.
        if decision.reason.contains("warning: ") {
            files::write(path, text)?;
        }
        Ok(true)
    }

    fn report(&mut self) {
        let mut table = Table::new(&["Edits", "Speed-up", "After compiling functions", "Answer"]);
        let mut rows: Vec<_> = self
            .refusals
            .iter()
            .map(|((why, is_late), tally)| (tally, *is_late, format!("whole, because {why}")))
            .collect();
        rows.push((&self.spliced, true, "by function".into()));
        rows.sort_by_key(|row| std::cmp::Reverse(row.0.edits));
        for (tally, is_late, answer) in &rows {
            let ratio = format!("{:.2}x", tally.plain_time / tally.recut_time);
            table.row(&[
                &tally.edits,
                &ratio,
                &if *is_late { "yes" } else { "no" },
                answer,
            ]);
        }
        let used = rows.iter().map(|row| row.0.edits).sum();
        self.size_ratios.sort_by(f64::total_cmp);
        let size = |at: usize| self.size_ratios.get(at).copied().unwrap_or(1.0);
        let count = self.size_ratios.len();
        println!(
            "## Function edits with seed {}\n\n{} edits, {} wrong. {used} changed used code, and {} of those were compiled \
             by function. Such objects are {:.2} times the plain size at the median, and {:.2} times at most.\n\n{table}",
            self.options.seed,
            self.made,
            self.faults.len(),
            share(self.spliced.edits, used),
            size(count / 2),
            size(count.saturating_sub(1)),
        );
    }

    fn test(&self, script: &str) -> Result<()> {
        let launcher = self.recut.launcher().to_string_lossy();
        let mut command = Command::new("sh");
        self.recut.select(&mut command);
        let script = script.replace("{launcher}", &shlex::try_quote(&launcher)?);
        process::run(command.arg("-c").arg(script).current_dir(&self.tree))?;
        println!("The tests pass.");
        Ok(())
    }
}
