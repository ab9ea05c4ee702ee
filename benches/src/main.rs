mod ahead;
mod builds;
mod caches;
mod chart;
mod cuda;
mod edit;
mod faults;
mod files;
mod footprint;
mod function_edits;
mod functions;
mod growth;
mod links;
mod markdown;
mod mutate;
mod operator;
mod outline;
mod peers;
mod process;
mod remote;
mod replay;
mod slices;
mod splice;
mod timings;
mod tokens;
mod toolchain;
mod tree;
mod verdicts;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Measures recut, and tests it against the plain compiler
///
/// Reports go to stdout as Markdown, progress to stderr. A missed target is reported; a wrong
/// result is also a failure.
#[derive(Parser)]
#[command(name = "recut-bench")]
struct Arguments {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,

    #[command(flatten)]
    programs: caches::Programs,
}

#[derive(Subcommand)]
enum Benchmark {
    Peers(peers::Options),
    Ahead(ahead::Options),
    Remote(remote::Options),
    Cuda(cuda::Options),
    Operator(operator::Options),
    Builds(builds::Options),
    Links(links::Options),
    Edit(edit::Options),
    Splice(splice::Options),
    Functions(functions::Options),
    Growth(growth::Options),
    Replay(replay::Options),
    Tree(tree::Options),
    Mutate(mutate::Options),
    Slices(slices::Options),
    Chart(chart::Options),
    Faults(faults::Options),
    #[command(hide = true)]
    Record(replay::recorder::Options),
}

fn main() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(
    Arguments {
        benchmark,
        programs,
    }: Arguments,
) -> Result<ExitCode> {
    match benchmark.unwrap_or_else(|| Benchmark::Peers(peers::Options::default())) {
        Benchmark::Peers(options) => peers::run(&options, &programs)?,
        Benchmark::Ahead(options) => ahead::run(&options, &programs)?,
        Benchmark::Remote(options) => remote::run(&options, &programs)?,
        Benchmark::Cuda(options) => cuda::run(&options, &programs)?,
        Benchmark::Operator(options) => operator::run(&options, &programs)?,
        Benchmark::Builds(options) => builds::run(&options, &programs)?,
        Benchmark::Links(options) => links::run(&options, &programs)?,
        Benchmark::Edit(options) => edit::run(&options, &programs)?,
        Benchmark::Splice(options) => splice::run(&options, &programs)?,
        Benchmark::Growth(options) => growth::run(&options, &programs)?,
        Benchmark::Replay(options) => replay::run(&options, &programs)?,
        Benchmark::Functions(options) => functions::run(&options, &programs)?,
        Benchmark::Tree(options) => tree::run(&options, &programs)?,
        Benchmark::Mutate(options) => mutate::run(&options, &programs)?,
        Benchmark::Slices(options) => slices::run(&options, &programs)?,
        Benchmark::Chart(options) => chart::run(&options)?,
        Benchmark::Faults(options) => return faults::run(&options, &programs),
        Benchmark::Record(options) => return replay::recorder::run(&options),
    }
    Ok(ExitCode::SUCCESS)
}
