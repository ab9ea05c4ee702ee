//! Tests the slicer against the compiler, on public libraries and on any project.

mod campaign;
mod edits;
mod libraries;
mod mirror;
mod report;
mod reproducer;
mod same_code;
mod units;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::caches::{Programs, Recut};
use crate::markdown::duration;
use crate::process;
use crate::toolchain::Toolchain;
use libraries::Library;
use report::{Record, Report};
use units::Units;

/// Check that slices compile to their units' code, and edit what the slicer calls unused
///
/// Each unit's slice is compiled and compared with the whole unit. Then unused declarations are
/// removed, altered and added, and recut's object, depfile, messages and exit status are compared
/// with the plain compiler's. Edits are made in copies, also of system headers.
#[derive(clap::Args)]
pub struct Options {
    /// Draw the units from this compile_commands.json, and not from the libraries
    #[arg(long, value_name = "FILE")]
    compile_commands: Option<PathBuf>,

    /// May be repeated [default: all]
    #[arg(
        long = "library",
        value_name = "NAME",
        value_parser = Library::named,
        conflicts_with = "compile_commands"
    )]
    libraries: Vec<&'static Library>,

    /// May be repeated [default: the four that `scripts/setup test` installs, or those of
    /// --compile-commands]
    #[arg(long = "compiler", value_name = "COMPILER", value_parser = Toolchain::parse)]
    compilers: Vec<Toolchain>,

    /// One set of flags to add; may be repeated [default: "-O0 -g" and -O2, or none with
    /// --compile-commands]
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,

    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Each takes the next compiler and flags in turn
    #[arg(long, default_value = "304")]
    units: NonZeroUsize,

    /// Check only the unit with this number, as a run with the same options drew it
    #[arg(long, value_name = "NUMBER")]
    only: Option<usize>,

    /// Edits to make at once in each unit
    #[arg(long, default_value = "30")]
    edits: NonZeroUsize,

    /// The share of batches with one edit that is likely to matter, such as a new overload
    #[arg(long, value_name = "PERCENT", default_value_t = 30)]
    risky_share: u64,

    /// Fail unless this share of the edits is answered by a slice hit
    #[arg(long, value_name = "PERCENT", default_value_t = 0)]
    min_slice_share: u64,

    /// Units to check at once
    #[arg(long, default_value = "2")]
    jobs: NonZeroUsize,

    /// Save a reproducer for each wrong result here [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    reproducers: Option<PathBuf>,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let (units, recut) = (Units::new(options)?, programs.recut()?);
    let numbers: Vec<usize> = match options.only {
        Some(number) => vec![number],
        None => (0..options.units.get()).collect(),
    };
    let next = AtomicUsize::new(0);
    let job = || -> Result<Vec<Record>> {
        let mut records = Vec::new();
        while let Some(&number) = numbers.get(next.fetch_add(1, Ordering::Relaxed)) {
            let checked = check_or_replace(number, &units, &recut, options);
            records.extend(checked.inspect_err(|_| next.store(numbers.len(), Ordering::Relaxed))?);
        }
        Ok(records)
    };
    let results: Vec<_> = thread::scope(|scope| {
        let jobs: Vec<_> = (0..options.jobs.get()).map(|_| scope.spawn(job)).collect();
        let results = jobs.into_iter().map(|job| job.join());
        results.map(|it| it.expect("a job panicked")).collect()
    });
    let mut records = Vec::new();
    for result in results {
        records.extend(result?);
    }

    let report = Report::new(records);
    let total = report.total();
    println!("## Slices with seed {}\n\n{report}", options.seed);
    println!(
        "{} units, {} edits, {} wrong. {} edits were answered by a slice hit. CPU time: {}.",
        total.units,
        total.edits,
        total.wrong,
        total.edits_in_hits,
        duration(
            process::children_cpu()
                + process::precise_cpu_of(std::process::id().into())?
                + recut.daemon_cpu()?
        )
    );
    ensure!(total.wrong == 0, "{} results were wrong", total.wrong);
    ensure!(
        100 * total.edits_in_hits >= options.min_slice_share * total.edits,
        "under {}% of the edits were answered by a slice hit",
        options.min_slice_share
    );
    Ok(())
}

/// The last record is of a unit that the plain compiler accepts.
fn check_or_replace(
    number: usize,
    units: &Units,
    recut: &Recut,
    options: &Options,
) -> Result<Vec<Record>> {
    const MOST_DRAWS: usize = 8;
    let mut records = Vec::new();
    for draw in 0..MOST_DRAWS {
        let unit = units.draw(number, draw)?;
        let record = campaign::check(&unit, recut, options).with_context(|| unit.label.clone())?;
        eprintln!("{record}");
        let is_accepted = record.rejection.is_none();
        records.push(record);
        if is_accepted {
            return Ok(records);
        }
    }
    anyhow::bail!(
        "the plain compiler rejected {MOST_DRAWS} units in a row: see `scripts/setup test`"
    )
}
