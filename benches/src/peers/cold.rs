//! What a cache costs when it has nothing to offer.

use std::path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Options;
use crate::caches::{Cache, Programs};
use crate::markdown::{Targets, duration, ratio};
use crate::timings::{self, Timings};
use crate::{files, process};

pub fn googletest(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let names = ["recut", "ccache", "sccache"];
    let mut seconds = names.map(|_| Vec::new());
    for round in 0..options.builds.get() {
        for turn in 0..names.len() {
            let index = (round + turn) % names.len();
            let elapsed = match index {
                0 => build_under_recut(options, programs)?,
                1 => build(options, &programs.ccache()?)?,
                _ => build(options, &programs.sccache()?)?,
            };
            eprintln!("Cold build under {}: {}", names[index], duration(elapsed));
            seconds[index].push(elapsed);
        }
    }
    let timings: Vec<_> = names
        .into_iter()
        .zip(seconds)
        .map(|(name, seconds)| Timings::new(name, seconds))
        .collect();
    println!(
        "### Cold build of googletest\n\n{}",
        timings::table(&timings)
    );

    let relative = timings[0].median() / timings[1].median();
    targets.add(
        "Cold build: no slower than under ccache",
        format!("{} its time", ratio(relative)),
        relative <= 1.0,
    );
    Ok(())
}

/// Standing aside would be the cheapest way to win.
fn build_under_recut(options: &Options, programs: &Programs) -> Result<f64> {
    let recut = programs.recut()?.working_ahead();
    let elapsed = build(options, &recut)?;
    let stats = recut.stats()?;
    ensure!(
        stats.compiled > 0 && stats.bypassed == 0,
        "recut cached {} compiles and bypassed {}",
        stats.compiled,
        stats.bypassed
    );
    Ok(elapsed)
}

fn build(options: &Options, cache: &dyn Cache) -> Result<f64> {
    let folder = files::scratch()?;
    let mut cmake = Command::new("cmake");
    cmake
        .arg(path::absolute(&options.googletest)?)
        .args(["-GNinja", "-Dgtest_build_samples=ON"])
        .arg(format!("-DCMAKE_C_COMPILER={}", options.compiler.c))
        .arg(format!("-DCMAKE_CXX_COMPILER={}", options.compiler.cxx))
        .arg(format!(
            "-DCMAKE_CXX_COMPILER_LAUNCHER={}",
            cache.launcher().display()
        ));
    cache.select(&mut cmake);
    process::run(cmake.current_dir(folder.path()))?;

    let mut ninja = Command::new("ninja");
    cache.select(&mut ninja);
    process::time(ninja.current_dir(folder.path()))
}
