//! Timing warm hits. The runners take turns, so that a busy moment costs them all alike.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::caches::Cache;
use crate::timings::Timings;
use crate::{files, process};

pub struct Job {
    pub folder: PathBuf,
    /// The compiler and its arguments.
    pub command: Vec<String>,
    /// The object first.
    pub outputs: Vec<String>,
}

impl Job {
    pub fn through(&self, cache: &dyn Cache) -> Command {
        let mut command = cache.command();
        command.args(&self.command).current_dir(&self.folder);
        command
    }

    pub fn take_outputs(&self) -> Result<Vec<Vec<u8>>> {
        let take = |name: &String| {
            files::take(&self.folder.join(name))?.with_context(|| format!("{name} was not written"))
        };
        self.outputs.iter().map(take).collect()
    }

    fn plain_outputs(&self) -> Result<Vec<Vec<u8>>> {
        let mut compiler = Command::new(&self.command[0]);
        process::run(compiler.args(&self.command[1..]).current_dir(&self.folder))?;
        self.take_outputs()
    }
}

pub struct Runner<'a> {
    pub label: String,
    pub cache: &'a dyn Cache,
    /// Asked for in rotation.
    pub jobs: Vec<&'a Job>,
}

/// Fails unless every timed request is a hit that delivers the right files.
pub fn time_hits(runners: &[Runner], rounds: usize) -> Result<Vec<Timings>> {
    let mut lanes: Vec<Lane> = runners.iter().map(Lane::warm_up).collect::<Result<_>>()?;
    for round in 0..rounds {
        for turn in 0..lanes.len() {
            lanes[(round + turn) % runners.len()].time_hit()?;
        }
    }
    lanes.into_iter().map(Lane::finish).collect()
}

struct Lane<'a> {
    runner: &'a Runner<'a>,
    objects: Vec<Vec<u8>>,
    hits_before: u64,
    seconds: Vec<f64>,
}

impl<'a> Lane<'a> {
    fn warm_up(runner: &'a Runner) -> Result<Self> {
        // A miss, a hit that may still have to read the inputs, and a settled one.
        const REQUESTS: usize = 3;
        let mut objects = Vec::new();
        for job in &runner.jobs {
            objects.push(job.plain_outputs()?.swap_remove(0));
            for _ in 0..REQUESTS {
                process::run(&mut job.through(runner.cache))?;
                job.take_outputs()?;
            }
        }
        Ok(Self {
            runner,
            objects,
            hits_before: runner.cache.hits()?,
            seconds: Vec::new(),
        })
    }

    fn time_hit(&mut self) -> Result<()> {
        let Runner { label, cache, jobs } = self.runner;
        let index = self.seconds.len() % jobs.len();
        self.seconds
            .push(process::time(&mut jobs[index].through(*cache))?);
        let outputs = jobs[index].take_outputs()?;
        ensure!(
            outputs[0] == self.objects[index],
            "{label} delivered a wrong object"
        );
        Ok(())
    }

    fn finish(self) -> Result<Timings> {
        let Runner { label, cache, .. } = self.runner;
        let (hits, requests) = (cache.hits()? - self.hits_before, self.seconds.len() as u64);
        ensure!(
            hits == requests,
            "{label} counted {hits} hits for {requests} requests"
        );
        Ok(Timings::new(label, self.seconds))
    }
}
