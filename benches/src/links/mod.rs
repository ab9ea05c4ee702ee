//! From objects to programs that run.

mod googletest;
mod single;

use anyhow::Result;

use crate::caches::Programs;
use crate::markdown::Targets;

/// Switch branches and edit googletest with its tests, and time single links
#[derive(clap::Args)]
pub struct Options {
    /// googletest's build types. With an empty list, only single links are timed.
    #[arg(long, value_delimiter = ',', default_value = "Debug,Release")]
    build_types: Vec<String>,
    /// The size of the large library, in MB
    #[arg(long, default_value_t = 1000)]
    library: u64,
    /// How often each single link is timed
    #[arg(long, default_value_t = 21)]
    runs: usize,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let mut targets = Targets::new();
    println!("## Links\n");
    single::measure(options, programs, &mut targets)?;
    for build_type in options.build_types.iter().filter(|it| !it.is_empty()) {
        googletest::measure(build_type, programs, &mut targets)?;
    }
    println!("{targets}");
    Ok(())
}
