//! Timing warm hits. The runners take turns, so that a busy moment costs them all alike.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use super::floor::Floor;
use crate::caches::Cache;
use crate::timings::Timings;
use crate::{files, process};

pub struct Job {
    pub folder: PathBuf,
    /// The compiler and its arguments.
    pub command: Vec<String>,
    /// The object first.
    pub outputs: Vec<String>,
    plain_outputs: OnceLock<Vec<Vec<u8>>>,
}

impl Job {
    pub fn new(folder: PathBuf, command: Vec<String>, outputs: Vec<String>) -> Self {
        Self {
            folder,
            command,
            outputs,
            plain_outputs: OnceLock::new(),
        }
    }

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

    pub fn plain_outputs(&self) -> Result<&[Vec<u8>]> {
        if let Some(known) = self.plain_outputs.get() {
            return Ok(known);
        }
        let mut compiler = Command::new(&self.command[0]);
        process::run(compiler.args(&self.command[1..]).current_dir(&self.folder))?;
        let outputs = self.take_outputs()?;
        Ok(self.plain_outputs.get_or_init(|| outputs))
    }
}

pub struct Runner<'a> {
    pub label: String,
    pub means: Means<'a>,
    /// Asked for in rotation.
    pub jobs: Vec<&'a Job>,
}

#[derive(Clone, Copy)]
pub enum Means<'a> {
    Cache(&'a dyn Cache),
    Floor(&'a Floor),
}

impl Means<'_> {
    fn command(self, job: &Job) -> Command {
        match self {
            Self::Cache(cache) => job.through(cache),
            Self::Floor(floor) => floor.command(job),
        }
    }

    /// `None` for what cannot miss.
    fn hits(self) -> Result<Option<u64>> {
        match self {
            Self::Cache(cache) => cache.hits().map(Some),
            Self::Floor(_) => Ok(None),
        }
    }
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
    hits_before: Option<u64>,
    seconds: Vec<f64>,
}

impl<'a> Lane<'a> {
    fn warm_up(runner: &'a Runner) -> Result<Self> {
        // A miss, a hit that may still have to read the inputs, and a settled one.
        const REQUESTS: usize = 3;
        for job in &runner.jobs {
            job.plain_outputs()?;
            for _ in 0..REQUESTS {
                process::run(&mut runner.means.command(job))?;
                job.take_outputs()?;
            }
        }
        Ok(Self {
            runner,
            hits_before: runner.means.hits()?,
            seconds: Vec::new(),
        })
    }

    fn time_hit(&mut self) -> Result<()> {
        let Runner { label, means, jobs } = self.runner;
        let job = jobs[self.seconds.len() % jobs.len()];
        self.seconds.push(process::time(&mut means.command(job))?);
        ensure!(
            job.take_outputs()?[0] == job.plain_outputs()?[0],
            "{label} delivered a wrong object"
        );
        Ok(())
    }

    fn finish(self) -> Result<Timings> {
        let Runner { label, means, .. } = self.runner;
        if let Some((before, after)) = self.hits_before.zip(means.hits()?) {
            let (hits, requests) = (after - before, self.seconds.len() as u64);
            ensure!(
                hits == requests,
                "{label} counted {hits} hits for {requests} requests"
            );
        }
        Ok(Timings::new(label, self.seconds))
    }
}
