//! Differential testing: random edits to headers, compiled through recut and without it.

mod campaign;
mod kind;
mod mutator;
pub mod outcome;
pub mod project;
mod reproducer;
mod sites;
mod snippets;
mod tally;
mod vocabulary;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::caches::Programs;
use crate::markdown::{duration, share};
use crate::toolchain::{self, Toolchain};
use crate::{files, process};
use campaign::Campaign;
use project::{Configuration, Unit};
use tally::Report;

const FLAG_VARIANTS: [&str; 4] = ["-O0", "-O2", "-O0 -g", "-O2 -g"];
const FIXTURES: [(&str, &str); 2] = [("mutate/c", "-std=c11"), ("mutate/cxx", "-std=c++17")];
const FIXTURE_FLAGS: &str = "-Iinclude -Wall -Wextra -Wshadow";

/// Edit a project's headers at random, and compare every compile with the plain compiler's
///
/// The object, depfile, stdout, stderr and exit status must all agree. Edits pile up for a while
/// and are then undone. They are made in a copy of the project.
#[derive(clap::Args)]
pub struct Options {
    /// The top folder of a project [default: a C and a C++ fixture]
    project: Option<PathBuf>,

    /// Take the units and their commands from this compile_commands.json
    #[arg(long, value_name = "FILE", requires = "project")]
    compile_commands: Option<PathBuf>,

    /// A unit, relative to the project; may be repeated [default: every source in it]
    #[arg(
        long = "source",
        value_name = "FILE",
        requires = "project",
        conflicts_with = "compile_commands"
    )]
    sources: Vec<PathBuf>,

    /// May be repeated [default: GCC and Clang, or those of --compile-commands]
    #[arg(long = "compiler", value_name = "COMPILER", value_parser = Toolchain::parse)]
    compilers: Vec<Toolchain>,

    /// One set of flags to add; may be repeated [default: -O0 and -O2, with and without -g, or
    /// none with --compile-commands]
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,

    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Mutations in all, shared out among the projects, compilers and flags
    #[arg(long, default_value = "5000")]
    count: NonZeroUsize,

    /// Units to compile after each mutation, drawn at random
    #[arg(long, default_value = "3")]
    units: NonZeroUsize,

    /// Make only these kinds of edit
    #[arg(long, value_delimiter = ',')]
    kinds: Vec<kind::Subject>,

    /// Fail unless this share of the requests is answered from a slice
    #[arg(long, value_name = "PERCENT", default_value_t = 0)]
    min_slice_share: u64,

    /// Save a reproducer for each mismatch here [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    reproducers: Option<PathBuf>,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let configurations = configurations(options)?;
    let mut report = Report::new(options.reproducers.clone());
    let mut random = Rng::with_seed(options.seed);
    let mut left = options.count.get();
    for (done, configuration) in configurations.iter().enumerate() {
        if left == 0 || report.has_seen_enough() {
            break;
        }
        let mutations = left.div_ceil(configurations.len() - done);
        left -= mutations;
        eprintln!("{}: {mutations} mutations", configuration.label);
        Campaign::prepare(options, configuration, programs.recut()?, random.fork())?
            .run(mutations, &mut report)?;
    }

    let (total, mismatches) = (&report.total, report.mismatches.len());
    let (slices, requests) = (total.sum.answers.slice, total.sum.answers.requests());
    println!("## Mutations with seed {}\n\n{report}", options.seed);
    println!(
        "{} mutations, {requests} requests, {mismatches} mismatches. {slices} requests ({}), after \
         {} of the mutations, were answered from a slice. CPU time: {}.",
        total.mutations(),
        share(slices, requests),
        total.sliced,
        duration(process::children_cpu() + report.daemon_cpu)
    );
    ensure!(
        mismatches == 0,
        "recut and the plain compiler disagreed {mismatches} times"
    );
    ensure!(
        100 * slices >= options.min_slice_share * requests,
        "under {}% of the requests were answered from a slice",
        options.min_slice_share
    );
    Ok(())
}

fn configurations(options: &Options) -> Result<Vec<Configuration>> {
    let projects = match &options.project {
        Some(folder) => vec![(folder.clone(), String::new())],
        None => FIXTURES
            .map(|(name, standard)| (files::fixture(name), format!("{standard} {FIXTURE_FLAGS}")))
            .into(),
    };
    let variants: Vec<&str> = match (options.flags.as_slice(), &options.compile_commands) {
        ([], Some(_)) => vec![""],
        ([], None) => FLAG_VARIANTS.into(),
        (chosen, _) => chosen.iter().map(String::as_str).collect(),
    };
    let mut configurations = Vec::new();
    for (folder, common_flags) in projects {
        let original = folder
            .canonicalize()
            .with_context(|| format!("cannot open {}", folder.display()))?;
        let name = original.file_name().unwrap_or_default().display();
        for units in units_per_compiler(options, &original)? {
            ensure!(
                !units.is_empty(),
                "{} has no C or C++ units",
                folder.display()
            );
            for variant in &variants {
                let flags = toolchain::split_flags(&format!("{common_flags} {variant}"))?;
                let mut units = units.clone();
                units
                    .iter_mut()
                    .for_each(|unit| unit.command.extend_from_slice(&flags));
                let label = format!("{name}: {} {variant}", units[0].command[0])
                    .trim_end()
                    .into();
                configurations.push(Configuration {
                    label,
                    original: original.clone(),
                    units,
                });
            }
        }
    }
    Ok(configurations)
}

fn units_per_compiler(options: &Options, project: &Path) -> Result<Vec<Vec<Unit>>> {
    if let Some(database) = &options.compile_commands {
        let units = Unit::from_database(database)?;
        if options.compilers.is_empty() {
            return Ok(vec![units]);
        }
        let with = |toolchain| {
            let mut units = units.clone();
            units
                .iter_mut()
                .for_each(|unit| unit.use_toolchain(toolchain));
            units
        };
        return Ok(options.compilers.iter().map(with).collect());
    }
    let sources = match options.sources.as_slice() {
        [] => files::sources_in(project)?,
        chosen => chosen.to_vec(),
    };
    let with = |toolchain| {
        sources
            .iter()
            .map(|source| Unit::from_source(project, source, toolchain))
            .collect()
    };
    Ok(Toolchain::chosen_or_gcc_and_clang(&options.compilers)?
        .iter()
        .map(with)
        .collect())
}
