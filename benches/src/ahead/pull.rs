//! A build that starts before work ahead can have helped it.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::Options;
use super::checkout::{Checkout, Upstream, git};
use crate::caches::Programs;
use crate::markdown::{Targets, duration};
use crate::timings::{self, Timings};

const MOST_RELATIVE_TIME: f64 = 1.03;

pub fn run(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let (units, compiler) = (options.units.get(), &options.compiler.cxx);
    let upstream = Upstream::new(units)?;
    let checkouts = [
        Checkout::new(&upstream, programs.recut()?, compiler)?,
        Checkout::new(&upstream, programs.recut()?.working_ahead(), compiler)?,
    ];
    checkouts
        .iter()
        .try_for_each(Checkout::configure_and_build)?;

    let mut seconds = [Vec::new(), Vec::new()];
    for round in 0..options.rounds.get() {
        upstream.commit_seed(round + 2)?;
        for side in [round % 2, 1 - round % 2] {
            let checkout = &checkouts[side];
            git(&checkout.path("."), &["pull", "-q"])?;
            thread::sleep(Duration::from_millis(options.delay));
            seconds[side].push(checkout.build()?);
            checkout.recut.wait()?;
        }
        let [without, with] = seconds.each_ref().map(|all| duration(all[round]));
        eprintln!("A build after a pull: {without} without work ahead, {with} with");
    }
    for checkout in &checkouts {
        (0..units).try_for_each(|unit| checkout.check_object(unit))?;
    }

    let [without, with] = seconds;
    let ratios = with.iter().zip(&without).map(|(on, off)| on / off);
    let relative = Timings::new("", ratios.collect()).median();
    let timings = [
        Timings::new("RECUT_AHEAD=0", without),
        Timings::new("RECUT_AHEAD=1", with),
    ];
    println!(
        "### A build of {units} units, {} ms after a pull\n\n{}\nCompiled ahead: {} units in all.\n",
        options.delay,
        timings::table(&timings),
        checkouts[1].recut.stats()?.ahead,
    );
    targets.add(
        "A build after a pull: at most 3% slower than with RECUT_AHEAD=0",
        format!(
            "{:+.1}%, as the median of the pairs",
            100.0 * (relative - 1.0)
        ),
        relative <= MOST_RELATIVE_TIME,
    );
    Ok(())
}
