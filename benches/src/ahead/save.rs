//! How long after a save the daemon's compiler starts.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Options;
use super::checkout::{Checkout, Upstream, unit};
use crate::caches::Programs;
use crate::markdown::{Table, Targets, duration};
use crate::timings::Timings;
use crate::{files, process};

const TARGET_SECONDS: f64 = 0.2;
const POLLING_PERIOD: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Longer than the daemon waits for a build or a git command to go on.
const PAUSE: Duration = Duration::from_millis(500);

pub fn run(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let recut = programs.recut()?.working_ahead();
    let checkout = Checkout::new(&Upstream::new(2)?, recut, &options.compiler.cxx)?;
    checkout.configure_and_build()?;
    let daemon = checkout.recut.daemon_pid()?;

    eprintln!("Saving a source {} times", options.rounds);
    let (mut to_first_run, mut to_compile) = (Vec::new(), Vec::new());
    for edit in 1..=options.rounds.get() {
        thread::sleep(PAUSE);
        let saved = Instant::now();
        files::write(&checkout.path("unit0.cc"), unit(0, edit))?;
        to_first_run.push(await_driver(daemon, saved, |_| true)?);
        let is_compile = |words: &[String]| !words.iter().any(|it| it == "-E" || it == "-###");
        to_compile.push(await_driver(daemon, saved, is_compile)?);

        checkout.recut.wait()?;
        let before = checkout.recut.stats()?;
        checkout.build()?;
        let is_hit = (checkout.recut.stats()? - before).direct == 1;
        ensure!(is_hit, "the build did not find the saved unit ready");
        checkout.check_object(0)?;
    }

    let mut table = Table::new(&["Until", "Saves", "Median", "Slowest"]);
    let first_run = Timings::new("The preprocessor starts", to_first_run);
    let compile = Timings::new("The compile starts", to_compile);
    for row in [&first_run, &compile] {
        let [median, slowest] = [row.median(), row.quantile(1.0)].map(duration);
        table.row(&[&row.label, &options.rounds, &median, &slowest]);
    }
    println!("### From a save\n\n{table}");
    let slowest = compile.quantile(1.0);
    targets.add(
        "Save to start of compile: under 200 ms",
        format!("{} at worst", duration(slowest)),
        slowest < TARGET_SECONDS,
    );
    Ok(())
}

/// The seconds since `saved` at which one of the daemon's launchers has such a child.
fn await_driver(daemon: u64, saved: Instant, is_wanted: impl Fn(&[String]) -> bool) -> Result<f64> {
    loop {
        let launchers = process::children_of(daemon).into_iter();
        let mut drivers = launchers.flat_map(|launcher| {
            // Until it has called `exec`, a child has its parent's arguments.
            let own = process::arguments_of(launcher);
            let children = process::children_of(launcher).into_iter();
            children
                .map(process::arguments_of)
                .filter(move |words| !words.is_empty() && *words != own)
        });
        if drivers.any(|words| is_wanted(&words)) {
            return Ok(saved.elapsed().as_secs_f64());
        }
        ensure!(saved.elapsed() < LONGEST_WAIT, "no compile followed a save");
        thread::sleep(POLLING_PERIOD);
    }
}
