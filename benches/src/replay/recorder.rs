//! The launcher that a replayed build is given. It runs the tool under test and logs each
//! compile, so that a replay needs to know nothing of the build system.

use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{files, process};

#[derive(clap::Args)]
pub struct Options {
    log: PathBuf,

    #[arg(last = true, required = true)]
    command: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Entry {
    pub source: PathBuf,
    pub output: PathBuf,
    pub cpu: f64,
}

/// Writes a script that takes a compiler's command line and runs it through `tool`, if any.
pub fn install(script: &Path, log: &Path, tool: Option<&Path>) -> Result<()> {
    let this_program = env::current_exe()?;
    let words = [&this_program, Path::new("record"), log, Path::new("--")];
    let words: Vec<_> = words
        .into_iter()
        .chain(tool)
        .map(Path::to_string_lossy)
        .collect();
    let command = shlex::try_join(words.iter().map(AsRef::as_ref))?;
    files::write(script, format!("#!/bin/sh\nexec {command} \"$@\"\n"))?;
    Ok(fs::set_permissions(script, Permissions::from_mode(0o755))?)
}

/// The compiles logged since the last call.
pub fn drain(log: &Path) -> Result<Vec<Entry>> {
    let lines = files::take(log)?.unwrap_or_default();
    let entries = serde_json::Deserializer::from_slice(&lines).into_iter();
    Ok(entries.collect::<Result<_, _>>()?)
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (program, arguments) = options.command.split_first().context("no command")?;
    let status = Command::new(program)
        .args(arguments)
        .status()
        .with_context(|| format!("cannot start {program}"))?;
    if !status.success() {
        return Ok(status
            .code()
            .map_or(ExitCode::FAILURE, |code| (code as u8).into()));
    }
    if let Some((source, output)) = source_and_output(arguments) {
        let entry = Entry {
            source: path::absolute(source)?,
            output: path::absolute(output)?,
            cpu: process::children_cpu(),
        };
        // One write in append mode, so that parallel compiles do not interleave.
        let line = serde_json::to_string(&entry)? + "\n";
        let mut log = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&options.log)?;
        log.write_all(line.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn source_and_output(arguments: &[String]) -> Option<(&Path, PathBuf)> {
    arguments.iter().find(|argument| *argument == "-c")?;
    let source = arguments
        .iter()
        .map(Path::new)
        .rfind(|path| files::is_source(path))?;
    let output = match arguments
        .iter()
        .rposition(|argument| argument.starts_with("-o"))
    {
        Some(at) if arguments[at] == "-o" => arguments.get(at + 1)?.into(),
        Some(at) => arguments[at]["-o".len()..].into(),
        None => Path::new(source.file_name()?).with_extension("o"),
    };
    Some((source, output))
}
