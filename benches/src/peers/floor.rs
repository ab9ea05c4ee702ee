//! What a hit cannot be faster than: a small C program that copies the outputs.

use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::race::Job;
use crate::{files, process};

const PROGRAM: &str = "copy";

/// Holds the program, and the outputs of one job.
pub struct Floor(TempDir);

impl Floor {
    pub fn new(c_compiler: &str, job: &Job) -> Result<Self> {
        let folder = files::scratch()?;
        let mut build = Command::new(c_compiler);
        build.arg(files::fixture("peers/copy.c"));
        process::run(build.args(["-O2", "-o"]).arg(folder.path().join(PROGRAM)))?;
        for (name, contents) in job.outputs.iter().zip(job.plain_outputs()?) {
            files::write(&folder.path().join(name), contents)?;
        }
        Ok(Self(folder))
    }

    pub fn command(&self, job: &Job) -> Command {
        let mut command = Command::new(self.0.path().join(PROGRAM));
        command.env("STORED", self.0.path());
        command.args(&job.outputs).current_dir(&job.folder);
        command
    }
}
