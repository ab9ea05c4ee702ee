//! recut beside ccache and sccache, on what all three can do.

mod cold;
mod floor;
mod race;
mod scale;
mod warm;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::caches::Programs;
use crate::markdown::Targets;
use crate::toolchain::Toolchain;

/// Time warm hits, a cold build and a very large project, beside ccache and sccache (the default)
#[derive(Parser)]
pub struct Options {
    /// The cases to run [default: all]
    cases: Vec<Case>,

    #[arg(long, default_value = "gcc", value_parser = Toolchain::parse)]
    compiler: Toolchain,

    /// Timed hits per cache
    #[arg(long, default_value = "200")]
    hits: NonZeroUsize,

    /// Cold builds per cache
    #[arg(long, default_value = "3")]
    builds: NonZeroUsize,

    /// The sources of googletest
    #[arg(long, value_name = "DIR", default_value = "/usr/src/googletest")]
    googletest: PathBuf,

    /// Units in the large project
    #[arg(long, default_value = "10000")]
    units: NonZeroUsize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    /// A warm hit on a small C file
    Small,
    /// A warm hit on a unit that includes ATen/ATen.h, with a depfile
    Aten,
    /// A cold build of googletest
    Cold,
    /// Memory and hit time with 10,000 units that share 5,000 headers
    Scale,
}

impl Default for Options {
    fn default() -> Self {
        Self::parse_from(["peers"])
    }
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let cases = match options.cases.as_slice() {
        [] => Case::value_variants(),
        chosen => chosen,
    };
    println!(
        "## Beside ccache and sccache, with {}\n",
        options.compiler.c
    );
    let mut targets = Targets::new();
    for case in cases {
        let run_case = match case {
            Case::Small => warm::small_c_file,
            Case::Aten => warm::aten_unit,
            Case::Cold => cold::googletest,
            Case::Scale => scale::large_project,
        };
        run_case(options, programs, &mut targets)?;
    }
    println!("{targets}");
    Ok(())
}
