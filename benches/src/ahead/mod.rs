//! What work ahead of the build costs, and how soon it starts.

mod checkout;
mod idle;
mod pull;
mod save;

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::caches::Programs;
use crate::markdown::Targets;
use crate::toolchain::Toolchain;

/// Time a build right after a pull, the start of a compile after a save, and an idle daemon
#[derive(Parser)]
pub struct Options {
    /// The cases to run [default: all]
    cases: Vec<Case>,

    #[arg(long, default_value = "gcc", value_parser = Toolchain::parse)]
    compiler: Toolchain,

    /// Timed pulls, and timed saves
    #[arg(long, default_value = "21")]
    rounds: NonZeroUsize,

    /// Units in the project that is pulled
    #[arg(long, default_value = "12")]
    units: NonZeroUsize,

    /// Milliseconds between the pull and the build
    #[arg(long, default_value = "0")]
    delay: u64,

    /// Headers that the idle daemon watches
    #[arg(long, default_value = "100000")]
    files: NonZeroUsize,

    /// How long the idle daemon is observed
    #[arg(long, default_value = "30")]
    seconds: NonZeroUsize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    /// A pull and a build, with and without work ahead
    Pull,
    /// From a save to the start of its compile
    Save,
    /// The processor time of a daemon that watches a large tree
    Idle,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let cases = match options.cases.as_slice() {
        [] => Case::value_variants(),
        chosen => chosen,
    };
    println!("## Work ahead, with {}\n", options.compiler.c);
    let mut targets = Targets::new();
    for case in cases {
        let run_case = match case {
            Case::Pull => pull::run,
            Case::Save => save::run,
            Case::Idle => idle::run,
        };
        run_case(options, programs, &mut targets)?;
    }
    println!("{targets}");
    Ok(())
}
