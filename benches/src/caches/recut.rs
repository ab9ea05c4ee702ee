use std::fmt::{self, Display};
use std::ops::{AddAssign, Sub};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Cache, drop_inherited_settings};
use crate::{files, process};

pub struct Recut {
    program: PathBuf,
    home: TempDir,
    /// Off unless asked for: work ahead of a build would be counted as a compile avoided.
    works_ahead: bool,
}

/// What `recut stats --json` prints.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Stats {
    pub direct: u64,
    pub slice: u64,
    #[serde(default)]
    pub spliced: u64,
    pub compiled: u64,
    pub bypassed: u64,
    /// Those of `compiled` that ran only to check edited code which the unit does not use.
    #[serde(default)]
    pub checking: u64,
    #[serde(default)]
    pub ahead: u64,
    #[serde(default)]
    pub link_hits: u64,
    #[serde(default)]
    pub link_misses: u64,
}

/// What `recut why FILE --json` prints.
#[derive(Deserialize, Serialize)]
pub struct Decision {
    pub rung: Rung,
    pub checking: bool,
    #[serde(default)]
    pub precompiled: bool,
    pub reason: String,
    pub trials: u64,
    pub preprocessed_bytes: u64,
    pub slicer_micros: u64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rung {
    Direct,
    Slice,
    Spliced,
    Compiled,
    Bypassed,
}

impl Recut {
    /// The daemon is left to start on first use, so that a cold build pays for that.
    pub fn new(program: PathBuf) -> Result<Self> {
        let home = files::scratch()?;
        let recut = Self {
            program,
            home,
            works_ahead: false,
        };
        // Most benchmarks do not wait for background work, which would only blur their times.
        recut.configure("prepare = false").map(|()| recut)
    }

    pub fn working_ahead(mut self) -> Self {
        self.works_ahead = true;
        self
    }

    pub fn folder(&self) -> PathBuf {
        self.home.path().join("cache")
    }

    /// Replaces the settings file.
    pub fn configure(&self, settings: &str) -> Result<()> {
        files::write(&self.home.path().join("config.toml"), settings)
    }

    /// Returns the seconds until all background work was done.
    pub fn wait(&self) -> Result<f64> {
        process::time(self.command().arg("wait"))
    }

    pub fn stats(&self) -> Result<Stats> {
        ask(self.command().arg("stats"))
    }

    pub fn why(&self, source: &Path) -> Result<Decision> {
        ask(self.command().arg("why").arg(source))
    }

    pub fn daemon_pid(&self) -> Result<u64> {
        let status = process::run(self.command().arg("status"))?;
        let pid = status
            .lines()
            .find_map(|line| line.strip_prefix("pid")?.trim().parse().ok());
        pid.with_context(|| format!("`recut status` names no process: {status}"))
    }

    pub fn watched_paths(&self) -> Result<u64> {
        let status: serde_json::Value = ask(self.command().arg("status"))?;
        let count = status["watched_paths"].as_u64();
        count.context("`recut status` counts no watched paths")
    }

    pub fn daemon_cpu(&self) -> Result<f64> {
        process::run(self.command().arg("start"))?;
        process::cpu_of(self.daemon_pid()?)
    }
}

fn ask<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    let json = process::run(command.arg("--json"))?;
    serde_json::from_str(&json).with_context(|| format!("{command:?} printed: {json}"))
}

impl Cache for Recut {
    fn name(&self) -> &'static str {
        "recut"
    }

    fn launcher(&self) -> &Path {
        &self.program
    }

    fn select(&self, command: &mut Command) {
        drop_inherited_settings(command);
        command
            .env("RECUT_DIR", self.folder())
            .env("RECUT_CONFIG", self.home.path().join("config.toml"))
            .env("RECUT_AHEAD", if self.works_ahead { "1" } else { "0" });
    }

    fn hits(&self) -> Result<u64> {
        Ok(self.stats()?.hits())
    }
}

impl Drop for Recut {
    fn drop(&mut self) {
        if let Err(error) = process::run(self.command().arg("stop")) {
            eprintln!("warning: {error:#}");
        }
    }
}

impl Stats {
    pub fn hits(self) -> u64 {
        self.direct + self.slice
    }

    pub fn requests(self) -> u64 {
        self.hits() + self.spliced + self.compiled + self.bypassed
    }

    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            direct: with(self.direct, other.direct),
            slice: with(self.slice, other.slice),
            spliced: with(self.spliced, other.spliced),
            compiled: with(self.compiled, other.compiled),
            bypassed: with(self.bypassed, other.bypassed),
            checking: with(self.checking, other.checking),
            ahead: with(self.ahead, other.ahead),
            link_hits: with(self.link_hits, other.link_hits),
            link_misses: with(self.link_misses, other.link_misses),
        }
    }
}

impl Sub for Stats {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }
}

impl AddAssign for Stats {
    fn add_assign(&mut self, more: Self) {
        *self = self.combine(more, u64::saturating_add);
    }
}

impl Decision {
    pub fn reused(&self) -> bool {
        matches!(self.rung, Rung::Direct | Rung::Slice)
    }
}

impl Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.rung {
            Rung::Direct => "direct",
            Rung::Slice => "slice",
            Rung::Spliced => "spliced",
            Rung::Compiled if self.precompiled => "precompiled",
            Rung::Compiled if self.checking => "checking",
            Rung::Compiled => "compiled",
            Rung::Bypassed => "bypassed",
        })
    }
}
