//! A generated project with many units and headers, and next to no code.

use std::num::NonZeroUsize;
use std::path::Path;
use std::thread;

use anyhow::{Result, ensure};

use super::Options;
use super::race::{self, Job, Means, Runner};
use crate::caches::{Cache, Programs, Recut};
use crate::markdown::{Targets, ratio};
use crate::{files, process, timings};

const UMBRELLAS: usize = 100;
const HEADERS_PER_UMBRELLA: usize = 50;
const UMBRELLAS_PER_UNIT: usize = 5;
const FEW_UNITS: usize = 100;
const TARGET_MEGABYTES: f64 = 300.0;
/// Medians of a millisecond or two differ by this much from run to run.
const SAME_TIME: f64 = 1.1;

pub fn large_project(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let folder = files::scratch()?;
    let jobs = generate(folder.path(), &options.compiler.c, options.units.get())?;
    let (units, headers) = (jobs.len(), UMBRELLAS * HEADERS_PER_UMBRELLA);

    eprintln!("Building {units} units, twice");
    let large = programs.recut()?.working_ahead();
    build(&jobs, &large)?;
    let (daemon, hits_before) = (large.daemon_pid()?, large.hits()?);
    build(&jobs, &large)?;
    let hits = large.hits()? - hits_before;
    ensure!(
        hits == units as u64,
        "only {hits} of {units} units were hits in the second build"
    );

    // The same units for everyone, from all over the project: only the caches' contents differ.
    let sample: Vec<&Job> = jobs.iter().step_by(units.div_ceil(FEW_UNITS)).collect();
    let few = sample.len();
    let caches: [(&dyn Cache, usize); 4] = [
        (&large, units),
        (&programs.recut()?.working_ahead(), few),
        (&programs.ccache()?, few),
        (&programs.sccache()?, few),
    ];
    let runners = caches.map(|(cache, units)| Runner {
        label: format!("{} with {units} units", cache.name()),
        means: Means::Cache(cache),
        jobs: sample.clone(),
    });
    let timings = race::time_hits(&runners, options.hits.get())?;
    ensure!(
        large.daemon_pid()? == daemon,
        "the daemon was restarted on the way"
    );
    let megabytes = process::peak_resident_bytes(daemon)? as f64 / 1e6;

    println!(
        "### {units} units, each including {} of {headers} headers\n\n{}",
        UMBRELLAS_PER_UNIT * HEADERS_PER_UMBRELLA,
        timings::table(&timings)
    );
    targets.add(
        format!("Daemon's peak RSS with {units} units: under {TARGET_MEGABYTES} MB"),
        format!("{megabytes:.0} MB"),
        megabytes < TARGET_MEGABYTES,
    );
    let relative = timings[0].median() / timings[1].median();
    targets.add(
        format!("Hit time with {units} units: at most {SAME_TIME}x that with {few}"),
        ratio(relative),
        relative <= SAME_TIME,
    );
    Ok(())
}

fn generate(root: &Path, compiler: &str, units: usize) -> Result<Vec<Job>> {
    for umbrella in 0..UMBRELLAS {
        let mut includes = String::new();
        for part in 0..HEADERS_PER_UMBRELLA {
            let name = format!("module{umbrella}/part{part}.h");
            let declaration = format!("int module{umbrella}_part{part}(int);\n");
            files::write(&root.join("include").join(&name), declaration)?;
            includes += &format!("#include <{name}>\n");
        }
        files::write(&root.join(format!("include/module{umbrella}.h")), includes)?;
    }

    // Each unit has a mix of its own, so that a cache cannot share whole dependency lists.
    let mut random = fastrand::Rng::with_seed(0);
    let generate_unit = |unit: usize| {
        let umbrellas = random.choose_multiple(0..UMBRELLAS, UMBRELLAS_PER_UNIT);
        let includes = umbrellas
            .iter()
            .map(|umbrella| format!("#include <module{umbrella}.h>\n"));
        let code = format!(
            "int unit{unit}(int x) {{ return module{}_part0(x); }}\n",
            umbrellas[0]
        );
        let stem = format!("src/group{}/unit{unit}", unit / 100);
        let (source, object) = (format!("{stem}.c"), format!("{stem}.o"));
        files::write(
            &root.join(&source),
            includes.chain([code]).collect::<String>(),
        )?;
        let command = [compiler, "-Iinclude", "-c", &source, "-o", &object].map(Into::into);
        Ok(Job::new(root.into(), command.into(), vec![object]))
    };
    (0..units).map(generate_unit).collect()
}

fn build(jobs: &[Job], recut: &Recut) -> Result<()> {
    let build_share = |share: &[Job]| {
        share.iter().try_for_each(|job| {
            process::run(&mut job.through(recut))?;
            job.take_outputs().map(drop)
        })
    };
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    thread::scope(|scope| {
        let shares = jobs.chunks(jobs.len().div_ceil(cores));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| build_share(share)))
            .collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().expect("a build thread panicked"))
    })
}
