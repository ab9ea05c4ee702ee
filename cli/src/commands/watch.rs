//! `recut watch` and `recut unwatch`: which compilation databases the daemon follows.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, anyhow};
use recut_cmdline::Environment;
use recut_protocol::{Answer, Command};
use recut_settings::Settings;

use super::daemon::{Daemon, out_of_turn};
use super::output::Output;
use crate::launcher::variable;
use crate::os;

pub fn follow(daemon: &Daemon, path: &Path, out: &mut Output) -> anyhow::Result<()> {
    let real = fs::canonicalize(path).with_context(|| format!("cannot find {}", path.display()))?;
    let command = Command::Watch {
        path: os::bytes(&real).into(),
        environment: environment(&daemon.settings)?,
    };
    relay(daemon.ask(command)?, out)
}

pub fn forget(daemon: &Daemon, path: &Path, out: &mut Output) -> anyhow::Result<()> {
    let real = former_real_path(path).with_context(|| format!("cannot find {}", path.display()))?;
    let path = os::bytes(&real).into();
    relay(daemon.ask(Command::Unwatch { path })?, out)
}

fn relay(answer: Answer, out: &mut Output) -> anyhow::Result<()> {
    let Answer::Lines(lines) = answer else {
        return Err(out_of_turn());
    };
    lines.iter().for_each(|line| out.line(line));
    Ok(())
}

/// The variables that the database's commands will run with.
fn environment(settings: &Settings) -> anyhow::Result<Environment> {
    // The error does not name the variable that was refused, but that is the last one read.
    let last_read = std::cell::RefCell::new(String::new());
    let captured = Environment::capture(|name| {
        last_read.replace(name.to_owned());
        variable(name, Some(settings))
    });
    let name = last_read.into_inner();
    captured.map_err(|_| anyhow!("no compile is cached while {name} is set; unset it first"))
}

/// The real path as far as it still exists, and then the rest as written.
fn former_real_path(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            name => real.push(name),
        }
        real = fs::canonicalize(&real).unwrap_or(real);
    }
    Ok(real)
}
